"""``data check``, ``show``, ``split``, ``convert``, ``review``, ``pick`` and ``sample``."""

import re
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

import maizedet

from .options import (
    DATA_HELP,
    MODEL_HELP,
    add_command,
    add_config_options,
    add_format,
    add_hardware,
    add_reading,
    add_run_length,
    add_threshold,
    prepared,
    writable_formats,
)


def add_commands(commands: Any) -> None:
    summary = 'check, show, split, convert, review, pick or generate a dataset'
    tools = commands.add_parser('data', help=summary, description=summary).add_subparsers(metavar='TOOL', required=True)

    def add_tool(name: str, summary: str, run: Any) -> Any:
        parser = add_command(tools, name, summary, run)
        parser.add_argument('data', metavar='DIR', help=DATA_HELP)
        add_reading(parser)
        return parser

    parser = add_tool('check', 'count a dataset and list its faults', _check)
    parser.add_argument(
        '--out', metavar='FILE.png', help='the picture of box sizes and angles (default: in work_dirs/data/)'
    )
    parser.add_argument(
        '--img-size', type=int, metavar='N', help='the input size at which objects are measured (default: 640)'
    )

    parser = add_tool('show', 'draw the labels as training will see them', _show)
    parser.add_argument('--out', '--show-dir', metavar='DIR', help='default: in work_dirs/data/')
    parser.add_argument('--split', metavar='NAME', help='only train, val or test')
    parser.add_argument('--limit', type=int, metavar='N', help='only this many photos, spread over the dataset')
    parser.add_argument('--upright', action='store_true', help='as a model with axis-aligned boxes sees them')

    parser = add_tool('split', 'write a copy that is split by class, with copies of a photo on one side', _split)
    parser.add_argument('--out', metavar='DIR', required=True, help='a new folder')
    parser.add_argument('--ratio', type=ratio, metavar='TRAIN:VAL:TEST', help='default: 8:1:1')
    parser.add_argument('--seed', type=int, metavar='N')
    parser.add_argument(
        '--group-by',
        metavar='folder|video|REGEX',
        help='keep photos together that share a folder, a video (the default), or the part of their path that matches',
    )
    parser.add_argument(
        '--augment', action='store_true', help='add mirrored and brightened copies to the training split'
    )
    add_format(
        parser,
        '--to',
        writable_formats(),
        help='%(choices)s (default: x-anylabeling, or coco where there are crowd regions)',
    )

    parser = add_tool('convert', 'write a copy in another format', _convert)
    add_format(parser, '--to', writable_formats('jsonl'), required=True, help='%(choices)s')
    parser.add_argument('--out', metavar='PATH', required=True, help='a new folder, or a file for jsonl')

    parser = add_command(tools, 'review', 'rank likely label mistakes, in a table and on a page', _review)
    parser.add_argument('model', metavar='MODEL', help=MODEL_HELP)
    parser.add_argument('--data', metavar='DIR', required=True, help=DATA_HELP)
    parser.add_argument('--out', metavar='DIR', required=True, help='for suspects.csv and report.html')
    add_reading(parser)
    add_hardware(parser)
    folds: Any = parser.add_argument_group('out-of-fold predictions', 'a model has memorised its training photos')
    folds.add_argument('--folds', type=int, metavar='K', help='train K models, and judge each such photo by another')
    folds.add_argument('--config', help="their config (default: edge or edge_obb, at the model's input size)")
    add_run_length(folds)
    add_config_options(folds)

    parser = add_command(tools, 'pick', 'copy the photos or frames to label next, with no near copies', _pick)
    parser.add_argument('source', metavar='PHOTOS|VIDEO', help='a folder of photos, or a video')
    parser.add_argument('--count', type=int, metavar='N', required=True, help='how many to pick')
    parser.add_argument('--out', metavar='DIR', required=True, help='a new folder')
    parser.add_argument('--model', help=f'{MODEL_HELP}, whose boxes become pre-labels')
    parser.add_argument('--exclude', metavar='DIR', help='photos that are labelled already')
    add_hardware(parser)

    summary = "copy a dataset, and add a model's labels of further photos, to distil it into another"
    parser = add_command(tools, 'pseudo-label', summary, _pseudo_label)
    parser.add_argument('model', metavar='MODEL', help=f'the teacher: {MODEL_HELP}')
    parser.add_argument('source', metavar='PHOTOS', help='a folder of unlabelled photos')
    parser.add_argument('--data', metavar='DIR', required=True, help=DATA_HELP)
    parser.add_argument('--out', metavar='DIR', required=True, help='a new folder')
    add_threshold(parser)
    add_reading(parser)
    add_hardware(parser)

    parser = add_command(tools, 'sample', 'generate a labelled, synthetic dataset of maize rows', _sample)
    parser.add_argument('out', metavar='DIR', help='a new folder')
    parser.add_argument('--photos', type=int, metavar='N', help='default: 200')
    parser.add_argument('--seed', type=int, metavar='N')

    parser = add_command(tools, 'drive', 'generate a synthetic video of a drive along a row, for track', _drive)
    parser.add_argument('out', metavar='DIR', help='a new folder')
    parser.add_argument('--seconds', type=float, metavar='N', help='default: 12')
    parser.add_argument('--seed', type=int, metavar='N')


def ratio(text: str) -> list[float]:
    return [float(part) for part in re.split('[:,/]', text)]


def _default_output(data: str, name: str) -> Path:
    """In the working directory, unless that is the dataset itself."""
    source = Path(data).resolve()
    folder = source if source.is_dir() else source.parent
    base = user_cache_path('maizedet') if Path.cwd().is_relative_to(folder) else Path()
    return base / 'work_dirs' / 'data' / folder.name / name


def _check(**options: Any) -> int:
    options.setdefault('out', _default_output(options['data'], 'boxes.png'))
    checkup = maizedet.check_data(**prepared(options))
    print(checkup)
    return int(bool(checkup.faults))


def _show(**options: Any) -> None:
    options.setdefault('out', _default_output(options['data'], 'labels'))
    maizedet.show_data(**prepared(options))


def _split(**options: Any) -> None:
    maizedet.split_data(**prepared(options))


def _convert(**options: Any) -> None:
    maizedet.convert_data(**prepared(options))


def _review(**options: Any) -> None:
    print(maizedet.review_data(**prepared(options)))


def _pick(**options: Any) -> None:
    maizedet.pick_data(**options)


def _pseudo_label(**options: Any) -> None:
    maizedet.pseudo_label(**prepared(options))


def _sample(**options: Any) -> None:
    maizedet.make_sample(**options)


def _drive(**options: Any) -> None:
    maizedet.make_drive(**options)
