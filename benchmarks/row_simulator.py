"""Synthetic sightings of a maize row, and the score of the events made from them.

It projects with OpenCV and shares no geometry with the tracker, so a mistake in one cannot hide in the other.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from maizedet.core.results import Result
from maizedet.field.camera import Camera
from maizedet.field.events import Plant
from maizedet.field.follower import Follower
from maizedet.field.tracker import Tracker
from maizedet.field.travel import LoggedTravel

SIZE = (960, 720)
# An event within this distance of a plant is about that plant.
MATCH_M = 0.1
SCORE_THR, BOX_PX = 0.25, 40
PAPERS_CAMERA = Camera(height_m=0.3, tilt_deg=45, focal_px=750)


@dataclass(frozen=True)
class Conditions:
    """``sway`` makes the shake a 1.3 Hz oscillation. ``stops`` varies the speed down to a standstill."""

    camera: Camera = PAPERS_CAMERA
    speed: float = 1.0
    fps: float = 20
    missed: float = 0.2
    false_per_frame: float = 0.2
    noise_px: float = 1.5
    shake_deg: float = 0.5
    spacing_m: float = 0.25
    row_m: float = 0.05
    dropped: float = 0.0
    sway: bool = False
    stops: bool = False
    travel_error: float = 0.0


class Sighting(NamedTuple):
    time: float
    travel: float
    points: np.ndarray
    scores: np.ndarray


def project(camera: Camera, ground: np.ndarray, shake: np.ndarray | float = 0) -> np.ndarray:
    """(along, across) as pixels, NaN behind the camera. Its frame starts level, as OpenCV's: right, down, ahead."""
    tilt, yaw, roll = np.radians(np.array([camera.tilt_deg, camera.yaw_deg, camera.roll_deg]) + shake)
    turns = [cv2.Rodrigues(np.array(axis, float))[0] for axis in ((0, 0, -roll), (tilt, 0, 0), (0, -yaw, 0))]
    points = np.column_stack((ground[:, 1], np.full(len(ground), camera.height_m), ground[:, 0]))
    points = points @ (turns[0] @ turns[1] @ turns[2]).T
    x, y = camera.principal_point or np.divide(SIZE, 2)
    matrix = np.array([[camera.focal_px, 0, x], [0, camera.focal_px, y], [0, 0, 1]], float)
    pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), matrix, np.array(camera.distortion or [0.0] * 4))[0][
        :, 0
    ]
    return np.where(points[:, 2:] > np.hypot(*points[:, :2].T)[:, None] * 0.7, pixels, np.nan)


def simulate(conditions: Conditions, count: int, seed: int) -> tuple[np.ndarray, Iterator[Sighting]]:
    """The true places of ``count`` plants, and each frame's sightings as the camera drives past them all."""
    rng = np.random.default_rng(seed)
    along = 3 + conditions.spacing_m * (np.arange(count) + rng.normal(0, 0.1, count))
    plants = np.column_stack((np.sort(along), rng.normal(conditions.row_m, 0.015, count)))

    def sightings() -> Iterator[Sighting]:
        time, travel, phases = 0.0, 0.0, rng.uniform(0, 7, 3)
        while travel < plants[-1, 0] + 1.5:
            if time == 0 or rng.random() >= conditions.dropped:
                shake = 2**0.5 * np.sin(8.2 * time + phases) if conditions.sway else rng.normal(size=3)
                first, last = plants[:, 0].searchsorted((travel - 3, travel + 3))
                last = max(last, first + 1)
                pixels = project(conditions.camera, plants[first:last] - (travel, 0), conditions.shake_deg * shake)
                pixels = pixels[
                    ((pixels > 0) & (pixels < SIZE)).all(axis=1) & (rng.random(len(pixels)) >= conditions.missed)
                ]
                false = rng.uniform(0, SIZE, (rng.poisson(conditions.false_per_frame), 2))
                points = np.concatenate((pixels + rng.normal(0, conditions.noise_px, pixels.shape), false))
                yield Sighting(
                    time, travel * (1 + conditions.travel_error), points, rng.uniform(0.4, 0.95, len(points))
                )
            pace = min(1.5, max(0, 0.8 + 1.2 * np.sin(time / 1.5))) if conditions.stops else 1
            time, travel = time + 1 / conditions.fps, travel + conditions.speed * pace / conditions.fps

    return plants, sightings()


def as_result(sighting: Sighting, camera: Camera) -> Result:
    """A stem stands on each point. Seen from above, a square lies round it."""
    if camera.tilt_deg > 80:
        outline = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * BOX_PX / 2
    else:
        cos, sin = np.cos(np.radians(camera.roll_deg)), np.sin(np.radians(camera.roll_deg))
        outline = np.array([[-6, -BOX_PX], [6, -BOX_PX], [6, 0], [-6, 0]]) @ np.array([[cos, -sin], [sin, cos]])
    names, corners = ['rsj'] * len(sighting.points), sighting.points[:, None] + outline
    return Result(f'{sighting.time:.3f}', *SIZE, names, sighting.scores, corners, True, sighting.time)


def follow(camera: Camera, sightings: Iterable[Sighting]) -> tuple[Follower, list[Plant]]:
    """Tracks the sightings as stored results are tracked, with their travel as the log."""
    view, events, travel = camera.view(*SIZE), [], 0.0
    follower = Follower(Tracker(view, SCORE_THR), lambda time: travel)
    for sighting in sightings:
        travel = sighting.travel
        events += follower.look(f'{sighting.time:.3f}', sighting.time, None, partial(as_result, sighting, camera))
    return follower, events + follower.finish()


class Outcome(NamedTuple):
    """The number of events about each plant, each first event's error, and whether it came after the camera passed."""

    counts: np.ndarray
    errors: np.ndarray
    late: np.ndarray
    false: int


def judge(plants: np.ndarray, events: Sequence[Plant], scale: float = 1.0) -> Outcome:
    """``scale`` undoes a steady error in the travel, so that what is judged is where a dose would land."""
    counts, errors, late, false = np.zeros(len(plants), int), [], [], 0
    for event in events:
        along, across, travel = np.array([event.along_m, event.across_m, event.travel_m])
        camera = travel / scale
        gaps = np.hypot(*(plants - (along - travel + camera, across)).T)
        nearest = gaps.argmin()
        if gaps[nearest] > MATCH_M:
            false += 1
            continue
        counts[nearest] += 1
        if counts[nearest] == 1:
            errors.append(gaps[nearest])
            late.append(camera > plants[nearest, 0])
    return Outcome(counts, np.array(errors), np.array(late, bool), false)


def true_plants(drive: Path) -> np.ndarray:
    """Those of a folder from ``maizedet data drive``."""
    return np.array([[one['along_m'], one['across_m']] for one in json.loads((drive / 'plants.json').read_bytes())])


def without_drift(event: Plant, truth: LoggedTravel) -> Plant:
    """The event as a nozzle would use it: so far ahead of the camera's true place."""
    along, travel, true_travel = np.array([event.along_m, event.travel_m, truth(event.time_s or 0)])
    return replace(event, along_m=along - travel + true_travel, travel_m=true_travel)
