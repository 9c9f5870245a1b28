"""``study`` and ``heatmap``."""

from typing import Any

import maizedet

from .options import (
    DATA_HELP,
    add_command,
    add_config_options,
    add_hardware,
    add_reading,
    add_run_length,
    load_torch,
    prepared,
)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, 'study', 'train and test several configs over seeds, and write a report', _study)
    parser.add_argument('plan', metavar='STUDY', help='a YAML file, or a shipped name such as pgi_yolo_ablation')
    parser.add_argument('--data', metavar='DIR', help=f'{DATA_HELP} (default: a generated, synthetic sample)')
    parser.add_argument('--seeds', type=int, nargs='+', metavar='N', help="default: the study's own")
    parser.add_argument('--folds', type=int, metavar='K', help="cross-validate, in place of the dataset's splits")
    parser.add_argument(
        '--group-by',
        metavar='folder|video|REGEX',
        help='keep in one fold the photos that share a folder, a video (the default), or a part of their path',
    )
    parser.add_argument('--work-dir', metavar='DIR', help='default: work_dirs/studies/STUDY')
    add_run_length(parser)
    add_config_options(parser)
    add_reading(parser)
    add_hardware(parser)

    parser = add_command(commands, 'heatmap', "draw several models' Grad-CAM maps side by side", _heatmap)
    parser.add_argument(
        'files', nargs='+', metavar='MODEL... SOURCE', help='checkpoints or zoo names, then a photo or folder'
    )
    parser.add_argument('--data', metavar='DIR', help='the dataset with their labels (default: any beside the photos)')
    parser.add_argument('--out', metavar='DIR', help='default: work_dirs/heatmaps')
    parser.add_argument('--limit', type=int, metavar='N', help='draw at most this many photos, evenly spread')
    add_reading(parser)
    add_hardware(parser)


def _study(**options: Any) -> None:
    load_torch()
    print(maizedet.study(**prepared(options)))


def _heatmap(files: list[str], **options: Any) -> None:
    if len(files) < 2:
        raise maizedet.UserError('heatmap takes one or more models, and then a photo or a folder')
    load_torch()
    maizedet.heatmap(files[:-1], files[-1], **prepared(options))
