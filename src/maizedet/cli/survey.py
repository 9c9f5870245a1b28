"""``survey``."""

from typing import Any

import maizedet

from .options import MODEL_HELP, add_command, add_hardware, add_threshold, add_tiling


def add_commands(commands: Any) -> None:
    parser = add_command(commands, 'survey', "give each plot's incidence by class, as a table and a page", _survey)
    parser.add_argument('model', metavar='MODEL', help=f'{MODEL_HELP}; or the .jsonl results of predict')
    parser.add_argument('photos', nargs='?', metavar='PHOTOS', help='a folder; stored results can do without')
    parser.add_argument('--out', metavar='DIR', required=True, help='for plots.csv, photos.geojson and report.html')
    parser.add_argument(
        '--group-by',
        metavar='folder|REGEX',
        help='a plot is the photos that share a folder (the default), or the part of their path that matches',
    )
    parser.add_argument('--plots', metavar='PLOTS.geojson', help="polygons, for the photos' EXIF positions")
    parser.add_argument('--plot-key', metavar='NAME', help='the property that names them (default: plot, name or id)')
    add_threshold(parser)
    add_tiling(parser)
    add_hardware(parser)


def _survey(**options: Any) -> None:
    print(maizedet.survey(**options))
