"""``test`` and ``score``."""

import os
from pathlib import Path
from typing import Any

import maizedet

from .options import (
    DATA_HELP,
    MODEL_HELP,
    add_command,
    add_config_options,
    add_hardware,
    add_launcher,
    add_reading,
    add_tiling,
    config_and_model,
    prepared,
)

GROUP_HELP = 'a row for each folder, each video or burst, or each part of the path that a regular expression matches'


def add_commands(commands: Any) -> None:
    parser = add_command(commands, 'test', 'score a model on photos that it was not trained on', _test)
    parser.add_argument(
        'files',
        nargs='+',
        metavar='[CONFIG] MODEL',
        help=f'{MODEL_HELP}; a config before it gives the test data and its pipeline',
    )
    parser.add_argument('--data', metavar='DIR', help=DATA_HELP)
    parser.add_argument('--split', metavar='NAME', help='train, val, test or all (default: test, else val)')
    parser.add_argument(
        '--score-thr', type=float, metavar='X', help="the threshold for P, R and F1 (default: the model's own)"
    )
    add_tiling(parser)
    parser.add_argument(
        '--compare', nargs='+', metavar='OTHER', help="other models, or other tools' results, for one table"
    )
    parser.add_argument('--group-by', metavar='folder|video|REGEX', help=GROUP_HELP)
    parser.add_argument('--out', metavar='METRICS.json')
    parser.add_argument(
        '--work-dir', metavar='DIR', help='the folder for plots (default: beside --out, else in work_dirs/test/)'
    )
    parser.add_argument('--show-dir', metavar='DIR', help='draw labels, hits, misses and false alarms into this folder')
    add_launcher(parser)
    add_config_options(parser)
    add_reading(parser)
    add_hardware(parser)

    parser = add_command(commands, 'score', "score any tool's results with our evaluator", _score)
    parser.add_argument('labelled', metavar='LABELLED_DIR', help=DATA_HELP)
    parser.add_argument(
        'results', metavar='RESULTS', help='our JSON Lines, a COCO results file, or a folder of YOLO text'
    )
    parser.add_argument(
        '--score-thr',
        type=float,
        metavar='X',
        help="the threshold for P, R and F1 (default: the model's own, else the best on val, else 0.25)",
    )
    parser.add_argument('--upright', action='store_true', help='compare the axis-aligned envelopes of both sides')
    parser.add_argument('--group-by', metavar='folder|video|REGEX', help=GROUP_HELP)
    parser.add_argument('--out', metavar='METRICS.json', help='also draws plots beside it')
    add_reading(parser)


def _test(files: list[str], **options: Any) -> None:
    config, model = config_and_model(files, 'test takes [CONFIG] MODEL, with the dataset after --data')
    if 'out' not in options:
        options.setdefault(
            'work_dir', Path('work_dirs', 'test', f'{Path(model).resolve().parent.name}_{Path(model).stem}')
        )
    options = {**prepared(options), 'config': config}
    if 'compare' in options and 'show_dir' in options:
        raise maizedet.UserError('--show-dir draws one model; `maizedet heatmap` draws several side by side')
    if 'compare' in options and 'group_by' in options:
        raise maizedet.UserError('--group-by divides the figures of one model; test or score each model alone')
    if 'compare' in options and ('tile' in options or 'img_size' in options):
        raise maizedet.UserError('--compare runs each model at its own size and tiles; test one alone to change them')
    others = options.pop('compare', None)
    if others and options.pop('launcher', 'none') != 'none':
        raise maizedet.UserError('--compare times each model, and so runs in one process')
    report = maizedet.compare([model, *others], **options) if others else maizedet.test(model, **options)
    if options.get('launcher', 'none') == 'none' or os.environ['RANK'] == '0':
        print(report)


def _score(**options: Any) -> None:
    print(maizedet.score(**prepared(options)))
