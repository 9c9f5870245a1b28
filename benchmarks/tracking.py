"""How well plants are tracked. Every figure is synthetic.

python benchmarks/tracking.py [--seeds 20] [--videos 5] [--hour]
"""

import argparse
import json
import logging
import time
import tracemalloc
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import maizedet
from maizedet.field.camera import Camera
from maizedet.field.tracker import Tracker
from maizedet.field.travel import LoggedTravel
from maizedet.reports.tables import table
from row_simulator import PAPERS_CAMERA, SIZE, Conditions, Outcome, judge, simulate

PLANTS = 200
CASES = {
    '0.5 m/s, 10 fps': Conditions(speed=0.5, fps=10),
    '0.5 m/s, 30 fps': Conditions(speed=0.5, fps=30),
    '1 m/s, 10 fps': Conditions(fps=10),
    '1 m/s, 20 fps': Conditions(),
    '1.5 m/s, 10 fps': Conditions(speed=1.5, fps=10),
    '1.5 m/s, 30 fps': Conditions(speed=1.5, fps=30),
    'stops, sway, 10% of frames dropped': Conditions(stops=True, sway=True, dropped=0.1),
    '0.6 m high, 60 degrees, wide lens': Conditions(Camera(0.6, 60, 600, distortion=(-0.15, 0.03, 0, 0))),
    '0.4 m high, 30 degrees': Conditions(Camera(0.4, 30, 800)),
    'looking sideways': Conditions(replace(PAPERS_CAMERA, yaw_deg=90), row_m=0.35),
    'sideways, 1.5 m/s, 10 fps': Conditions(replace(PAPERS_CAMERA, yaw_deg=90), row_m=0.35, speed=1.5, fps=10),
    '2.5 m/s, 10 fps': Conditions(speed=2.5, fps=10),
    '50% missed': Conditions(missed=0.5),
    '2 false a frame': Conditions(false_per_frame=2),
    '1.5 degrees of shake': Conditions(shake_deg=1.5),
    'plants 10 cm apart': Conditions(spacing_m=0.1),
    'speed 10% too high': Conditions(travel_error=0.1),
    'speed 30% too high': Conditions(travel_error=0.3),
}
HEADINGS = ['', 'plants', 'once %', 'twice %', 'false in 100', 'error cm, p95', 'late %', 'ms a frame']


def summary(name: str, outcomes: Sequence[Outcome], milliseconds: float | None = None) -> list[str]:
    counts, errors, late = (np.concatenate([outcome[column] for outcome in outcomes]) for column in range(3))  # type: ignore[misc]
    shares = (counts == 1).mean(), (counts > 1).mean(), sum(outcome.false for outcome in outcomes) / len(counts)
    figures = [*(f'{100 * share:.2f}' for share in shares), f'{100 * np.percentile(errors, 95):.1f}']
    return [
        name,
        str(len(counts)),
        *figures,
        f'{100 * late.mean():.1f}',
        f'{milliseconds:.2f}' if milliseconds else '-',
    ]


def simulated(name: str, conditions: Conditions, seeds: range) -> list[str]:
    outcomes, seconds, frames = [], 0.0, 0
    for seed in seeds:
        plants, sightings = simulate(conditions, PLANTS, seed)
        tracker, events, ready = Tracker(conditions.camera.view(*SIZE)), [], list(sightings)
        started = time.thread_time()
        for sighting in ready:
            events += tracker.update(*sighting)
        seconds, frames = seconds + time.thread_time() - started, frames + len(ready)
        outcomes.append(judge(plants, events + tracker.finish(), 1 + conditions.travel_error))
    return summary(name, outcomes, 1000 * seconds / frames)


def rendered(videos: int) -> list[list[str]]:
    """With travel from the video, each event is judged against the camera's true place, and the drift is told apart."""
    outcomes: dict[str, list[Outcome]] = {'rendered video, logged travel': [], 'rendered video, travel from it': []}
    drifts = []
    with TemporaryDirectory() as scratch:
        model = maizedet.export_model('pgi-yolo_synthetic-rows', Path(scratch, 'model.onnx')).path
        for seed in range(100, 100 + videos):
            drive = Path(scratch, str(seed))
            maizedet.make_drive(drive, seconds=20, seed=seed)
            plants = np.array([list(plant.values()) for plant in json.loads((drive / 'plants.json').read_bytes())])
            truth = LoggedTravel(drive / 'travel.csv')
            for found, log in zip(outcomes.values(), (drive / 'travel.csv', None), strict=True):
                stream = maizedet.PlantStream(model, drive / 'drive.mp4', camera=drive / 'camera.yaml', travel=log)
                events = [
                    replace(
                        event,
                        along_m=event.along_m - event.travel_m + truth(event.time_s),
                        travel_m=truth(event.time_s),
                    )
                    for event in stream
                ]
                found.append(judge(plants, events))
            drifts.append(stream.travel_m / truth(truth.times[-1]) - 1)
    print(f'travel from the video is off by {100 * min(drifts):+.2f}% to {100 * max(drifts):+.2f}% of the distance')
    return [summary(name, found) for name, found in outcomes.items()]


def an_hour() -> None:
    conditions = Conditions(fps=30)
    tracker, (_, sightings) = Tracker(conditions.camera.view(*SIZE)), simulate(conditions, 15_000, 0)
    tracemalloc.start()
    for minutes in (6, 54):
        for sighting in islice(sightings, minutes * 60 * 30):
            tracker.update(*sighting)
        peak = tracemalloc.get_traced_memory()[1] / 1000
        print(f'after {tracker.time / 60:.0f} minutes: {tracker.reported} plants, and a peak of {peak:.0f} kB')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seeds', type=int, default=20, help=f'rows of {PLANTS} plants for each case')
    parser.add_argument('--first-seed', type=int, default=100)
    parser.add_argument('--videos', type=int, default=5, help='rendered drives of 20 s')
    parser.add_argument('--hour', action='store_true', help='also follow memory through an hour at 30 fps')
    options = parser.parse_args()
    logging.getLogger('maizedet').setLevel(logging.WARNING)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    rows = [simulated(name, conditions, seeds) for name, conditions in CASES.items() if seeds]
    print(table([HEADINGS, *rows, *(rendered(options.videos) if options.videos else [])]))
    if options.hour:
        an_hour()


if __name__ == '__main__':
    main()
