"""Where doses land, in real time on synthetic drives at 0.5 to 1.5 m/s with a stop, while the network loads every core.

python benchmarks/dosing.py [--drives 3] [--seconds 20]
"""

import argparse
import logging
import multiprocessing
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import maizedet
from maizedet.runtime.video import read_video
from maizedet.synthetic.drive import ROW_ACROSS_M, write_drive
from row_simulator import true_plants

FPS, NOZZLE_ALONG_M, VALVE_DELAY_S = 30, -0.2, 0.04
MACHINE = f"""output: python
valve_delay_s: {VALVE_DELAY_S}
dose_length_m: 0.06
nozzles: [{{along_m: {NOZZLE_ALONG_M}, across_m: {ROW_ACROSS_M}, width_m: 0.15}}]
"""


def keep_busy(model: Path) -> None:
    detector, photo = maizedet.Detector(model, tile='off'), np.zeros((720, 960, 3), np.uint8)
    while True:
        detector(photo)


def dose_errors(model: Path, drive: Path, statuses: Counter[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each dose's nearest plant, and the metres from the middle of its spray to that plant.

    The valve's own calls are timed, and the spray is placed by the true travel. The tracker has only the frames.
    """
    pictures = [cv2.imencode('.jpg', shot.pixels[..., ::-1])[1] for shot in read_video(drive / 'drive.mp4')]
    start: list[float] = []
    switches: list[float] = []

    def camera() -> Iterator[tuple[float, np.ndarray]]:
        start.append(time.perf_counter())
        number = -1
        while (number := max(number + 1, int((time.perf_counter() - start[0]) * FPS))) < len(pictures):
            time.sleep(max(0, start[0] + number / FPS - time.perf_counter()))
            yield start[0] + number / FPS, np.asarray(cv2.imdecode(pictures[number], cv2.IMREAD_COLOR))

    def valve(nozzle: int, is_open: bool) -> None:
        if is_open or len(switches) % 2:
            switches.append(time.perf_counter() - start[0])

    (machine := drive / 'machine.yaml').write_text(MACHINE, encoding='utf-8')
    outputs = {'machine': machine, 'valves': valve, 'on_dose': lambda record: statuses.update([record['status']])}
    list(maizedet.PlantStream(model, camera(), camera=drive / 'camera.yaml', **outputs))  # type: ignore[arg-type]
    times, travels = np.loadtxt(drive / 'travel.csv', delimiter=',', skiprows=1).T
    sprays = np.interp(np.add(switches, VALVE_DELAY_S), times, travels).reshape(-1, 2).mean(axis=1) + NOZZLE_ALONG_M
    gaps = abs(sprays[:, None] - true_plants(drive)[:, 0])
    return gaps.argmin(axis=1), gaps.min(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--drives', type=int, default=3)
    parser.add_argument('--seconds', type=float, default=20)
    parser.add_argument('--first-seed', type=int, default=100)
    options = parser.parse_args()
    logging.getLogger('maizedet').setLevel(logging.WARNING)
    errors: np.ndarray = np.zeros(0)
    twice, total, statuses = 0, 0, Counter[str]()
    with TemporaryDirectory() as scratch:
        model = maizedet.export_model('pgi-yolo_synthetic-rows', Path(scratch, 'model.onnx')).path
        for seed in range(options.first_seed, options.first_seed + options.drives):
            write_drive(drive := Path(scratch, str(seed)), options.seconds, seed, FPS)
            load = multiprocessing.get_context('spawn').Process(target=keep_busy, args=(model,), daemon=True)
            load.start()
            plants, gaps = dose_errors(model, drive, statuses)
            load.terminate()
            errors, twice = np.append(errors, gaps), twice + len(plants) - len(set(plants))
            total += len(true_plants(drive))
    print(f'{len(errors)} doses for {total} plants, {twice} of them a second one; {dict(statuses)}')
    median, high, worst = 100 * np.percentile(errors, (50, 95, 100))
    print(f'{(errors <= 0.02).mean():.1%} within 2 cm; median {median:.2f}, p95 {high:.2f}, worst {worst:.2f} cm')


if __name__ == '__main__':
    main()
