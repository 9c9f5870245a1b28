"""How far one model's figures might move on other photos of the same kind."""

from collections.abc import Sequence

import numpy as np

from .bootstrap import standard_errors_needed, student_t, weighted_precisions, weighted_rates
from .evaluation import RATES
from .matching import PhotoMatch
from .units import Units

# Only a standard deviation is taken from them, which needs fewer than a percentile does.
RESAMPLES = 300

Intervals = dict[str, list[float]]


def intervals(matches: Sequence[PhotoMatch], units: Units, score_thr: float) -> Intervals:
    """The low and high ends of a 95% interval for each overall figure that these photos have."""
    counts, found = units.draws(RESAMPLES), {}
    objects = np.array([len(match.truth_names) for match in matches])
    if objects.any():
        scorable = counts[counts @ objects > 0]
        precisions = weighted_precisions(matches, scorable)
        resampled = dict(zip(RATES, weighted_rates(matches, scorable, score_thr), strict=True))
        resampled.update({'mAP50': precisions[:, 0], 'mAP50-95': precisions.mean(axis=1)})
        found = {key: _interval(values, units.effective(objects)) for key, values in resampled.items()}
    backgrounds = np.array([match.is_background for match in matches])
    if backgrounds.any():
        flagged = backgrounds & [bool(match.reported(score_thr)) for match in matches]
        scorable = counts[counts @ backgrounds > 0]
        rates = (scorable @ flagged) / (scorable @ backgrounds)
        found['false_alarm_rate'] = _interval(rates, units.effective(backgrounds))
    return found


def _interval(values: np.ndarray, units: float) -> list[float]:
    """Wilson's interval round the first value, for as many coin tosses as would vary as much as the others do.

    Unlike percentiles, it does not shrink to a point where all of a few photos happen to be right: each unit then
    counts as one toss.
    """
    if units <= 1:
        return [0.0, 1.0]
    value, deviation = float(values[0]), float(values[1:].std())
    variance = value * (1 - value)
    if min(deviation, variance) > 1e-9:
        ratio = (standard_errors_needed(units) * deviation) ** 2 / variance
    else:
        ratio = student_t(max(units - 1, 1)) ** 2 / units
    return wilson(value, ratio)


def wilson(value: float, ratio: float) -> list[float]:
    """The ends of a share's interval. ``ratio`` is the square of the critical value over the number of tosses."""
    centre, half = (value + ratio / 2) / (1 + ratio), (ratio * value * (1 - value) + ratio**2 / 4) ** 0.5 / (1 + ratio)
    return [max(0.0, min(value, centre - half)), min(1.0, max(value, centre + half))]
