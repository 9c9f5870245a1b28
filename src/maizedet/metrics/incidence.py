"""The share of a plot's photos that show a class, as counted and as corrected for the model's errors."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from maizedet.core.positions import Position

from .intervals import wilson
from .photo_rates import PhotoRates

Z_SQUARED, STEPS = 1.959964**2, 2000

# Only a judged photo counts towards an incidence.
Status = Literal['judged', 'unfamiliar', 'unreadable', 'unplaced']


class Estimate(NamedTuple):
    """A share from 0 to 1, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class SurveyedPhoto:
    """``reason`` says why it is not judged, and ``objects`` counts its detections by class."""

    image: str
    plot: str | None
    position: Position | None
    status: Status
    reason: str = ''
    objects: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class PlotCount:
    """One class in one plot. ``affected`` of its judged ``photos`` show the class, as so many ``objects`` in all.

    A plot's ``unfamiliar`` and ``unreadable`` photos are in no other figure.
    """

    plot: str
    name: str
    photos: int
    affected: int
    objects: int
    incidence: Estimate | None
    corrected: Estimate | None
    unfamiliar: int
    unreadable: int


def count_plot(plot: str, photos: Sequence[SurveyedPhoto], name: str, rates: PhotoRates) -> PlotCount:
    statuses = Counter(photo.status for photo in photos)
    objects = [photo.objects[name] for photo in photos if photo.status == 'judged']
    affected = sum(map(bool, objects))
    incidence = proportion(affected, len(objects))
    true_share = corrected(incidence, rates.get(name, {})) if incidence else None
    if true_share and not includes_backgrounds(rates):
        true_share = true_share._replace(low=0.0)  # for all that is known, each flagged photo is a false alarm
    apart = statuses['unfamiliar'], statuses['unreadable']
    return PlotCount(plot, name, len(objects), affected, sum(objects), incidence, true_share, *apart)


def includes_backgrounds(rates: PhotoRates) -> bool:
    """Whether the counts show that some validation photos had no class at all, as a healthy plant has."""
    holding = sum(row.get('photos_with') or 0 for row in rates.values())
    return any((row.get('photos_with') or 0) + (row.get('photos_without') or 0) > holding for row in rates.values())


def proportion(part: float, whole: float) -> Estimate | None:
    return Estimate(part / whole, *wilson(part / whole, Z_SQUARED / whole)) if 0 <= part <= whole > 0 else None


def error_rates(rates: Mapping[str, float | None]) -> tuple[Estimate, Estimate] | None:
    """The shares of validation photos with and without the class that are flagged, where the first is the greater."""
    found, false = (
        proportion(rates.get(part) or 0, rates.get(whole) or 0)
        for part, whole in (('found', 'photos_with'), ('falsely_flagged', 'photos_without'))
    )
    return (found, false) if found and false and found.value > false.value else None


def corrected(apparent: Estimate, rates: Mapping[str, float | None]) -> Estimate | None:
    """The true share ``p`` at which ``p * found + (1 - p) * false`` of the photos would be flagged.

    Its interval has every ``p`` at which that differs from the apparent share by no more than the three intervals
    allow, their half widths being added in squares. So few validation photos give a wide one, up to all of 0 to 1.
    """
    if not (known := error_rates(rates)):
        return None
    found, false = known
    # A share that no true one explains is moved to the nearest that does, or its interval would shrink to nothing.
    flagged = min(max(apparent.value, false.value), found.value)
    shares = np.linspace(0, 1, STEPS + 1)
    gap = flagged - shares * found.value - (1 - shares) * false.value
    (apparent_down, apparent_up), (found_down, found_up), (false_down, false_up) = (
        (one.value - one.low, one.high - one.value) for one in (apparent, found, false)
    )
    below = np.sqrt(apparent_down**2 + (shares * found_up) ** 2 + ((1 - shares) * false_up) ** 2)
    above = np.sqrt(apparent_up**2 + (shares * found_down) ** 2 + ((1 - shares) * false_down) ** 2)
    value = (flagged - false.value) / (found.value - false.value)
    fitting = [value, *shares[(gap - below <= 0) & (gap + above >= 0)].tolist()]
    return Estimate(value, min(fitting), max(fitting))
