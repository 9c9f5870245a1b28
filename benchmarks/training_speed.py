"""Training speed and memory beside Ultralytics, through both command lines, on the same photos and cores.

python benchmarks/training_speed.py DATA --img-size 320 --batch-size 16 [--oriented] [--phone-photos]

The contenders take turns in each round. An epoch includes loading, augmentation, validation and saving. The first
epoch only warms up; start-up is all the time of a run beyond that of its epochs at their steady pace.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np

from maizedet import read_dataset
from maizedet.labels.splitting import with_splits
from maizedet.labels.writing import write_dataset
from maizedet.reports.tables import table
from peer import DEFAULT_FOLDER, peer_python, peer_variables
from phone_photos import as_phone_photo

PEER_SETTINGS = {
    'peer': {},
    'peer-best': {'cache': 'ram', 'plots': False, 'deterministic': False, 'channels_last': True},
    'peer-own-threads': {},
}
# The same work as the peer's: AdamW, with none of the default recipe's further losses.
SAME_WORK = [
    *('optim_wrapper.optimizer.type=AdamW', 'optim_wrapper.optimizer.lr=0.0015'),
    *('model.bbox_head.loss_cls_aux=None', 'model.distillation=None'),
]
OUR_SETTINGS = {
    'ours': SAME_WORK,
    'ours-float32': [*SAME_WORK, 'optim_wrapper.precision=float32'],
    'ours-float16': [*SAME_WORK, 'optim_wrapper.precision=float16'],
    'ours-muon': ['model.distillation=None'],
    'ours-default': ['model.distillation.loss_weight=60'],
    'paper': SAME_WORK,
}


@dataclass(frozen=True)
class Timing:
    epoch: float
    start_up: float
    megabytes: float


def prepare_data(options: argparse.Namespace, scratch: Path) -> Path:
    """A copy in YOLO's format for both tools: the peer reads no other, and writes beside the labels."""
    dataset = with_splits(read_dataset(options.data))
    photos = [photo for split in ('train', 'val') for photo in dataset.split(split)[:: options.every]]
    if options.phone_photos:
        rng = np.random.default_rng(0)
        photos = [as_phone_photo(photo, scratch, rng) for photo in photos]
    write_dataset(replace(dataset, photos=photos), 'yolo-obb' if options.oriented else 'yolo', scratch / 'data')
    sizes = [sum(photo.split == split for photo in photos) for split in ('train', 'val')]
    megabytes = mean(photo.file.stat().st_size for photo in photos) / 1e6
    print(f'{sizes[0]} training and {sizes[1]} validation photos of {megabytes:.2f} MB')
    return scratch / 'data' / 'data.yaml'


def command(name: str, options: argparse.Namespace, data: Path, folder: Path) -> list[str]:
    if name in PEER_SETTINGS:
        settings = {'data': str(data), 'project': str(folder.parent), 'name': folder.name, 'device': options.device}
        settings.update(epochs=options.epochs, imgsz=options.img_size, batch=options.batch_size, nbs=options.batch_size)
        model, threads = (
            f'yolo11n{"-obb" * options.oriented}.yaml',
            0 if name == 'peer-own-threads' else options.threads,
        )
        words = [options.peer_python, Path(__file__).resolve().with_name('peer_train.py'), model, threads]
        return [*map(str, words), json.dumps({**settings, 'close_mosaic': 0, **PEER_SETTINGS[name]})]
    configs = ('yolo11_obb', 'pgi_yolo_obb') if options.oriented else ('yolo11', 'yolov11_mpd')
    words = [sys.executable, '-m', 'maizedet', 'train', configs[name == 'paper'], '--data', data, '--work-dir', folder]
    for flag in ('epochs', 'img_size', 'batch_size', 'threads', 'device'):
        words += [f'--{flag.replace("_", "-")}', getattr(options, flag)]
    return [
        *map(str, words),
        '--tile',
        'off',
        '--cfg-options',
        'train_pipeline.0.mosaic_off_epochs=0',
        *OUR_SETTINGS[name],
    ]


def measure(words: list[str], folder: Path) -> Timing:
    log, started = folder.with_suffix('.log'), time.perf_counter()
    with log.open('w') as output:
        process = subprocess.Popen(
            words, stdout=output, stderr=output, cwd=folder.parent, env=peer_variables(folder.parent)
        )
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    if status:
        sys.exit(log.read_text()[-3000:])
    with (folder / 'results.csv').open() as file:
        rows = list(csv.DictReader(file))
    epochs = (
        [float(row['seconds']) for row in rows]
        if 'seconds' in rows[0]
        else np.diff([0, *(float(row['time']) for row in rows)])
    )
    steady = mean(epochs[1:])
    return Timing(steady, wall - steady * len(rows), usage.ru_maxrss / 1024)


def report(timings: dict[str, list[Timing]]) -> str:
    def speed_against(peer: str, runs: list[Timing]) -> str:
        ratios = [theirs.epoch / ours.epoch for theirs, ours in zip(timings[peer], runs, strict=True)]
        return f'{mean(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})'

    peers = [name for name in timings if name in PEER_SETTINGS]
    rows = [['', 'epoch, s', 'start-up, s', 'peak MB', *(f'against {peer}' for peer in peers)]]
    for name, runs in timings.items():
        costs = [f'{mean(run.epoch for run in runs):.1f}', f'{mean(run.start_up for run in runs):.1f}']
        rows.append(
            [name, *costs, f'{max(run.megabytes for run in runs):.0f}', *(speed_against(peer, runs) for peer in peers)]
        )
    return table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('data', type=Path)
    parser.add_argument('--oriented', action='store_true', help='YOLO11n-OBB and PGi-YOLO, not YOLO11n and YOLOv11-MPD')
    parser.add_argument('--phone-photos', action='store_true', help='enlarge the photos to 12 megapixels')
    parser.add_argument('--every', type=int, default=1, metavar='N', help='take every Nth photo')
    for flag, default in (
        ('img-size', 640),
        ('batch-size', 16),
        ('epochs', 3),
        ('rounds', 2),
        ('threads', os.cpu_count()),
    ):
        parser.add_argument(f'--{flag}', type=int, default=default)
    parser.add_argument('--device', default='cpu')
    names = [*PEER_SETTINGS, *OUR_SETTINGS]
    parser.add_argument(
        '--run', nargs='+', choices=names, default=['peer', 'ours', 'peer-best', 'ours-float32', 'paper']
    )
    parser.add_argument('--peer-env', type=Path, default=DEFAULT_FOLDER)
    options = parser.parse_args()
    if options.epochs < 2:
        parser.error('the first epoch only warms up, so --epochs must be at least 2')
    options.peer_python = peer_python(options.peer_env.absolute())

    timings: dict[str, list[Timing]] = {name: [] for name in options.run}
    with TemporaryDirectory() as scratch:
        data = prepare_data(options, Path(scratch))
        for turn in range(options.rounds):
            for name in options.run[:: -1 if turn % 2 else 1]:
                folder = Path(scratch, f'{name}-{turn}')
                timings[name].append(measure(command(name, options, data, folder), folder))
                print(f'round {turn + 1}, {name}: {timings[name][-1].epoch:.1f} s an epoch', flush=True)
    print(report(timings))


if __name__ == '__main__':
    main()
