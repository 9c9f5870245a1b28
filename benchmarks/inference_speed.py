"""File to boxes at 640 beside Ultralytics, through both Python interfaces, on the same photos and cores.

python benchmarks/inference_speed.py DATA --pair OUR_MODEL PEER_NETWORK [--pair ...] [--work-dir DIR]

Both take each photo whole, and take turns in each round. Exports are kept, so a second run only times.
"""

import argparse
import json
import logging
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import maizedet
from maizedet.api.comparison import short_names
from maizedet.checkpoints.format import Checkpoint
from maizedet.core.letterbox import Letterbox
from maizedet.core.postprocess import SCORE_FLOOR
from maizedet.core.sampling import evenly_spread
from maizedet.labels import LabelledSet
from maizedet.labels.writing import write_dataset
from maizedet.reports.tables import table
from maizedet.zoo import find_model
from peer import DEFAULT_FOLDER, peer_python, peer_variables
from phone_photos import as_phone_photo

SIZE, PHOTOS, PHONE_PHOTOS, FOLDER_PHOTOS = 640, 12, 3, 12
PEER_SCRIPT = Path(__file__).with_name('peer_predict.py')
PEER_FORMS = {
    **{form: f'{form}.onnx' for form in ('default', 'rectangular', 'own-int8', 'blanket-int8')},
    **{form: f'{form}_openvino_model' for form in ('openvino', 'openvino-int8')},
}

Timer = Callable[[list[str]], list[float]]


def export_ours(model: str, folder: Path, options: argparse.Namespace) -> dict[str, Path]:
    """The forms that pass the export's own accuracy check."""
    files = {'float': folder / 'float.onnx', 'int8': folder / 'int8.onnx'}
    if not files['float'].exists():
        # Only the speed counts here, and `export --img-size` refuses a size at which a model finds little.
        checkpoint, resized = Checkpoint.load(find_model(model)), folder / 'resized.pth'
        replace(checkpoint, info=replace(checkpoint.info, img_size=SIZE)).save(resized)
        try:
            print(maizedet.export_model(resized, files['int8'], int8=True, data=options.data, threads=1))
        except maizedet.UserError as error:
            print(error)
        maizedet.export_model(resized, files['float'])
    return {form: path for form, path in files.items() if path.exists()}


def export_peer(network: str, folder: Path, dataset: LabelledSet, peer: Callable[..., Any]) -> dict[str, Path]:
    files = {form: folder / name for form, name in PEER_FORMS.items()}
    if not all(path.exists() for path in files.values()):
        few = [photo for split in ('train', 'val') for photo in dataset.split(split)[:4]]
        if not (folder / 'data').exists():
            write_dataset(replace(dataset, photos=few), 'yolo-obb' if 'obb' in network else 'yolo', folder / 'data')
        width, height = Letterbox(*few[0].header.size, SIZE).input_size
        arguments = [PEER_SCRIPT, 'export', network, folder, height, width, folder / 'data' / 'data.yaml']
        if peer(arguments, cwd=folder, stdout=subprocess.DEVNULL).wait():
            sys.exit(f'the peer did not export {network}')
    return files


def time_ours(detector: maizedet.Detector, photos: list[str]) -> list[float]:
    milliseconds = []
    for photo in photos:
        started = time.perf_counter()
        detector(photo)
        milliseconds.append(1000 * (time.perf_counter() - started))
    return milliseconds


def time_peer(process: Any, model: Path, photos: list[str]) -> list[float]:
    print(json.dumps([str(model), photos]), file=process.stdin, flush=True)
    return next(json.loads(line.partition(' ')[2]) for line in process.stdout if line.startswith('milliseconds '))


def medians(
    timers: dict[tuple[str, str], Timer], photos: list[str], rounds: int, warm_up: str | None = None
) -> dict[tuple[str, str], float]:
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _ in range(rounds):
        for key, timer in timers.items():
            time.sleep(0.1)  # until the last contender's threads have stopped spinning
            samples[key] += timer([warm_up or photos[0], *photos])[1:]
    return {key: median(values) for key, values in samples.items()}


def ratios(title: str, times: dict[tuple[str, str], float], pairs: dict[str, str]) -> str:
    rows = [[title, 'float', 'int8', 'peer', *PEER_FORMS, 'x default', 'x best']]
    for name, network in pairs.items():
        ours, theirs = (
            [times.get((name, form)) for form in ('float', 'int8')],
            [times[network, form] for form in PEER_FORMS],
        )
        best = min(filter(None, ours))
        cells = [[f'{value:.1f}' if value else '-' for value in side] for side in (ours, theirs)]
        rows.append([name, *cells[0], network, *cells[1], f'{theirs[0] / best:.2f}', f'{min(theirs) / best:.2f}'])
    return table(rows)


def start_up(launch: Callable[[], subprocess.Popen]) -> str:
    """A fresh process that predicts one photo. Its own peak is read, as a child's rusage starts at its parent's."""
    runs = []
    for _ in range(3):
        started = time.perf_counter()
        kilobytes = launch().communicate()[0].split('VmHWM:')[1].split()[0]
        runs.append((time.perf_counter() - started, int(kilobytes) / 1000))
    return f'{median(seconds for seconds, _ in runs):.2f} s, {max(megabytes for _, megabytes in runs):.0f} MB'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data')
    parser.add_argument('--pair', nargs=2, action='append', required=True, metavar=('OUR_MODEL', 'PEER_NETWORK'))
    parser.add_argument('--threads', type=int, default=os.cpu_count())
    parser.add_argument('--rounds', type=int, default=3, help='0 only exports')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs', 'inference_speed'))
    parser.add_argument('--peer-env', type=Path, default=DEFAULT_FOLDER)
    options = parser.parse_args()
    logging.getLogger('maizedet').setLevel(logging.ERROR)
    dataset, python = maizedet.read_dataset(options.data), peer_python(options.peer_env)
    work = options.work_dir.resolve() / dataset.root.name
    variables = peer_variables(work / 'settings')

    def peer(arguments: list[Any], **pipes: Any) -> subprocess.Popen:
        return subprocess.Popen([python, *map(str, arguments)], env=variables, text=True, **pipes)

    names = short_names([model for model, _ in options.pair])
    pairs = {name: network for name, (_, network) in zip(names, options.pair, strict=True)}
    ours = {
        name: export_ours(model, work / 'ours' / name, options)
        for name, (model, _) in zip(names, options.pair, strict=True)
    }
    theirs = {network: export_peer(network, work / network, dataset, peer) for network in dict.fromkeys(pairs.values())}
    if not options.rounds:
        return

    validation, rng = dataset.split('val'), np.random.default_rng(0)
    chosen = evenly_spread(validation, PHOTOS)
    photos = [str(photo.file) for photo in chosen]
    (folder := work / 'phone-photos').mkdir(exist_ok=True)
    phone_photos = [str(as_phone_photo(photo, folder, rng).file) for photo in chosen[:FOLDER_PHOTOS]]
    with peer([PEER_SCRIPT, 'time', options.threads], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        timers: dict[tuple[str, str], Timer] = {}
        for name, files in ours.items():
            for form, path in files.items():
                timers[name, form] = partial(time_ours, maizedet.Detector(path, threads=options.threads, tile='off'))
            timers.update(
                {(pairs[name], form): partial(time_peer, process, path) for form, path in theirs[pairs[name]].items()}
            )
        print(ratios('ms a photo', medians(timers, photos, options.rounds), pairs))
        print(ratios('12 megapixels', medians(timers, phone_photos[:PHONE_PHOTOS], options.rounds), pairs))
        of_folder = medians(timers, [str(folder)], options.rounds, warm_up=phone_photos[0])
        print(ratios('a folder of those', {key: ms / len(phone_photos) for key, ms in of_folder.items()}, pairs))

    name, crowded = names[0], max(validation, key=lambda photo: len(photo.objects))
    peak = "; print(open('/proc/self/status').read())"
    own_code = f'import maizedet; maizedet.Detector({str(ours[name]["float"])!r})({photos[0]!r}){peak}'
    peer_code = f'from ultralytics import YOLO; YOLO({str(theirs[pairs[name]]["default"])!r})({photos[0]!r}){peak}'
    own_start = start_up(lambda: subprocess.Popen([sys.executable, '-c', own_code], stdout=subprocess.PIPE, text=True))
    peer_start = start_up(lambda: peer(['-c', peer_code], stdout=subprocess.PIPE))
    print(f'process start to first result: {name} {own_start}; the peer {peer_start}')
    print(f'{name} on a frame with {len(crowded.objects)} objects, at the evaluation floor:')
    print(maizedet.bench(ours[name]['float'], crowded.file, runs=20, score_thr=SCORE_FLOOR, threads=options.threads))


if __name__ == '__main__':
    main()
