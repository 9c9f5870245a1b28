"""How much of a difference between two models is luck in the choice of photos and seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .evaluation import RECALLS
from .matching import PhotoMatch

RESAMPLES, CONFIDENCE = 1000, 0.95


class Difference(NamedTuple):
    """In mAP50-95, from 0 to 1."""

    mean: float
    low: float
    high: float
    seeds: int

    @property
    def verdict(self) -> str:
        if self.low <= 0 <= self.high:
            return 'within noise'
        return 'one seed, so not known' if self.seeds < 2 else 'better' if self.mean > 0 else 'worse'


def draws(photos: int) -> np.ndarray:
    """How often each photo counts: once in the first row, and then in each resample. Every model gets the same."""
    counts = np.random.default_rng(0).multinomial(photos, np.full(photos, 1 / photos), RESAMPLES)
    return np.vstack((np.ones(photos, int), counts))


def weighted_map(matches: Sequence[PhotoMatch], counts: np.ndarray) -> np.ndarray:
    """The evaluator's mAP50-95 for each row of ``counts``, without matching or sorting again."""
    names, scores, hits, ignored, truth = (
        np.concatenate([getattr(match, key) for match in matches])
        for key in ('names', 'scores', 'hits', 'ignored', 'truth_names')
    )
    photo, truth_photo = (
        np.repeat(np.arange(len(matches)), [len(getattr(match, key)) for match in matches])
        for key in ('names', 'truth_names')
    )
    precisions = np.full((len(set(truth)), len(counts)), np.nan)
    for row, name in zip(precisions, set(truth), strict=True):
        own = np.flatnonzero(names == name)
        own = own[np.argsort(-scores[own], kind='stable')]
        places = [np.flatnonzero(column) for column in hits[own].T]
        skipped = [np.flatnonzero(column) for column in (ignored & ~hits)[own].T]
        for draw, weights in enumerate(counts):
            if objects := weights[truth_photo[truth == name]].sum():
                counted = weights[photo[own]]
                seen = counted.cumsum()
                row[draw] = np.mean(
                    [_precision(counted, seen, *pair, objects) for pair in zip(places, skipped, strict=True)]
                )
    return np.nansum(precisions, axis=0) / np.maximum(np.isfinite(precisions).sum(axis=0), 1)


def _precision(counted: np.ndarray, seen: np.ndarray, hits: np.ndarray, skipped: np.ndarray, objects: int) -> float:
    found = counted[hits].cumsum()
    tried = seen[hits] - np.append(0, counted[skipped].cumsum())[np.searchsorted(skipped, hits)]
    best = np.maximum.accumulate((found / np.maximum(tried, 1))[::-1])[::-1]
    return np.append(best, 0.0)[np.searchsorted(found / objects, RECALLS)].mean()


def difference(model: np.ndarray, baseline: np.ndarray) -> Difference:
    """From (seeds, draws) of ``weighted_map``. Each resample draws photos and seeds, the same for both models."""
    gaps, seeds = model - baseline, len(model)
    mean = gaps.mean(axis=0)
    # Resampling n seeds understates their spread by this factor, which matters at three.
    spread = (gaps - mean) * (seeds / max(seeds - 1, 1)) ** 0.5
    chosen = np.random.default_rng(1).integers(seeds, size=gaps.shape)
    resampled = (mean + np.take_along_axis(spread, chosen, axis=0).mean(axis=0))[1:]
    low, high = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Difference(float(mean[0]), float(low), float(high), seeds)
