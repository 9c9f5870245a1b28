"""Made-up drives for the tests of tracking and dosing."""

import json
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from maizedet import Plant
from row_simulator import SIZE, project, simulate
from support import write

CAMERA_TEXT = 'height_m: 0.3\ntilt_deg: 45\nfocal_px: 750\n'
MACHINE_TEXT = """output: python
valve_delay_s: 0.05
dose_length_m: 0.06
nozzles:
  - {along_m: -0.2, across_m: -0.1, pin: 17}
  - {along_m: -0.2, across_m: 0.1, width_m: 0.2, pin: 27}
"""
SOIL_PIXEL_M, REDUCTION = 0.003, 3


def stored(conditions, count=30, name='frame_{:05}.jpg', **extra):
    """A results file as another tool would write it, with a stem 40 px tall on each point."""
    plants, sightings = simulate(conditions, count, 3)
    stem, lines = np.array([[-6, -40], [6, -40], [6, 0], [-6, 0]]), []
    for time, _, points, scores in sightings:
        found = [
            {'class': 'rsj', 'score': s, 'corners': (p + stem).tolist(), **extra}
            for p, s in zip(points, scores, strict=True)
        ]
        line = {'image': name.format(round(time * conditions.fps)), 'width': 960, 'height': 720, 'detections': found}
        lines.append(json.dumps(line))
    write(Path('camera.yaml'), CAMERA_TEXT)
    return plants, write(Path('results.jsonl'), '\n'.join(lines))


def events_in(path):
    return [Plant.from_dict(json.loads(line)) for line in Path(path).read_text().splitlines() if line]


@cache
def _soil():
    """12 m by 3 m, which does not repeat."""
    rng = np.random.default_rng(0)
    grains = (cv2.resize(rng.normal(size=(1000 // grain, 4000 // grain)), (4000, 1000)) for grain in (4, 10, 25))
    return (110 + 20 * sum(grains)).clip(0, 255).astype(np.uint8)


def under_the_camera(points, along, across=0.0, heading=0.0):
    """Places in the field as ahead and to the right of a machine that has turned right by ``heading`` radians."""
    turned = (np.subtract(points, (along, across)) @ (1, 1j)) * np.exp(-1j * heading)
    return np.column_stack((turned.real, turned.imag))


def soil_frame(camera, along, across=0.0, heading=0.0, shake=0):
    """RGB soil at a third of the frame's size. The field runs from -2 to 10 m along. The lens must not distort."""
    square = np.add([[0.4, -0.1], [0.4, 0.1], [0.2, 0.1], [0.2, -0.1]], (along, across))
    pixels = project(camera, under_the_camera(square, along, across, heading), shake) / REDUCTION - 0.5
    warp = cv2.getPerspectiveTransform(np.float32(np.add(square, (2, 1.5)) / SOIL_PIXEL_M), np.float32(pixels))
    grey = cv2.warpPerspective(_soil(), warp, (SIZE[0] // REDUCTION, SIZE[1] // REDUCTION))
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
