"""When each valve is open. Times are seconds from the first frame, and nothing here reads a clock or drives a valve."""

from collections import Counter, deque
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from maizedet.core.errors import counted

from .events import Plant
from .machine import Machine
from .registration import transformed

# The speed and its change are fitted to the frames of this time, and to at least so many.
FITTED_SECONDS, LEAST_FRAMES = 0.3, 4
# So much of that change is expected to go on. Trusting all of it overshoots when it ends, and doubles the noise.
LASTING_ACCELERATION = 0.5
# A valve that cannot open within this distance of its place stays shut.
LATE_M = 0.03
# Backing by more than this ends the doses, as plants may then be reported a second time.
REVERSING_M = 0.1
SKIPPED = {
    'late': 'too late',
    'no_nozzle': 'under no nozzle',
    'stopped': 'while too slow',
    'doubted': 'as the travel was doubted',
    'unsafe': 'on ground that may have been dosed',
    'ended': 'as the run ended',
}


@dataclass(eq=False)
class Dose:
    """``place`` is ahead and to the right of the camera at the latest frame. ``nozzle`` counts from 0."""

    plant: int
    place: np.ndarray
    nozzle: int | None = None
    open_s: float | None = None


def describe_dose(record: dict[str, Any]) -> str:
    if record['status'] in SKIPPED:
        return f'plant {record["plant"]}: skipped {SKIPPED[record["status"]]}'
    text = 'plant {plant}: nozzle {nozzle} open from {open_s:.3f} to {shut_s:.3f} s'.format(**record)
    return text + ', cut short' * (record['status'] == 'cut_short')


class Dosing:
    """Plans doses from the frames' steps. ``reach`` is the farthest ground ahead on which a plant can be seen.

    ``finished`` gathers a record of each plant, dosed or not, for the caller to take away.
    """

    def __init__(self, machine: Machine, reach: float) -> None:
        self.machine, self.reach = machine, reach
        self.doses: list[Dose] = []
        self.finished: deque[dict[str, Any]] = deque()
        self.counts: Counter[str] = Counter()
        self._frames: deque[tuple[float, float]] = deque()
        self._speed = self._acceleration = 0.0
        self._farthest = self._unsafe_until = -inf
        self._now, self._is_trusted = 0.0, False

    def step(self, time: float, travel: float, motion: np.ndarray, trusted: bool) -> None:
        """Takes a frame's time, the camera's place along the travel, and the ground's motion since the last frame."""
        self._farthest = max(self._farthest, travel)
        trusted = trusted and travel > self._farthest - REVERSING_M
        if not (trusted and self._is_trusted):  # which also holds for the first frame of a run
            self._unsafe_until = self._farthest + self.reach
            self._frames.clear()
            self.cancel('doubted')
        self._is_trusted = trusted
        for dose in self.doses:
            dose.place = transformed(dose.place[None], motion)[0]
        self._frames.append((time - self.machine.camera_delay_s, travel))
        while len(self._frames) > LEAST_FRAMES and self._frames[0][0] < self._frames[-1][0] - FITTED_SECONDS:
            self._frames.popleft()
        self._speed = self._acceleration = 0.0
        if len(self._frames) >= LEAST_FRAMES:
            times, travels = (np.array(self._frames) - self._frames[-1]).T
            curvature, self._speed, _ = np.linalg.lstsq(np.vander(times, 3), travels, rcond=None)[0].tolist()
            self._acceleration = 2 * curvature
            if times[-2] < 0 and travels[-2] / times[-2] < self.machine.min_speed_m_per_s:
                self._speed = self._acceleration = 0.0  # a fit would lag behind a sudden stop

    def add(self, plant: Plant) -> None:
        along, travel = plant.along_m or 0, self._frames[-1][1]
        dose = Dose(plant.plant, np.array([along - travel, plant.across_m]))
        self.doses.append(dose)
        if not self._is_trusted:
            self._finish(dose, 'doubted')
        elif along - self.machine.dose_length_m / 2 < self._unsafe_until:
            self._finish(dose, 'unsafe')

    def valves_at(self, now: float) -> list[bool]:
        """Which valves must be open now, for their spray to land after the valve's delay."""
        machine, self._now = self.machine, now
        states = [False] * len(machine.nozzles)
        if not self.doses:
            return states
        age = now - self._frames[-1][0]
        ahead = age + machine.valve_delay_s
        speed = self._speed + LASTING_ACCELERATION * self._acceleration * ahead
        advance = (self._speed + speed) / 2 * ahead
        is_fresh = age - machine.camera_delay_s < machine.frame_timeout_s
        is_moving = min(speed, self._speed) >= machine.min_speed_m_per_s
        # A dose that the machine would stop in is not begun.
        can_finish = (
            is_moving and speed**2 + 2 * self._acceleration * machine.dose_length_m >= machine.min_speed_m_per_s**2
        )
        for dose in list(self.doses):
            if is_fresh and dose.open_s is None:
                self._open_if_due(dose, advance if can_finish else 0, can_finish)
            if dose.open_s is None or dose.nozzle is None:
                continue
            if not (is_fresh and is_moving):
                self._finish(dose, 'cut_short')
            elif machine.nozzles[dose.nozzle].along_m + advance >= dose.place[0] + machine.dose_length_m / 2:
                self._finish(dose, 'dosed')
            else:
                states[dose.nozzle] = True
        return states

    def _open_if_due(self, dose: Dose, advance: float, can_finish: bool) -> None:
        (ahead, right), nozzles, half_length = dose.place.tolist(), self.machine.nozzles, self.machine.dose_length_m / 2
        index = min(
            range(len(nozzles)), key=lambda index: abs(nozzles[index].across_m - right) - nozzles[index].width_m / 2
        )
        overshoot = nozzles[index].along_m + advance - (ahead - half_length)
        if overshoot < 0:
            return
        if abs(nozzles[index].across_m - right) > nozzles[index].width_m / 2:
            self._finish(dose, 'no_nozzle')
        elif overshoot > min(LATE_M, half_length):
            self._finish(dose, 'late' if can_finish else 'stopped')
        elif can_finish:
            dose.nozzle, dose.open_s = index, self._now

    def cancel(self, reason: str) -> None:
        for dose in list(self.doses):
            self._finish(dose, reason if dose.open_s is None else 'cut_short')

    def _finish(self, dose: Dose, status: str) -> None:
        self.doses.remove(dose)
        self.counts[status] += 1
        record: dict[str, Any] = {'plant': dose.plant, 'status': status}
        if dose.nozzle is not None and dose.open_s is not None:
            record.update(nozzle=dose.nozzle + 1, open_s=round(dose.open_s, 4), shut_s=round(self._now, 4))
        self.finished.append(record)

    def __str__(self) -> str:
        parts = [counted(self.counts['dosed'], 'dose')]
        parts += [f'{self.counts["cut_short"]} cut short'] * bool(self.counts['cut_short'])
        parts += [f'{self.counts[status]} skipped {why}' for status, why in SKIPPED.items() if self.counts[status]]
        return ', '.join(parts)
