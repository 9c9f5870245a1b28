"""Our tracking beside Ultralytics', on the same frames and with the same weights.

python benchmarks/tracking_compared.py drives SOY_ROWS/valid --referee drive_referee.py   plants found on real drives
python benchmarks/tracking_compared.py speed                                              CPU time for each metre
"""

import argparse
import json
import logging
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np

import maizedet
from maizedet.reports.tables import table
from maizedet.synthetic.drive import write_drive
from peer import DEFAULT_FOLDER, peer_python, peer_variables
from row_simulator import judge, true_plants

TRACKERS = 'default', 'botsort.yaml', 'bytetrack.yaml'
Peer = Callable[..., str]


def ultralytics(environment: Path, scratch: Path) -> Peer:
    """Runs a job of peer_track.py. Its trackers need ``lap``, which it would otherwise download as it runs."""
    python, variables = peer_python(environment), {**peer_variables(scratch), 'PYTHONPATH': str(scratch / 'packages')}
    subprocess.run([python, '-m', 'pip', 'install', '-q', '--no-deps', '-t', scratch / 'packages', 'lap'], check=True)

    def run(*words: Any) -> str:
        command: list[Any] = [python, Path(__file__).with_name('peer_track.py'), *map(str, words)]
        return subprocess.run(command, env=variables, text=True, check=True, stdout=subprocess.PIPE).stdout

    return run


def both_exports(model: str, scratch: Path) -> tuple[Path, Path]:
    ours, theirs = scratch / 'ours.onnx', scratch / 'theirs.onnx'
    maizedet.export_model(model, ours, threads=1)
    maizedet.export_model(model, theirs, layout='yolo', threads=1)
    return ours, theirs


def real_drives(options: argparse.Namespace, peer: Peer, scratch: Path) -> None:
    """Each drive is a folder of frames, with no camera file and no times."""
    ours, theirs = both_exports(options.model, scratch)
    totals: dict[str, Counter[str]] = {name: Counter() for name in ('maizedet', *options.trackers)}
    for number, drive in enumerate(json.loads((options.split / 'drives.json').read_bytes())):
        (folder := scratch / f'drive{number}').mkdir()
        for frame in drive:
            shutil.copy(options.split / 'images' / frame['image'], folder)
        for name, total in totals.items():
            events = scratch / f'{name}{number}.jsonl'
            if name == 'maizedet':
                with suppress(maizedet.UserError):  # an unknown stretch costs its plants
                    maizedet.track(ours, folder, out=events, threads=1)
            else:
                peer('events', theirs, 'detect', name, folder, events)
            command = [sys.executable, options.referee, options.split, str(number), events]
            total.update(json.loads(subprocess.run(command, check=True, capture_output=True).stdout))
    keys = 'once', 'twice', 'false'
    rows = [
        [name, str(total['plants']), *(f'{total[key]} ({total[key] / total["plants"]:.1%})' for key in keys)]
        for name, total in totals.items()
    ]
    print(table([['', 'plants', *keys], *rows]))


def speed(options: argparse.Namespace, peer: Peer, scratch: Path) -> None:
    """On a synthetic drive at 30 frames a second and 1 m/s. Decoding is timed, and loading the model is not."""
    ours, theirs = both_exports('pgi-yolo_synthetic-rows', scratch)
    write_drive(drive := scratch / 'drive', options.seconds, seed=100, fps=30, speed=1)
    video, plants, rows = drive / 'drive.mp4', true_plants(drive), []
    cv2.setNumThreads(1)
    for name, every_frame in (('maizedet', False), ('maizedet --every-frame', True)):
        stream = maizedet.PlantStream(ours, video, camera=drive / 'camera.yaml', every_frame=every_frame, threads=1)
        started = time.process_time()
        outcome = judge(plants, list(stream))
        accuracy = f'{(outcome.counts == 1).sum()} of {len(plants)} once, {outcome.false} false'
        rows.append(
            (name, time.process_time() - started, f'{accuracy}, {100 * np.percentile(outcome.errors, 95):.1f} cm')
        )
    for tracker in options.trackers:
        seconds = float(peer('time', theirs, 'obb', tracker, video).split()[-1])
        rows.append((f'Ultralytics, our weights, {tracker}', seconds, ''))
    for size in (320, 640):
        peer('export', size, model := scratch / f'yolo11n-{size}.onnx')
        seconds = float(peer('time', model, 'detect', 'default', video).split()[-1])
        rows.append((f'Ultralytics, random YOLO11n at {size}, default', seconds, ''))
    cells = [
        [name, f'{1000 * seconds / options.seconds:.0f}', f'{rows[0][1] / seconds:.2f}', accuracy]
        for name, seconds, accuracy in rows
    ]
    print(table([['', 'CPU ms a metre', 'ours, as a share', 'plants, and error (p95)'], *cells]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('--peer-env', type=Path, default=DEFAULT_FOLDER)
    parser.add_argument('--trackers', nargs='*', default=TRACKERS)
    jobs = parser.add_subparsers(required=True)
    drives = jobs.add_parser('drives')
    drives.add_argument('split', type=Path, help='a folder with images and drives.json')
    drives.add_argument('--referee', type=Path, required=True, help='the script that scores events')
    drives.add_argument('--model', default='edge_soy-rows')
    drives.set_defaults(run=real_drives)
    timing = jobs.add_parser('speed')
    timing.add_argument('--seconds', type=float, default=15)
    timing.set_defaults(run=speed)
    options = parser.parse_args()
    logging.getLogger('maizedet').setLevel(logging.WARNING)
    with TemporaryDirectory() as scratch:
        options.run(options, ultralytics(options.peer_env, Path(scratch)), Path(scratch))


if __name__ == '__main__':
    main()
