"""How far the machine has gone, by the frames and by its own log, which check each other."""

from enum import Enum, auto
from math import exp, isfinite
from typing import NamedTuple

import numpy as np

from maizedet.core.progress import log

from .camera import View
from .ground_motion import Measured, machine_shift, rigid_motion
from .travel import MAX_SPEED, Travel

# Two witnesses disagree once they differ by this share of the last view's length of travel.
MOST_DIFFERENCE = 0.16
# No machine changes its speed faster, in m/s each second. The allowance is for a coarse encoder.
MOST_ACCELERATION, JUMP_ALLOWANCE_M = 10.0, 0.06

NO_OVERLAP = 'the ground could not be followed from frame to frame'
NOT_SEEN = 'ground passed that no frame shows'
SIDEWAYS = "the ground moves sideways: the machine turns sharply, or the camera file's yaw_deg is wrong"
NO_LOG, LOG_JUMPS = 'the given travel does not cover it', 'the given travel jumps'
# A jump so small that the plants can bear it out.
LOG_LURCHES = 'the given travel changes its speed all at once'


class Basis(Enum):
    """What a step goes by."""

    FRAMES_AND_LOG = auto()
    FRAMES = auto()
    LOG = auto()
    LOG_AS_FRAMES_FAIL = auto()


class Step(NamedTuple):
    """The ground's motion since the last frame, and why it cannot be relied on, if it cannot."""

    motion: np.ndarray
    basis: Basis
    fault: str | None = None


class Agreement:
    """Compares a claimed travel with a measured one over about the last ``length`` metres."""

    def __init__(self, length: float, first_tolerance: float = 1) -> None:
        self.length, self.tolerance = length, first_tolerance * MOST_DIFFERENCE * length
        self.lead = self.measured = 0.0
        self.holds = True

    def add(self, claimed: float, measured: float) -> float:
        """Gives the metres of the claim's lead that have now faded from the comparison."""
        kept = exp(-max(abs(claimed), abs(measured)) / self.length)
        self.tolerance += (1 - kept) * (MOST_DIFFERENCE * self.length - self.tolerance)
        faded = self.lead * (1 - kept)
        self.lead, self.measured = self.lead * kept + claimed - measured, self.measured * kept + measured
        if abs(self.lead) > self.tolerance:
            # The limit keeps a long fault from being held against the claim for long after it ends.
            self.holds, self.lead = False, float(np.clip(self.lead, -2 * self.tolerance, 2 * self.tolerance))
        elif not self.holds and abs(self.lead) < 0.6 * self.tolerance:
            self.holds, self.lead, faded = True, 0.0, 0.0
        return faded


class Odometer:
    """Goes by the frames where they can be followed, and otherwise by a log that nothing contradicts.

    While the two agree, ``travel`` is drawn towards the log, whose scale does not depend on the camera's height.
    """

    def __init__(self, view: View, travel_log: Travel | None) -> None:
        self.travel, self.speed, self.length = 0.0, 0.0, view.length
        self.travel_log, self._has_warned = travel_log, False
        self._agreement, self._recent_shift = Agreement(view.length), np.zeros(2)
        self._time: float | None = None
        self._logged: float | None = None
        self._has_moved = False

    @property
    def is_disputed(self) -> bool:
        """Whether a log is given that is silent, or that the frames contradict."""
        return self.travel_log is not None and (self._logged is None or not self._agreement.holds)

    def start(self, time: float) -> None:
        self._time, self._logged = time, self._read_log(time)

    def logged_step(self, time: float) -> float | None:
        logged = self._read_log(time)
        return None if logged is None or self._logged is None else logged - self._logged

    def _read_log(self, time: float) -> float | None:
        logged = self.travel_log(time) if self.travel_log else None
        return logged if logged is not None and isfinite(logged) else None

    def advance(self, time: float, measured: Measured | None, has_frames: bool) -> Step | None:
        """The step since the last one, or None to wait for a frame that can be followed."""
        now, elapsed = self._read_log(time), max(time - (self._time or 0), 1e-6)
        logged = None if now is None or self._logged is None else now - self._logged
        log_fault = NO_LOG if logged is None else LOG_JUMPS if self._is_jump(logged, elapsed) else None
        basis = Basis.LOG_AS_FRAMES_FAIL if has_frames else Basis.LOG
        if measured:
            step = self._by_the_frames(measured, logged, time)
        elif has_frames and (log_fault or not self._agreement.holds):
            return None
        elif logged is not None and log_fault and abs(logged) < self.length / 2:
            step = Step(rigid_motion(logged), basis, LOG_LURCHES)
        elif logged is None or log_fault:
            step = Step(rigid_motion(self.speed * elapsed * (logged is not None)), basis, log_fault)
        else:
            step = Step(rigid_motion(logged), basis, NOT_SEEN if abs(logged) > self.length else None)
        along = float(machine_shift(step.motion)[0])
        if step.fault != NO_OVERLAP:
            is_plausible = not measured and logged is not None and abs(logged) < MAX_SPEED * elapsed
            self.speed = (logged or 0) / elapsed if is_plausible else along / elapsed
        self.travel += along
        self._time, self._logged, self._has_moved = time, now, True
        return step

    def _is_jump(self, logged: float, elapsed: float) -> bool:
        surprise = abs(logged - self.speed * elapsed) if self._has_moved else 0
        return (
            abs(logged) > JUMP_ALLOWANCE_M + MAX_SPEED * elapsed
            or surprise > JUMP_ALLOWANCE_M + MOST_ACCELERATION * elapsed**2
        )

    def _by_the_frames(self, measured: Measured, logged: float | None, time: float) -> Step:
        if not measured.linked:
            return Step(measured.motion, Basis.FRAMES, NO_OVERLAP)
        shift, motion = machine_shift(measured.motion), measured.motion
        if logged is not None:
            lead = self._agreement.add(logged, shift[0])
            motion = rigid_motion(lead * self._agreement.holds) @ motion
        basis = Basis.FRAMES if logged is None or not self._agreement.holds else Basis.FRAMES_AND_LOG
        if self.travel_log and basis is Basis.FRAMES:
            if not self._has_warned:
                how = 'is silent' if logged is None else 'disagrees with the frames'
                log.warning(
                    f'at {time:.1f} s the given travel {how}, so the frames alone are followed while it does. Check '
                    "its wheel and unit, the frame rate, and the camera file's height_m"
                )
            self._has_warned = True
        self._recent_shift = self._recent_shift * exp(-np.hypot(*shift) / self.length) + shift
        along, across = abs(self._recent_shift)
        return Step(motion, basis, SIDEWAYS if across > max(along, self.length / 3) else None)
