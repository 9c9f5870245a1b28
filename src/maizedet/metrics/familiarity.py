"""Fitting the summary of a model's training photos, and the limits past which a photo is unfamiliar."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from math import ceil, hypot

import numpy as np

from maizedet.core.progress import track
from maizedet.core.sampling import evenly_spread
from maizedet.core.threads import prefetched
from maizedet.labels import Photo
from maizedet.labels.sample_tiles import SampleTile, sample_inputs
from maizedet.runtime import ModelInfo
from maizedet.runtime.feature_summary import Features, FeatureSummary, Gaussian

# From a letterboxed RGB image to its pooled features.
Pooler = Callable[[np.ndarray], Features]

FAMILIAR_SHARE, LEAST_FAMILIAR_SHARE, ENOUGH_VALIDATION = 0.95, 0.9, 20
# With fewer training photos, more than a tenth of new ones would lie beyond them all by chance.
FEWEST_PHOTOS, MOST_PHOTOS, MOST_RESHAPED = 10, 200, 50
COMPONENTS, FOLDS, RIDGE = 24, 5, 0.01
# Each training photo counts once more, cropped to one of these, so that shape and padding are ordinary variation.
COMMON_SHAPES = (4 / 3, 9 / 16, 3 / 4, 16 / 9)
EXTREME_SHAPES = (1 / 2.2, 2.2)
# Chance puts one median up to so many times as far out as another. More than that widens the limit, up to a point.
BY_CHANCE, MOST_WIDENING = 1.15, 1.25


def photo_features(
    pooler: Pooler, info: ModelInfo, photos: Sequence[Photo | SampleTile], aspect_ratios: Sequence[float] = ()
) -> Iterator[list[Features]]:
    """Each photo's features as ``predict`` sees it, and then those of a crop to the next aspect ratio, if any."""
    decoded, ratios = prefetched(lambda photo: photo.pixels(info.img_size), photos), cycle(aspect_ratios)
    for photo, pixels in zip(track(photos, 'summarising photos'), decoded, strict=True):
        views = [info.letterbox(photo.size).apply(pixels)]
        if aspect_ratios:
            crop = _cropped(pixels, next(ratios))
            views.append(info.letterbox((crop.shape[1], crop.shape[0])).apply(crop))
        yield [pooler(view) for view in views]


def _cropped(pixels: np.ndarray, aspect_ratio: float) -> np.ndarray:
    height, width = pixels.shape[:2]
    new_height, new_width = min(height, ceil(width / aspect_ratio)), min(width, ceil(height * aspect_ratio))
    top, left = (height - new_height) // 2, (width - new_width) // 2
    return pixels[top : top + new_height, left : left + new_width]


def _is_finite(features: Features) -> bool:
    return all(np.isfinite(group).all() for group in features)


def summarise(
    pooler: Pooler, info: ModelInfo, trained_on: list[Photo], validated_on: list[Photo]
) -> FeatureSummary | None:
    """Of their tiles, for a model that works in tiles. None where those or the training photos are too few."""
    training, validation = (
        sample_inputs(photos, info.tile, info.img_size, MOST_PHOTOS) for photos in (trained_on, validated_on)
    )
    views = [views for views in photo_features(pooler, info, training, COMMON_SHAPES) if _is_finite(views[0])]
    if len(views) < FEWEST_PHOTOS:
        return None
    groups, held_out = fit_groups([[view for view in photo if _is_finite(view)] for photo in views])
    summary = FeatureSummary(groups, [1.0], [0.0])

    def distances(photos: Sequence[Photo | SampleTile], *aspect_ratios: float) -> np.ndarray:
        """A row for each photo whose views all have features."""
        rows = [
            [summary.distance(np.concatenate(view)) for view in views]
            for views in photo_features(pooler, info, photos, aspect_ratios)
        ]
        table = np.array(rows).reshape(len(photos), 1 + len(aspect_ratios))
        return table[np.isfinite(table).all(axis=1)]

    limit = choose_limit(held_out, distances(validation)[:, 0])
    ratios = [photo.size[0] / photo.size[1] for photo in (*training, *validation)]
    limits = dict.fromkeys((min(ratios), max(ratios)), limit)
    for ratio in EXTREME_SHAPES:
        if not min(ratios) <= ratio <= max(ratios):
            whole, cropped = distances(evenly_spread(validation, MOST_RESHAPED), ratio).T
            if len(whole):  # a crop has fewer cells to pool and more padding beside them, so it lies further out
                growth = float(np.median(cropped)) / max(float(np.median(whole)), 1e-6)
                limits[ratio] = max(limit, limit * growth, float(np.quantile(cropped, FAMILIAR_SHARE)))
    return FeatureSummary(groups, sorted(limits), [limits[ratio] for ratio in sorted(limits)])


def choose_limit(held_out: np.ndarray, validation: np.ndarray) -> float:
    """The 95th percentile of the validation photos' distances, but no lower than the held-out training photos' 90th.

    That is their 95th where the validation photos are too few to have one.

    Where validation photos as a whole lie further out, they are from other videos or fields than the training photos.
    Those are few, and the next may differ more, so the limit is widened.
    """
    share = LEAST_FAMILIAR_SHARE if len(validation) >= ENOUGH_VALIDATION else FAMILIAR_SHARE
    rank = min(len(held_out), ceil(share * (len(held_out) + 1)))  # errs on the high side for few photos
    limit = float(np.sort(held_out)[rank - 1])
    if len(validation) < ENOUGH_VALIDATION:
        limit *= 1 + 2 / len(held_out)  # by luck, a few photos may all lie close
    if not len(validation):
        return limit
    usual = max(BY_CHANCE * float(np.median(held_out)), 1e-6)
    widening = np.clip(np.median(validation) / usual, 1, MOST_WIDENING)
    return max(limit, float(widening * np.quantile(validation, FAMILIAR_SHARE)))


def fit_groups(photos: list[list[Features]]) -> tuple[list[Gaussian], np.ndarray]:
    """The Gaussians of all views of these photos, and each photo's distance from those of the other folds.

    Each group is scaled to give the same distance to a far-out photo, so that none drowns the others.
    """
    owners = np.array([index for index, views in enumerate(photos) for _ in views])
    is_whole = np.diff(owners, prepend=-1) > 0
    groups, total = [], np.zeros(len(photos))
    for rows in zip(*(view for views in photos for view in views), strict=True):
        values, squares = np.array(rows, float), np.zeros(len(owners))
        for fold in range(FOLDS):
            left_out = owners % FOLDS == fold
            mean, scale, components = _low_rank_gaussian(values[~left_out])
            standard = (values[left_out] - mean) / scale
            squares[left_out] = (standard**2).sum(axis=1) - ((standard @ components.T) ** 2).sum(axis=1)
        unit = max(float(np.quantile(squares[is_whole], 0.9)), 1.0)
        total += squares[is_whole] / unit
        mean, scale, components = _low_rank_gaussian(values)
        groups.append(Gaussian(mean.tolist(), (scale * unit**0.5).tolist(), components.round(6).tolist()))
    return groups, np.sqrt(total.clip(0))


def _low_rank_gaussian(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Probabilistic PCA of the standardised values, in the form that ``Gaussian`` describes."""
    mean, variance = values.mean(axis=0), values.var(axis=0)
    deviation = np.sqrt(variance + RIDGE * variance.mean() + 1e-10)
    _, singular, axes = np.linalg.svd((values - mean) / deviation, full_matrices=False)
    # Half of what the data can span is left for the residual variance, which would otherwise be nothing.
    variances, kept = singular**2 / len(values), min(COMPONENTS, len(singular) // 2)
    residual = variances[kept:].sum() / (values.shape[1] - kept) + RIDGE
    shrinkage = np.sqrt((1 - residual / (variances[:kept] + RIDGE)).clip(0))
    return mean, deviation * np.sqrt(residual), axes[:kept] * shrinkage[:, None]


def allow_for_rounding(summary: FeatureSummary, errors: np.ndarray) -> FeatureSummary:
    """The summary for a quantised network. ``errors`` has a row for each photo: its features there, minus exact ones.

    The means move by the average error, and the limits grow by the distance that the rest of the error adds.
    """
    errors = errors[np.isfinite(errors).all(axis=1)]
    if not len(errors):
        return summary
    ends = np.cumsum([len(group.mean) for group in summary.groups])
    groups = list(zip(summary.groups, np.split(errors.mean(axis=0, dtype=float), ends[:-1]), strict=True))
    centred = replace(summary, groups=[replace(group, mean=bias.tolist()) for group, bias in groups])
    added = float(np.quantile([centred.distance(error) for error in errors], FAMILIAR_SHARE))
    moved = [replace(group, mean=(group.mean + bias).tolist()) for group, bias in groups]
    return replace(summary, groups=moved, limits=[hypot(limit, added) for limit in summary.limits])
