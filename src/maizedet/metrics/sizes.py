"""COCO's average precision for small, medium and large objects."""

from collections import Counter
from collections.abc import Sequence
from math import inf

import numpy as np

from .evaluation import Figures, precision_curves
from .matching import PhotoMatch, greedy_match

# Areas in pixels of the photo. As in COCO, one on a boundary is in both bands.
SIZE_BANDS = {'small': (0, 32**2), 'medium': (32**2, 96**2), 'large': (96**2, inf)}


def by_size(matches: Sequence[PhotoMatch]) -> dict[str, Figures]:
    """Each band's ``objects``, and its ``mAP50`` and ``mAP50-95``, which are None where it has none."""
    return {band: _band_figures(matches, *limits) for band, limits in SIZE_BANDS.items()}


def _band_figures(matches: Sequence[PhotoMatch], low: float, high: float) -> Figures:
    objects = Counter(name for match in matches for name in match.truth_names[_within(match.truth_areas, low, high)])
    if not objects:
        return {'objects': 0, 'mAP50': None, 'mAP50-95': None}
    hits, ignored = map(np.concatenate, zip(*(_match_in_band(match, low, high) for match in matches), strict=True))
    names, scores = (np.concatenate([getattr(match, key) for match in matches]) for key in ('names', 'scores'))
    order, curves = np.argsort(-scores, kind='stable'), []
    for name, count in objects.items():
        rows = order[names[order] == name]
        curves.append(precision_curves(hits[rows], ignored[rows], count))
    means = np.mean(curves, axis=(0, 2))
    return {'objects': objects.total(), 'mAP50': float(means[0]), 'mAP50-95': float(means.mean())}


def _within(areas: np.ndarray, low: float, high: float) -> np.ndarray:
    rounded = areas.round(6)
    return (low <= rounded) & (rounded <= high)


def _match_in_band(match: PhotoMatch, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Hits, and the detections to ignore: those on an object or of a size outside the band, and those in a crowd."""
    inside, overlaps = _within(match.truth_areas, low, high), match.overlaps
    # For what is ignored either way, a crowd region competes with the objects outside the band.
    overlaps = overlaps.where(inside[overlaps.targets] | (overlaps.ious > match.crowd_shares[overlaps.detections]))
    partners = greedy_match(overlaps, len(match.names), preferred=inside)
    hits = np.append(inside, False)[partners]
    return hits, (partners >= 0) | match.ignored | ~_within(match.areas, low, high)[:, None]
