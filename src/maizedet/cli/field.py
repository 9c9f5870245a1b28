"""``track``, ``calibrate`` and ``grid``."""

from typing import Any

import maizedet

from .options import MODEL_HELP, add_command, add_hardware, add_threshold

CAMERA_HELP = 'a YAML file with height_m, tilt_deg and focal_px, as calibrate writes it'
PHOTO_HELP = 'a photo, or a video or camera for its first frame'


def add_commands(commands: Any) -> None:
    _add_track(commands)
    _add_calibrate(commands)
    parser = add_command(commands, 'grid', 'check a camera file: draw a metric grid on the ground of a photo', _grid)
    parser.add_argument('source', metavar='SOURCE', help=PHOTO_HELP)
    parser.add_argument('--camera', required=True, metavar='FILE', help=CAMERA_HELP)
    parser.add_argument('--out', required=True, metavar='FILE.jpg')
    parser.add_argument('--step', type=float, metavar='M', help='metres between lines (default: 0.1)')


def _add_track(commands: Any) -> None:
    parser = add_command(commands, 'track', 'report each plant once, with its place on the ground, and dose it', _track)
    add = parser.add_argument
    add('model', nargs='?', metavar='MODEL', help=MODEL_HELP)
    add('source', nargs='?', metavar='SOURCE', help='a video, a folder of frames, or a camera such as 0:1280x720@30')
    add('--detections', metavar='RESULTS.jsonl', help='replay stored results in place of a model')
    add('--fps', type=float, metavar='N', help="the source's frame rate (default: its own times)")
    add('--camera', metavar='FILE', help=f'{CAMERA_HELP} (default: count, with no metres)')
    add('--speed', type=float, metavar='M_PER_S', help='a steady speed, to check the frames against')
    add('--travel', metavar='FILE.csv|PORT', help='a log of time_s and distance_m, or a serial encoder or NMEA port')
    add('--baud', type=int, metavar='N', help="that port's rate (default: 9600)")
    add('--metres-per-count', type=float, metavar='M', help="that encoder's travel for each count (default: 1)")
    add('--machine', metavar='FILE', help='a YAML file of nozzles, whose valves are then driven')
    add('--dry-run', action='store_true', help="log the machine's doses, and drive nothing")
    add('--reconnect', type=float, metavar='SECONDS', help='how long to try a dropped camera again (default: 60)')
    add('--every-frame', action='store_true', help='run the model on the whole of every frame')
    add('--class', dest='only_class', metavar='NAME', help="the plants' class, where there are several")
    add('--out', metavar='EVENTS.jsonl', help='appended to; also draws a row map (default: standard output)')
    add('--show', metavar='FILE.mp4', help='write an annotated video')
    add_threshold(parser)
    add_hardware(parser)


def _add_calibrate(commands: Any) -> None:
    summary = 'write a camera file from marked points or a chessboard on the ground'
    add = add_command(commands, 'calibrate', summary, _calibrate).add_argument
    add('source', metavar='SOURCE', help=PHOTO_HELP)
    add('--points', metavar='FILE.csv', help='four or more rows of x,y,along_m,across_m')
    add('--chessboard', metavar='COLUMNSxROWS', help="a chessboard's inner corners, such as 9x6")
    add('--square', type=float, metavar='M', help='the side of its squares, in metres')
    add(
        '--facing',
        choices=('ahead', 'right', 'behind', 'left'),
        help='for a chessboard, where the top of the picture lies (default: ahead)',
    )
    add('--height', type=float, metavar='M', help="the lens's height, if it is known")
    add('--out', required=True, metavar='FILE.yaml')


def _calibrate(**options: Any) -> None:
    maizedet.calibrate(**options)


def _track(**options: Any) -> None:
    maizedet.track(**options)


def _grid(**options: Any) -> None:
    maizedet.show_grid(**options)
