"""The stand: rows, spacing and gaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maizedet.core.errors import counted

# Maize rows are at least 0.35 m apart, and a row's plants stay well within half of that.
ROW_REACH_M = 0.17
GAP_SPACINGS = 1.5


@dataclass(frozen=True, eq=False)
class Row:
    """``places`` is (N, 2) metres along and across, in the order of travel."""

    places: np.ndarray

    @property
    def spacings(self) -> np.ndarray:
        return np.diff(self.places[:, 0])

    @cached_property
    def spacing(self) -> float | None:
        """The median, which gaps do not move."""
        return float(np.median(self.spacings)) if len(self.spacings) else None

    @cached_property
    def gaps(self) -> list[tuple[float, float, int]]:
        """Where each gap starts and ends, and how many plants would fill it."""
        if not self.spacing:
            return []
        along, starts = self.places[:, 0].tolist(), np.flatnonzero(self.spacings > GAP_SPACINGS * self.spacing)
        return [(along[i], along[i + 1], round((along[i + 1] - along[i]) / self.spacing) - 1) for i in starts]

    def __str__(self) -> str:
        text = f'row at {np.median(self.places[:, 1]):+.2f} m: {len(self.places)} plants'
        if not self.spacing:
            return text
        text += f', {100 * self.spacing:.1f} cm apart (standard deviation {100 * self.spacings.std():.1f})'
        return f'{text}, {counted(len(self.gaps), "gap")} with room for {sum(gap[2] for gap in self.gaps)} more'


@dataclass(frozen=True)
class Stand:
    rows: list[Row]
    travel_m: float

    @classmethod
    def of(cls, places: list[tuple[float, float]], travel_m: float) -> 'Stand':
        """Each plant joins the nearest row, whose line follows its latest plants, as steering drifts."""
        rows: list[list[tuple[float, float]]] = []
        lines: list[float] = []
        for along, across in sorted(places):
            nearest = min(range(len(lines)), key=lambda index: abs(lines[index] - across), default=None)
            if nearest is None or abs(lines[nearest] - across) > ROW_REACH_M:
                rows.append([(along, across)])
                lines.append(across)
            else:
                rows[nearest].append((along, across))
                lines[nearest] += 0.2 * (across - lines[nearest])
        return cls(sorted((Row(np.array(row)) for row in rows), key=lambda row: row.places[:, 1].mean()), travel_m)

    @property
    def count(self) -> int:
        return sum(len(row.places) for row in self.rows)

    def __str__(self) -> str:
        return '\n'.join([f'{self.count} plants in {self.travel_m:.2f} m of travel', *map(str, self.rows)])
