"""How far the machine has gone at each frame: from its speed, from its log, or from the ground in the video."""

import csv
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from maizedet.core.errors import UserError
from maizedet.core.parsing import LabelError, expecting, naming, number, read_lines

from .camera import View

# From a frame's seconds since the first, and its RGB pixels where there are any, to metres since the first.
Travel = Callable[[float, np.ndarray | None], float]

MAX_SPEED = 15.0
LOG_COLUMNS = ['time_s', 'distance_m']
LOG_SLACK_SECONDS = 0.5


def steady(speed: float) -> Travel:
    if not 0 < speed <= MAX_SPEED:
        raise UserError(f'the speed is {speed:g}; it must be above 0 and at most {MAX_SPEED:g}, in metres a second')
    return lambda time, pixels: speed * time


class LoggedTravel:
    """A CSV file of seconds since the first frame and metres, joined by straight lines."""

    def __init__(self, path: Path) -> None:
        self.path, values = path, _read_log(path)
        if len(values) < 2:
            raise UserError(f'{path}: it needs at least two rows of {",".join(LOG_COLUMNS)}')
        self.times, self.distances = np.array(values).T.copy()
        self.origin = self._at(0)

    def __call__(self, time: float, pixels: np.ndarray | None = None) -> float:
        return self._at(time) - self.origin

    def _at(self, time: float) -> float:
        times, distances = self.times, self.distances
        if not times[0] - LOG_SLACK_SECONDS <= time <= times[-1] + LOG_SLACK_SECONDS:
            raise UserError(f'{self.path} covers {times[0]:g} to {times[-1]:g} s, but there is a frame at {time:.2f} s')
        end = min(max(int(times.searchsorted(time)), 1), len(times) - 1)
        speed = (distances[end] - distances[end - 1]) / (times[end] - times[end - 1])
        return float(distances[end] + speed * (time - times[end]))


def _read_log(path: Path) -> list[list[float]]:
    with naming(path):
        lines = read_lines(path)
    first = next(filter(None, lines), '')
    delimiter = next((mark for mark in ';\t' if mark in first), ',')
    columns, width, values = [0, 1], 0, []
    for position, line in enumerate(lines, start=1):
        with naming(f'{path}, line {position}'), expecting('CSV row'):
            # Spreadsheets part columns by semicolons where the comma is the decimal mark.
            row = next(csv.reader([line.replace(',', '.') if delimiter == ';' else line], delimiter=delimiter))
            if not ''.join(row).strip():
                continue
            if not width and any(cell.strip()[:1].isalpha() for cell in row):
                columns = _columns(row)
            elif len(row) <= max(columns) or len(row) != (width or len(row)):
                raise LabelError('it needs a time and a distance, in columns of their own')
            else:
                values.append([number(row[column], name) for column, name in zip(columns, LOG_COLUMNS, strict=True)])
                _check_step(values)
            width = len(row)
    return values


def _columns(header: list[str]) -> list[int]:
    """By name, in any order. Only seconds and metres are taken, so a column in another unit is not misread."""
    names = [''.join(filter(str.isalpha, cell.lower())) for cell in header]
    spellings = ('times', 'time', 't', 'seconds'), ('distancem', 'distance', 'metres', 'meters')
    columns = [next((index for index, name in enumerate(names) if name in known), -1) for known in spellings]
    if -1 in columns:
        raise LabelError(f'the columns must be called {" and ".join(LOG_COLUMNS)}, in the first line')
    return columns


def _check_step(values: list[list[float]]) -> None:
    if len(values) > 1:
        (time, distance), (next_time, next_distance) = values[-2:]
        if next_time <= time:
            raise LabelError('the times must rise')
        if abs(next_distance - distance) > MAX_SPEED * (next_time - time):
            raise LabelError(f'faster than {MAX_SPEED:g} m/s; the units must be seconds and metres')


class VisualTravel:
    """Lays the soil of each frame flat, as seen from above, and finds its shift by phase correlation.

    Frames are compared with a key frame and not with the one before, so a machine that stands still does not drift.
    """

    CELLS, LEAST_RESPONSE, BLIND_SECONDS = 192, 0.15, 1.0

    def __init__(self, view: View) -> None:
        self.view, self.travel, self.speed, self.time, self.sure_at = view, 0.0, 0.0, 0.0, 0.0
        self.key: tuple[np.ndarray, float] | None = None
        near = view.near_ground(2.2)  # farther off, shake moves the soil by more than travel does
        self.cell = float(np.ptp(near, axis=0).max()) / self.CELLS
        steps = (np.arange(self.CELLS) - self.CELLS / 2) * self.cell
        grid = np.stack(np.meshgrid(steps, steps), 2).reshape(-1, 2) + (near.min(axis=0) + near.max(axis=0)) / 2
        inside = view.sees(grid).reshape(self.CELLS, self.CELLS)
        self.map = np.nan_to_num(view.to_pixels(grid) / (view.width, view.height)).reshape(self.CELLS, self.CELLS, 2)
        edge_distance = cv2.distanceTransform(np.pad(inside, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        self.window = np.minimum(edge_distance / 12, 1)

    def __call__(self, time: float, pixels: np.ndarray | None) -> float:
        if pixels is None:
            raise UserError('stored results hold no pictures to find the travel from; give --speed or --travel')
        soil, elapsed, self.time = self._flat_soil(pixels), time - self.time, time
        self.key = self.key or (soil, 0.0)
        (shift, _), response = cv2.phaseCorrelate(soil, self.key[0])
        before = self.travel
        if response > self.LEAST_RESPONSE:
            self.travel, self.sure_at = self.key[1] + shift * self.cell, time
            self.speed += 0.5 * ((self.travel - before) / elapsed - self.speed) if elapsed > 0 else 0
        elif time - self.sure_at < self.BLIND_SECONDS:
            self.travel += self.speed * elapsed
        else:
            raise UserError(f'the ground could not be followed after {self.sure_at:.1f} s; give --speed or --travel')
        if response <= self.LEAST_RESPONSE or abs(self.travel - self.key[1]) > self.cell * self.CELLS / 16:
            self.key = soil, self.travel
        return self.travel

    def _flat_soil(self, pixels: np.ndarray) -> np.ndarray:
        """Fine texture only, and none from leaves, which are nearer than the ground and so seem to move faster."""
        while pixels.shape[1] > 4 * self.CELLS:
            pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
        places = (self.map * pixels.shape[1::-1] - 0.5).astype(np.float32)
        red, green, blue = cv2.split(cv2.remap(pixels, places, None, cv2.INTER_LINEAR).astype(np.float32))  # type: ignore[call-overload]
        leaves = cv2.dilate((green > 1.05 * np.maximum(red, blue) + 4).astype(np.float32), np.ones((5, 5)))
        grey, soil = red + green + blue, (1 - leaves) * (self.window > 0)
        # The local mean is of soil alone. Else the frame's edge, which never moves, would show through.
        mean = cv2.GaussianBlur(np.asarray(grey * soil, np.float32), (0, 0), 3) / (
            cv2.GaussianBlur(soil, (0, 0), 3) + 1e-6
        )
        return ((grey - mean) * soil).clip(-40, 40) * cv2.blur(soil, (5, 5)) * self.window
