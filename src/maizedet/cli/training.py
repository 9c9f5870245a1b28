"""``train`` and ``doctor``."""

from typing import Any

import maizedet

from .options import (
    DATA_HELP,
    add_command,
    add_config_options,
    add_hardware,
    add_launcher,
    add_reading,
    add_run_length,
    load_torch,
    prepared,
)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, 'train', 'train a detector', _train)
    parser.add_argument(
        'config',
        nargs='?',
        metavar='CONFIG',
        help="a config file, ours or MMDetection's, or a name such as pgi_yolo_obb",
    )
    parser.add_argument('--data', metavar='DIR', help=f'{DATA_HELP} (default: a generated, synthetic sample)')
    add_run_length(parser)
    parser.add_argument(
        '--tile', metavar='auto|off|PIXELS', help="train on crops of this side (default: auto, by the labels' sizes)"
    )
    parser.add_argument('--seed', type=int, metavar='N')
    parser.add_argument('--work-dir', metavar='DIR', help='the run folder (default: a new one in work_dirs/)')
    parser.add_argument(
        '--resume',
        nargs='?',
        const=True,
        metavar='PATH',
        help='go on from the last finished epoch, or from a checkpoint',
    )
    parser.add_argument('--auto-scale-lr', action='store_true', help='scale the learning rate with the batch size')
    parser.add_argument(
        '--amp', action='store_true', help='train in half precision even where it is not chosen by default'
    )
    add_launcher(parser)
    add_config_options(parser)
    add_reading(parser)
    add_hardware(parser)

    add_command(commands, 'doctor', 'check this installation', _doctor)


def _train(**options: Any) -> None:
    if 'config' not in options:
        if options.get('resume', True) is True:
            raise maizedet.UserError('train needs a CONFIG, such as pgi_yolo_obb or yolov11_mpd')
        options.update(config=options['resume'], resume=True)  # as in `train --resume CONFIG`
    load_torch()
    maizedet.train(**prepared(options))


def _doctor() -> int:
    diagnosis = maizedet.doctor()
    print(diagnosis)
    return int(bool(diagnosis.problems))
