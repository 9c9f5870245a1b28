"""Telling the user when many photos are unlike those that the model was trained on."""

from collections import deque
from math import sqrt

from maizedet.core.errors import counted
from maizedet.core.progress import log
from maizedet.core.results import Result

# A model flags up to a tenth of photos that are like its own. Twice that is many, unless chance explains it.
USUAL_SHARE, MANY_SHARE = 0.1, 0.2
RECENT_FRAMES = 30


class UnfamiliarCount:
    """Counts the results that carry a flag. ``unit`` is what a message calls one of them.

    A ``live`` source may never end, so it gets one warning as soon as most of its recent frames are unfamiliar.
    """

    def __init__(self, unit: str = 'photo', live: bool = False) -> None:
        self.unit, self.live = unit, live
        self.judged = self.unfamiliar = 0
        self._recent: deque[bool] = deque(maxlen=RECENT_FRAMES)

    def add(self, result: Result) -> None:
        if result.unfamiliar is None:
            return
        self.judged += 1
        self.unfamiliar += result.unfamiliar
        self._recent.append(result.unfamiliar)
        if self.live and 2 * sum(self._recent) > RECENT_FRAMES:
            self.live = False
            _warn(f'{sum(self._recent)} of the last {counted(len(self._recent), self.unit)}')

    def warn_if_many(self) -> None:
        by_chance = USUAL_SHARE * self.judged + 2 * sqrt(USUAL_SHARE * (1 - USUAL_SHARE) * self.judged)
        if self.unfamiliar > max(MANY_SHARE * self.judged, by_chance):
            _warn(f'{self.unfamiliar} of {counted(self.judged, self.unit)}')


def _warn(how_many: str) -> None:
    log.warning(
        f'unfamiliar to the model: {how_many}. They are unlike its training photos, so it may miss objects or invent '
        'them. Label some, check them with `maizedet test`, and add them to the training data'
    )
