"""How well plants are tracked. Every figure is synthetic.

python benchmarks/tracking.py [--seeds 20] [--videos 5] [--hour]
"""

import argparse
import logging
import time
import tracemalloc
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import maizedet
from maizedet.field.camera import Camera
from maizedet.field.travel import LoggedTravel
from maizedet.reports.tables import table
from row_simulator import PAPERS_CAMERA, Conditions, Outcome, follow, judge, simulate, true_plants, without_drift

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
    'rolled by 90 degrees': Conditions(replace(PAPERS_CAMERA, roll_deg=90)),
    'straight down from 0.8 m': Conditions(Camera(0.8, 90, 750)),
    '2.5 m/s, 10 fps': Conditions(speed=2.5, fps=10),
    '50% missed': Conditions(missed=0.5),
    '2 false a frame': Conditions(false_per_frame=2),
    '1.5 degrees of shake': Conditions(shake_deg=1.5),
    'plants 10 cm apart': Conditions(spacing_m=0.1),
    'speed 10% too high': Conditions(travel_error=0.1),
    'speed 30% too high': Conditions(travel_error=0.3),
}
HEADINGS = ['', 'plants', 'once %', 'twice %', 'false in 100', 'error cm, p95', 'late %', 'unknown', 'ms a frame']


def summary(name: str, outcomes: Sequence[Outcome], unknown: int, milliseconds: float | None = None) -> list[str]:
    counts, errors, late = (np.concatenate([outcome[column] for outcome in outcomes]) for column in range(3))  # type: ignore[misc]
    shares = (counts == 1).mean(), (counts > 1).mean(), sum(outcome.false for outcome in outcomes) / len(counts)
    figures = [
        *(f'{100 * share:.2f}' for share in shares),
        f'{100 * np.percentile(errors if len(errors) else np.nan, 95):.1f}',
    ]
    return [
        name,
        str(len(counts)),
        *figures,
        f'{100 * late.mean():.1f}',
        str(unknown),
        f'{milliseconds:.2f}' if milliseconds else '-',
    ]


def simulated(name: str, conditions: Conditions, seeds: range) -> list[str]:
    outcomes, seconds, frames, unknown = [], 0.0, 0, 0
    for seed in seeds:
        plants, sightings = simulate(conditions, PLANTS, seed)
        ready, started = list(sightings), time.thread_time()
        follower, events = follow(conditions.camera, ready)
        seconds, frames = seconds + time.thread_time() - started, frames + len(ready)
        outcomes.append(judge(plants, events, 1 + conditions.travel_error))
        unknown += len(follower.census.unknown)
    return summary(name, outcomes, unknown, 1000 * seconds / frames)


def rendered(videos: int) -> list[list[str]]:
    """Without a log, each event is judged against the camera's true place, and the drift is told apart."""
    cases = 'logged travel', 'travel from the frames', 'the same, tilt 4 degrees off', 'log stuck for 5 s'
    outcomes: dict[str, list[Outcome]] = {name: [] for name in cases}
    drifts: dict[str, list[float]] = {name: [] for name in cases}
    with TemporaryDirectory() as scratch:
        model = maizedet.export_model('pgi-yolo_synthetic-rows', Path(scratch, 'model.onnx')).path
        for seed in range(100, 100 + videos):
            drive = Path(scratch, str(seed))
            maizedet.make_drive(drive, seconds=20, seed=seed)
            plants, truth = true_plants(drive), LoggedTravel(drive / 'travel.csv')
            stuck = partial(np.interp, xp=truth.times, fp=truth.distances - stuck_metres(truth, 3, 8))
            tilted = replace(PAPERS_CAMERA, tilt_deg=49)
            setups: list[Any] = [(PAPERS_CAMERA, truth), (PAPERS_CAMERA, None), (tilted, None), (PAPERS_CAMERA, stuck)]
            for name, (camera, log) in zip(cases, setups, strict=True):
                stream = maizedet.PlantStream(model, drive / 'drive.mp4', camera=camera, travel=log)
                outcomes[name].append(judge(plants, [without_drift(event, truth) for event in stream]))
                drifts[name].append((stream.travel_m or 0) / truth.distances[-1] - 1)
    for name, shares in drifts.items():
        print(f'{name}: the distance is off by {min(shares):+.2%} to {max(shares):+.2%}')
    return [summary(f'rendered video, {name}', found, 0) for name, found in outcomes.items()]


def stuck_metres(truth: LoggedTravel, start: float, end: float) -> np.ndarray:
    return np.interp(truth.times.clip(start, end), truth.times, truth.distances) - (truth(start) or 0)


def an_hour() -> None:
    for minutes in (6, 60):
        conditions = Conditions(fps=10)
        tracemalloc.start()
        follower, events = follow(conditions.camera, islice(simulate(conditions, 15_000, 0)[1], minutes * 600))
        del events
        size, plants = tracemalloc.get_traced_memory()[0] / 1000, follower.census.tracker.next_number - 1
        tracemalloc.stop()
        print(f'{minutes} minutes: {plants} plants, {len(follower.census.unknown)} unknown stretches, {size:.0f} kB')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seeds', type=int, default=20, help=f'rows of {PLANTS} plants for each case')
    parser.add_argument('--first-seed', type=int, default=100)
    parser.add_argument('--videos', type=int, default=5, help='rendered drives of 20 s')
    parser.add_argument('--hour', action='store_true', help='also follow memory through an hour at 10 fps')
    options = parser.parse_args()
    logging.getLogger('maizedet').setLevel(logging.WARNING)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    rows = [simulated(name, conditions, seeds) for name, conditions in CASES.items() if seeds]
    print(table([HEADINGS, *rows, *(rendered(options.videos) if options.videos else [])]))
    if options.hour:
        an_hour()


if __name__ == '__main__':
    main()
