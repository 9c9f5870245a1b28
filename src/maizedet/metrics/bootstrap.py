"""Figures on resampled photos, and how much of a difference between two models is luck."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .evaluation import RECALLS, mean_rates
from .matching import IOU_THRESHOLDS, PhotoMatch

RESAMPLES, CONFIDENCE = 1000, 0.95
# Student's two-sided 95% points by degrees of freedom. Between them it is close to linear in their reciprocal.
T_POINTS = {np.inf: 1.960, 30: 2.042, 10: 2.228, 5: 2.571, 4: 2.776, 3: 3.182, 2: 4.303, 1.5: 6.017, 1: 12.706}


class Difference(NamedTuple):
    """In mAP50-95, from 0 to 1. ``seeds`` counts each model's trainings."""

    mean: float
    low: float
    high: float
    seeds: int

    @property
    def verdict(self) -> str:
        if self.low <= 0 <= self.high:
            return 'within noise'
        return 'one seed, so not known' if self.seeds < 2 else 'better' if self.mean > 0 else 'worse'


def standard_errors_needed(units: float) -> float:
    """The half width of a 95% interval on so many units, in standard deviations of their bootstrap.

    That is 1.96 for many. With few, the bootstrap understates the spread, and also measures it only roughly.
    """
    units = max(units, 2)
    return student_t(units - 1) * (units / (units - 1)) ** 0.5


def student_t(freedom: float) -> float:
    return float(np.interp(1 / freedom, [1 / key for key in T_POINTS], list(T_POINTS.values())))


def _joined(matches: Sequence[PhotoMatch], key: str) -> np.ndarray:
    return np.concatenate([getattr(match, key) for match in matches])


def _photo_of_each(matches: Sequence[PhotoMatch], key: str) -> np.ndarray:
    return np.repeat(np.arange(len(matches)), [len(getattr(match, key)) for match in matches])


def weighted_map(matches: Sequence[PhotoMatch], counts: np.ndarray) -> np.ndarray:
    """The evaluator's mAP50-95 for each row of ``counts``. It is NaN for a row without objects."""
    return weighted_precisions(matches, counts).mean(axis=1)


def weighted_precisions(matches: Sequence[PhotoMatch], counts: np.ndarray) -> np.ndarray:
    """The evaluator's mAP for each row of ``counts`` and each IoU threshold, without matching or sorting again."""
    names, scores, hits, ignored, truth = (
        _joined(matches, key) for key in ('names', 'scores', 'hits', 'ignored', 'truth_names')
    )
    photo, truth_photo = _photo_of_each(matches, 'names'), _photo_of_each(matches, 'truth_names')
    totals, classes = np.zeros((len(counts), len(IOU_THRESHOLDS))), np.zeros((len(counts), 1))
    for name in sorted(set(truth)):
        own = np.flatnonzero(names == name)
        own = own[np.argsort(-scores[own], kind='stable')]
        own_photo = photo[own]
        places = [np.flatnonzero(column) for column in hits[own].T]
        skipped = [np.flatnonzero(column) for column in (ignored[own] & ~hits[own]).T]
        all_objects = counts @ np.bincount(truth_photo[truth == name], minlength=len(matches))
        for draw in np.flatnonzero(all_objects):
            counted, objects = counts[draw, own_photo], all_objects[draw]
            seen = counted.cumsum()
            totals[draw] += [_precision(counted, seen, *pair, objects) for pair in zip(places, skipped, strict=True)]
            classes[draw] += 1
    return totals / np.where(classes, classes, np.nan)


def _precision(counted: np.ndarray, seen: np.ndarray, hits: np.ndarray, skipped: np.ndarray, objects: int) -> float:
    found, tried = counted[hits].cumsum(), seen[hits]
    if len(skipped):
        tried = tried - np.append(0, counted[skipped].cumsum())[np.searchsorted(skipped, hits)]
    best = np.maximum.accumulate((found / np.maximum(tried, 1))[::-1])[::-1]
    reached = np.searchsorted(found / objects, RECALLS)
    return best[reached[reached < len(best)]].sum() / len(RECALLS)


def weighted_rates(matches: Sequence[PhotoMatch], counts: np.ndarray, score_thr: float) -> np.ndarray:
    """The evaluator's P, R and F1, with a column for each row of ``counts``."""
    names, truth = _joined(matches, 'names'), _joined(matches, 'truth_names')
    photo, truth_photo = _photo_of_each(matches, 'names'), _photo_of_each(matches, 'truth_names')
    passing = _joined(matches, 'counted') & (_joined(matches, 'scores') >= score_thr)
    names, photo, is_hit = names[passing], photo[passing], _joined(matches, 'partners')[passing] >= 0
    by_photo = [
        [
            np.bincount(photos, minlength=len(matches))
            for photos in (photo[is_hit & (names == name)], photo[names == name], truth_photo[truth == name])
        ]
        for name in sorted({*names, *truth})
    ]
    return mean_rates(*(np.array(by_photo, float) @ counts.T).swapaxes(0, 1))


def difference(model: np.ndarray, baseline: np.ndarray, units: float) -> Difference:
    """From (seeds, draws) of ``weighted_map``. Each resample draws photos and seeds, the same for both models.

    ``units`` is the effective number of those that were drawn. One alone says nothing of others.
    """
    gaps, seeds = (model - baseline)[:, np.isfinite(model[0])], len(model)
    mean = gaps.mean(axis=0)
    if units <= 1:
        return Difference(float(mean[0]), -1.0, 1.0, seeds)
    by_photos = mean[0] + (mean - mean[0]) * standard_errors_needed(units) / T_POINTS[np.inf]
    # Resampling n seeds understates their spread by this factor, which matters at three.
    spread = (gaps - mean) * (seeds / max(seeds - 1, 1)) ** 0.5
    chosen = np.random.default_rng(1).integers(seeds, size=gaps.shape)
    resampled = (by_photos + np.take_along_axis(spread, chosen, axis=0).mean(axis=0))[1:]
    low, high = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).clip(-1, 1)
    return Difference(float(mean[0]), float(low), float(high), seeds)


def difference_over_folds(gaps: np.ndarray) -> Difference:
    """From (seeds, folds) of differences in mAP50-95.

    Folds share training photos, so the variance has the correction of Nadeau and Bengio's resampled t-test.
    """
    by_fold = gaps.mean(axis=0)
    folds, mean = len(by_fold), float(by_fold.mean())
    half = student_t(folds - 1) * float(by_fold.std(ddof=1)) * (1 / folds + 1 / (folds - 1)) ** 0.5
    return Difference(mean, max(mean - half, -1.0), min(mean + half, 1.0), gaps.size)
