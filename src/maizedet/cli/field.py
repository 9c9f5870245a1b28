"""``track`` and ``grid``."""

from typing import Any

import maizedet

from .options import MODEL_HELP, add_command, add_hardware, add_threshold

CAMERA_HELP = 'a YAML file with height_m, tilt_deg and focal_px'


def add_commands(commands: Any) -> None:
    parser = add_command(commands, 'track', 'report each plant once, with its place on the ground', _track)
    parser.add_argument('model', nargs='?', metavar='MODEL', help=MODEL_HELP)
    parser.add_argument('source', nargs='?', metavar='SOURCE', help="a video, or a camera's number or address")
    parser.add_argument('--detections', metavar='RESULTS.jsonl', help='replay stored results in place of a model')
    parser.add_argument(
        '--fps', type=float, metavar='N', help='the frame rate of the video or results (default: their own times)'
    )
    parser.add_argument('--camera', required=True, metavar='FILE', help=CAMERA_HELP)
    parser.add_argument('--speed', type=float, metavar='M_PER_S', help='a steady speed (default: found from the video)')
    parser.add_argument('--travel', metavar='FILE.csv', help='a log of time_s and distance_m, in place of --speed')
    parser.add_argument('--class', dest='only_class', metavar='NAME', help="the plants' class, where there are several")
    parser.add_argument(
        '--out', metavar='EVENTS.jsonl', help='a new file; also draws a row map (default: standard output)'
    )
    parser.add_argument('--show', metavar='FILE.mp4', help='write an annotated video')
    add_threshold(parser)
    add_hardware(parser)

    parser = add_command(commands, 'grid', 'check a camera file: draw a metric grid on the ground of a photo', _grid)
    parser.add_argument('source', metavar='SOURCE', help='a photo, or a video or camera for its first frame')
    parser.add_argument('--camera', required=True, metavar='FILE', help=CAMERA_HELP)
    parser.add_argument('--out', required=True, metavar='FILE.jpg')
    parser.add_argument('--step', type=float, metavar='M', help='metres between lines (default: 0.1)')


def _track(**options: Any) -> None:
    maizedet.track(**options)


def _grid(**options: Any) -> None:
    maizedet.show_grid(**options)
