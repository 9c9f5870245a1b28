"""What ``test`` and ``score`` add to an evaluation: intervals, and figures by object size and by group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from maizedet.labels import Photo
from maizedet.labels.grouping import gathered

from .bootstrap import CONFIDENCE
from .evaluation import Evaluation, Figures, evaluate
from .intervals import Intervals, intervals
from .matching import PhotoMatch
from .sizes import by_size
from .units import Units


@dataclass(frozen=True)
class Breakdown:
    """The ``intervals`` come from resampling the ``units``. Each of the ``groups`` is at the common threshold."""

    intervals: Intervals
    units: Units
    sizes: dict[str, Figures]
    groups: dict[str, dict[str, Any]]

    @classmethod
    def of(
        cls, evaluation: Evaluation, matches: list[PhotoMatch], photos: list[Photo], groups: Sequence[str] = ()
    ) -> 'Breakdown':
        """``groups`` has a name for each photo, or none at all."""
        units, rows = Units.of(photos, groups), {}
        for name, indices in sorted(gathered(groups, range(len(groups))).items()):
            own = evaluate([matches[index] for index in indices], [], evaluation.oriented, evaluation.score_thr)
            rows[name] = {'photos': own.photos, **own.overall, 'false_alarm_rate': own.false_alarm_rate}
        return cls(intervals(matches, units, evaluation.score_thr), units, by_size(matches), rows)

    def to_dict(self) -> dict[str, Any]:
        method = {'confidence': CONFIDENCE, 'resampled': self.units.kind, 'units': len(self.units)}
        return {'intervals': self.intervals, 'interval_method': method, 'sizes': self.sizes, 'groups': self.groups}
