"""The stand: rows, spacing and gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maizedet.core.errors import counted

from .events import Plant, UnknownStretch
from .rows import row_members

GAP_SPACINGS = 1.5


@dataclass(frozen=True, eq=False)
class Row:
    """``places`` is (N, 2) metres along and across, in the order of travel.

    ``joined`` is (N - 1,) whether the ground from each plant to the next is known. Only that makes a spacing or a gap.
    """

    places: np.ndarray
    joined: np.ndarray

    @property
    def spacings(self) -> np.ndarray:
        return np.diff(self.places[:, 0])[self.joined]

    @cached_property
    def spacing(self) -> float | None:
        """The median, which gaps do not move."""
        return float(np.median(self.spacings)) if len(self.spacings) else None

    @cached_property
    def gaps(self) -> list[tuple[float, float, int]]:
        """Where each gap starts and ends, and how many plants would fill it."""
        if not self.spacing:
            return []
        along = self.places[:, 0].tolist()
        starts = np.flatnonzero(self.joined & (np.diff(along) > GAP_SPACINGS * self.spacing))
        return [(along[i], along[i + 1], round((along[i + 1] - along[i]) / self.spacing) - 1) for i in starts]

    def __str__(self) -> str:
        text = f'row at {np.median(self.places[:, 1]):+.2f} m: {counted(len(self.places), "plant")}'
        if not self.spacing:
            return text
        text += f', {100 * self.spacing:.1f} cm apart (standard deviation {100 * self.spacings.std():.1f})'
        return f'{text}, {counted(len(self.gaps), "gap")} with room for {sum(gap[2] for gap in self.gaps)} more'


@dataclass(frozen=True)
class Stand:
    """Plants without metres are in ``count``, and in no row. ``travel_m`` is None if there are no metres at all."""

    count: int
    rows: list[Row]
    travel_m: float | None
    unknown: Sequence[UnknownStretch] = ()

    @classmethod
    def of(
        cls, runs: Sequence[Sequence[Plant]], travel_m: float | None, unknown: Sequence[UnknownStretch] = ()
    ) -> 'Stand':
        """Lays the runs end to end. ``travel_m`` is the last one's; an earlier one ends at its farthest plant."""
        places, start = [], 0.0
        for run, plants in enumerate(runs):
            placed = [plant for plant in plants if plant.along_m is not None and plant.across_m is not None]
            places += [(start + (plant.along_m or 0), plant.across_m or 0, run, plant.segment) for plant in placed]
            if run < len(runs) - 1:
                start += max((plant.along_m or 0 for plant in placed), key=abs, default=0)
        total = None if travel_m is None and not places else start + (travel_m or 0)
        return cls(sum(map(len, runs)), _rows(places), total, unknown)

    def __str__(self) -> str:
        plants = counted(self.count, 'plant')
        if self.travel_m is None:
            headline = f'{plants}; distances need a camera file'
        else:
            headline = f'{plants} in {abs(self.travel_m):.2f} m of travel' + ' in reverse' * (self.travel_m < -0.005)
        if self.unknown:
            headline += f', leaving out {len(self.unknown)} unknown stretch' + 'es' * (len(self.unknown) > 1)
        return '\n'.join([headline, *map(str, self.rows)])


def _rows(places: list[tuple[float, float, int, int]]) -> list[Row]:
    """From each plant's metres along and across, its run and its segment."""
    if not places:
        return []
    table = np.array(sorted(places))
    rows = [
        Row(table[members, :2], ~np.diff(table[members, 2:], axis=0).any(axis=1))
        for members in row_members(table[:, :2])
    ]
    return sorted(rows, key=lambda row: row.places[:, 1].mean())
