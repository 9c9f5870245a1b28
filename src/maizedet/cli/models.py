"""``train``, ``test``, ``predict``, ``score`` and ``doctor``."""

from pathlib import Path
from typing import Any

import maizedet

from .options import (
    DATA_HELP,
    LABEL_FORMATS,
    MODEL_HELP,
    SOURCE_HELP,
    add_command,
    add_config_options,
    add_hardware,
    add_reading,
    add_run_length,
    add_threshold,
    config_and_model,
    load_torch,
    prepared,
)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, 'train', 'train a detector', _train)
    parser.add_argument(
        'config', metavar='CONFIG', help='a config file, or a shipped name such as pgi_yolo_obb or yolov11_mpd'
    )
    parser.add_argument('--data', metavar='DIR', help=f'{DATA_HELP} (default: a generated, synthetic sample)')
    add_run_length(parser)
    parser.add_argument('--seed', type=int, metavar='N')
    parser.add_argument('--work-dir', metavar='DIR', help='the run folder (default: a new one in work_dirs/)')
    parser.add_argument('--resume', action='store_true', help='go on from the last finished epoch')
    parser.add_argument('--amp', action='store_true', help='train in bfloat16 even where it is not chosen by default')
    parser.add_argument('--launcher', choices=('none', 'pytorch', 'slurm'))
    add_config_options(parser)
    add_reading(parser)
    add_hardware(parser)

    parser = add_command(commands, 'test', 'score a model on photos that it was not trained on', _test)
    parser.add_argument(
        'files',
        nargs='+',
        metavar='[CONFIG] MODEL',
        help=f'{MODEL_HELP}; a config before it only says where the data is',
    )
    parser.add_argument('--data', metavar='DIR', help=DATA_HELP)
    parser.add_argument('--split', metavar='NAME', help='train, val, test or all (default: test, else val)')
    parser.add_argument(
        '--score-thr', type=float, metavar='X', help="the threshold for P, R and F1 (default: the model's own)"
    )
    parser.add_argument(
        '--compare', nargs='+', metavar='OTHER', help="other models, or other tools' results, for one table"
    )
    parser.add_argument('--out', metavar='METRICS.json')
    parser.add_argument(
        '--work-dir', metavar='DIR', help='the folder for plots (default: beside --out, else in work_dirs/test/)'
    )
    parser.add_argument('--show-dir', metavar='DIR', help='draw the predictions into this folder')
    add_config_options(parser)
    add_reading(parser)
    add_hardware(parser)

    parser = add_command(commands, 'predict', 'find objects in photos, a video or a camera', _predict)
    parser.add_argument('model', metavar='MODEL', help=MODEL_HELP)
    parser.add_argument('source', metavar='SOURCE', help=SOURCE_HELP)
    add_threshold(parser)
    parser.add_argument(
        '--out', metavar='PATH', help='a file, or a folder for a label format (default: standard output)'
    )
    parser.add_argument(
        '--format', choices=('jsonl', 'csv', *LABEL_FORMATS), help='default: jsonl, or csv for a .csv file'
    )
    parser.add_argument(
        '--ground-points', action='store_true', help='add where each stem meets the ground, and its lean'
    )
    parser.add_argument('--show-dir', metavar='DIR', help='draw the predictions into this folder')
    add_hardware(parser)

    parser = add_command(commands, 'score', "score any tool's results with our evaluator", _score)
    parser.add_argument('labelled', metavar='LABELLED_DIR', help=DATA_HELP)
    parser.add_argument(
        'results', metavar='RESULTS', help='our JSON Lines, a COCO results file, or a folder of YOLO text'
    )
    parser.add_argument(
        '--score-thr', type=float, metavar='X', help='the threshold for P, R and F1 (default: the best F1)'
    )
    parser.add_argument('--upright', action='store_true', help='compare upright envelopes')
    parser.add_argument('--out', metavar='METRICS.json', help='also draws plots beside it')
    add_reading(parser)

    add_command(commands, 'doctor', 'check this installation', _doctor)


def _train(**options: Any) -> None:
    load_torch()
    maizedet.train(**prepared(options))


def _test(files: list[str], **options: Any) -> None:
    config, model = config_and_model(files, 'test takes [CONFIG] MODEL, with the dataset after --data')
    if 'out' not in options:
        options.setdefault(
            'work_dir', Path('work_dirs', 'test', f'{Path(model).resolve().parent.name}_{Path(model).stem}')
        )
    options = {**prepared(options), 'config': config}
    if 'compare' in options and 'show_dir' in options:
        raise maizedet.UserError('--show-dir draws one model; `maizedet heatmap` draws several side by side')
    others = options.pop('compare', None)
    print(maizedet.compare([model, *others], **options) if others else maizedet.test(model, **options))


def _predict(**options: Any) -> None:
    maizedet.predict(**options)


def _score(**options: Any) -> None:
    print(maizedet.score(**prepared(options)))


def _doctor() -> int:
    diagnosis = maizedet.doctor()
    print(diagnosis)
    return int(bool(diagnosis.problems))
