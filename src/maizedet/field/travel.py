"""What the machine says of its own travel: a steady speed, or a log."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from maizedet.core.errors import UserError
from maizedet.core.parsing import LabelError, naming

from .tables import read_columns

# From a frame's seconds since the first to metres from any fixed place, or to None where that is not known.
Travel = Callable[[float], float | None]

MAX_SPEED = 15.0
LOG_SLACK_SECONDS = 0.5
LOG_COLUMNS = {
    'time_s': {'times': 1, 'time': 1, 't': 1, 'seconds': 1, 'timems': 0.001},
    'distance_m': {'distancem': 1, 'distance': 1, 'metres': 1, 'meters': 1, 'distancecm': 0.01, 'distancemm': 0.001},
}


def steady(speed: float) -> Travel:
    if not 0 < abs(speed) <= MAX_SPEED:
        raise UserError(
            f'the speed is {speed:g}; it must be above 0 and at most {MAX_SPEED:g}, in metres a second, or minus that '
            'in reverse'
        )
    return lambda time: speed * time


def on_the_line(times: np.ndarray, distances: np.ndarray, time: float) -> float:
    """Joins two or more readings by straight lines, and carries the first and the last line on."""
    end = min(max(int(times.searchsorted(time)), 1), len(times) - 1)
    speed = (distances[end] - distances[end - 1]) / (times[end] - times[end - 1])
    return float(distances[end] + speed * (time - times[end]))


class LoggedTravel:
    """A CSV file of seconds since the first frame, and metres."""

    def __init__(self, path: Path) -> None:
        with naming(path):
            lines, values = read_columns(path, LOG_COLUMNS)
            changes = np.diff(values, axis=0)
            if (falls := (changes[:, 0] <= 0) & changes.any(axis=1)).any():
                raise LabelError('the times must rise', f'line {lines[falls.argmax() + 1]}')
            self.times, self.distances = np.unique(values, axis=0).T.copy()  # a row may be repeated
            if len(self.times) < 2:
                raise LabelError('it needs at least two rows of time_s,distance_m')

    def __call__(self, time: float) -> float | None:
        is_covered = self.times[0] - LOG_SLACK_SECONDS <= time <= self.times[-1] + LOG_SLACK_SECONDS
        return on_the_line(self.times, self.distances, time) if is_covered else None
