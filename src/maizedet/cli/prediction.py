"""``predict``."""

from typing import Any

import maizedet

from .options import (
    MODEL_HELP,
    SOURCE_HELP,
    add_command,
    add_format,
    add_hardware,
    add_threshold,
    add_tiling,
    writable_formats,
)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, 'predict', 'find objects in photos, a video or a camera', _predict)
    parser.add_argument('model', metavar='MODEL', help=MODEL_HELP)
    parser.add_argument('source', metavar='SOURCE', help=SOURCE_HELP)
    add_threshold(parser)
    parser.add_argument(
        '--all-classes',
        action='store_true',
        help='every class that passes on an object, as mAP needs, not only the best',
    )
    add_tiling(parser)
    parser.add_argument('--fps', type=float, metavar='N', help="a video's frame rate (default: its own timestamps)")
    parser.add_argument(
        '--out', metavar='PATH', help='a file, or a folder for a label format (default: standard output)'
    )
    add_format(
        parser,
        '--format',
        writable_formats('jsonl', 'csv', 'geojson'),
        help='%(choices)s (default: jsonl, or as --out ends)',
    )
    parser.add_argument(
        '--ground-points', action='store_true', help='add where each stem meets the ground, and its lean'
    )
    parser.add_argument('--show-dir', metavar='DIR', help='draw the predictions into this folder')
    add_hardware(parser)


def _predict(**options: Any) -> None:
    maizedet.predict(**options)
