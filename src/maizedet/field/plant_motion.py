"""Checks the travel against the plants, whose detections vote for the speed that carries them onto later ones."""

from math import exp

import numpy as np

from .ground_motion import machine_shift
from .odometer import Agreement, Basis
from .registration import transformed
from .sightings import errors

SPEEDS, STANDING_SPEED = np.linspace(-6, 6, 241), 0.15
# Frames are compared so far apart, and votes fade in that time.
BASELINE_M, BASELINE_SECONDS, LONGEST_SECONDS, MEMORY_SECONDS = 0.08, 0.12, 0.6, 0.5
# A few plants measure less well than the whole ground, so they are heard over more of it.
COMPARED_VIEWS = 2.5
# Only so many of a frame's sightings vote, and none that is placed more vaguely.
MOST_VOTERS, VAGUEST_M = 30, 0.04
LEAST_ERROR_M, LEAST_VOTES = 0.01, 3.0
# Evenly spaced plants also vote for speeds that skip one, so the claim needs only a share of the winner's votes.
OUTVOTED_SHARE, CLEARED_SHARE = 0.3, 0.6
# A wrong scale is there from the start, so at first only this share of the usual difference is allowed.
FIRST_TOLERANCE = 0.4


class PlantMotion:
    """``length`` is the metres of row in view."""

    def __init__(self, length: float) -> None:
        self._length, self._agreement, self._is_outvoted = (
            length,
            Agreement(COMPARED_VIEWS * length, FIRST_TOLERANCE),
            False,
        )
        self._votes, self._claim_votes = np.zeros(len(SPEEDS)), 0.0
        self._earlier: np.ndarray | None = None
        self._time = self._claimed = self._unseen_m = 0.0

    def objection(self, time: float, motion: np.ndarray, seen: np.ndarray, basis: Basis) -> str | None:
        """Takes the claimed motion since the last frame, and says what the sightings so far have against the travel."""
        along = machine_shift(motion)[0]
        self._claimed += along
        if self._earlier is not None:
            self._earlier['place'] = transformed(self._earlier['place'], motion)
        self._see(time, seen)
        self._unseen_m = self._unseen_m + abs(along) if basis is Basis.LOG_AS_FRAMES_FAIL and not len(seen) else 0
        if self._unseen_m > self._length:
            return 'the frames show neither ground nor plants'
        speed = SPEEDS[self._votes.argmax()]
        # Against the frames, "plants" that stand still are parts of the machine, and tall ones seem to move faster.
        if basis is Basis.FRAMES_AND_LOG or (basis is Basis.FRAMES and abs(speed) < STANDING_SPEED):
            return None
        if self._is_outvoted:
            self._agreement = Agreement(COMPARED_VIEWS * self._length)  # it starts afresh once the fault has ended
            return f'the plants move at about {speed:.1f} m/s, which is far from what the travel says'
        if basis is not Basis.FRAMES and not self._agreement.holds:
            share = self._agreement.lead / (self._agreement.measured or 1)
            return f"the travel differs by {share:+.0%} from the plants' own motion"
        return None

    def _see(self, time: float, seen: np.ndarray) -> None:
        elapsed = time - self._time
        if self._earlier is not None and elapsed < BASELINE_SECONDS and abs(self._claimed) < BASELINE_M:
            return
        seen = seen[(errors(seen['covariance']) < VAGUEST_M) & ~seen['cut']][:MOST_VOTERS]
        if self._earlier is not None and elapsed < LONGEST_SECONDS:
            self._compare(self._earlier, seen, elapsed)
        self._earlier, self._time, self._claimed = seen, time, 0.0

    def _compare(self, earlier: np.ndarray, seen: np.ndarray, elapsed: float) -> None:
        surplus, sideways = (earlier['place'][:, None] - seen['place']).transpose(2, 0, 1)
        spread = errors(earlier['covariance'][:, None] + seen['covariance']) + LEAST_ERROR_M
        beside = np.exp(-((sideways / spread) ** 2) / 2)

        def votes(extra: np.ndarray) -> np.ndarray:
            closeness = beside * np.exp(-(((surplus - extra[:, None, None]) / spread) ** 2) / 2)
            return closeness.max(axis=1, initial=0).sum(axis=1)

        kept = exp(-elapsed / MEMORY_SECONDS)
        self._votes = kept * self._votes + votes(SPEEDS * elapsed - self._claimed)
        self._claim_votes = kept * self._claim_votes + votes(np.zeros(1))[0]
        if (best := self._votes.max()) > LEAST_VOTES:
            self._is_outvoted = bool(
                self._claim_votes < (CLEARED_SHARE if self._is_outvoted else OUTVOTED_SHARE) * best
            )
        near = (abs(surplus) < 2 * spread + 0.2 * abs(self._claimed)) & (beside > 0.2)
        if near.any():
            weights = (beside / spread**2 * np.exp(-((surplus / (2 * spread)) ** 2) / 2))[near]
            self._agreement.add(self._claimed, self._claimed + float(np.average(surplus[near], weights=weights)))
