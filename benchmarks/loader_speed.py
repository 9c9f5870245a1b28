"""The CPU time that a training loader spends on a photo, beside Ultralytics', on one thread.

python benchmarks/loader_speed.py DATA [--oriented] [--img-size 640]

Both use mosaic, a warp, a change of colour and flips, and join photos into batches of 16. Each side's first pass only
warms up. Ultralytics runs with its default, and with its RAM cache.
"""

import argparse
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
import torch
from mmengine.registry import DefaultScope
from mmengine.runner import Runner

import maizedet
from maizedet.reports.tables import table
from peer import DEFAULT_FOLDER, peer_python, peer_variables

BATCH_SIZE, ROUNDS = 16, 3


def ours(data: Path, oriented: bool, img_size: int) -> float:
    options = {'img_size': img_size, 'train_dataloader.batch_size': BATCH_SIZE, 'train_dataloader.num_workers': 0}
    config = maizedet.fill_config('yolo11_obb' if oriented else 'yolo11', data, cfg_options=options)
    with DefaultScope.overwrite_default_scope('maizedet'):
        loader = Runner.build_dataloader(config.train_dataloader, seed=0)
    for _ in loader:
        pass
    started = time.process_time()
    photos = sum(len(batch['inputs']) for batch in loader)
    return (time.process_time() - started) / photos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('data', type=Path)
    parser.add_argument('--oriented', action='store_true')
    parser.add_argument('--img-size', type=int, default=640)
    parser.add_argument('--peer-env', type=Path, default=DEFAULT_FOLDER)
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    script = [peer_python(options.peer_env.absolute()), Path(__file__).with_name('peer_loader.py')]
    seconds: dict[str, list[float]] = {'ours': [], 'Ultralytics': [], 'Ultralytics, RAM cache': []}
    with TemporaryDirectory() as scratch:
        data = Path(scratch, 'data')
        maizedet.convert_data(options.data, 'yolo-obb' if options.oriented else 'yolo', data)
        for _ in range(ROUNDS):
            seconds['ours'].append(ours(data, options.oriented, options.img_size))
            for name, cache in (('Ultralytics', ''), ('Ultralytics, RAM cache', 'ram')):
                words = [
                    data / 'data.yaml',
                    'obb' if options.oriented else 'detect',
                    options.img_size,
                    BATCH_SIZE,
                    cache,
                ]
                output = subprocess.check_output(
                    [*script, *map(str, words)], env=peer_variables(Path(scratch)), text=True
                )
                seconds[name].append(float(output.split()[-1]))
    rows = [
        [name, f'{1000 * median(times):.2f}', f'{median(seconds["ours"]) / median(times):.2f}']
        for name, times in seconds.items()
    ]
    print(table([['', 'CPU ms a photo', 'ours as a share of it'], *rows]))


if __name__ == '__main__':
    main()
