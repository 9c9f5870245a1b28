"""Which sightings may belong to which tracks. Feet are matched by their distance, and boxes from above by overlap."""

from math import log, pi
from typing import NamedTuple

import numpy as np

from .sightings import errors

# What the tracker expects of a detector. It holds up well beyond these.
FOUND_SHARE, FALSE_PER_FRAME = 0.8, 0.25
# A foot belongs to a plant within this many squared standard deviations.
GATE = 16.0
LEAST_IOU, SAME_BOX_IOU, OVERLAP_EVIDENCE = 0.1, 0.75, 6.0
# A box with this share of it inside another shows the same plant, and so does a foot this near to another.
NESTED_SHARE, SAME_PLANT_M = 0.4, 0.05
# A box this much smaller is a seedling of its own beside a clump.
SEEDLING_SHARE = 0.3


class Pairs(NamedTuple):
    """Indices of tracks and of sightings, and the log-likelihood ratio of each pair against a false detection.

    ``ious`` are 0 for feet.
    """

    tracks: np.ndarray
    sightings: np.ndarray
    evidence: np.ndarray
    ious: np.ndarray


def pairs_by_distance(tracks: np.ndarray, seen: np.ndarray, pixel_variance: float, frame_area: int) -> Pairs:
    along, across = (seen['place'] - tracks['place'][:, None]).transpose(2, 0, 1)
    covariances = seen['covariance'] + tracks['covariance'][:, None]
    a, b, c = covariances[..., 0, 0], covariances[..., 0, 1], covariances[..., 1, 1]
    determinants = a * c - b * b
    distances = (c * along**2 - 2 * b * along * across + a * across**2) / determinants
    rows, columns = np.nonzero(distances < GATE)
    # False detections fall evenly over the frame, so the evidence of a sighting is reckoned in pixels.
    widening = determinants[rows, columns] / np.linalg.det(seen['covariance'])[columns]
    clutter = FALSE_PER_FRAME / frame_area * 2 * pi * pixel_variance
    evidence = log(FOUND_SHARE / clutter) - (np.log(widening) + distances[rows, columns]) / 2
    return Pairs(rows, columns, evidence, np.zeros(len(rows)))


def pairs_by_overlap(tracks: np.ndarray, seen: np.ndarray) -> Pairs:
    shared, track_areas, seen_areas = _overlaps(tracks, seen)
    # Of a plant that the frame's edge cuts, the smaller box is only a part.
    either_cut = tracks['cut'][:, None] | seen['cut']
    smaller, union = np.minimum(track_areas, seen_areas), track_areas + seen_areas - shared
    ious = shared / np.where(either_cut, np.minimum(union, 2 * smaller), union)
    rows, columns = np.nonzero(ious > LEAST_IOU)
    return Pairs(rows, columns, OVERLAP_EVIDENCE * (0.5 + ious[rows, columns]), ious[rows, columns])


def same_plant(first: np.ndarray, second: np.ndarray, from_above: bool) -> np.ndarray:
    """(N, M) whether two tracks or sightings lie too close to be two plants."""
    if from_above:
        shared, first_areas, second_areas = _overlaps(first, second)
        smaller, larger = np.minimum(first_areas, second_areas), np.maximum(first_areas, second_areas)
        return (shared > NESTED_SHARE * smaller) & (smaller > SEEDLING_SHARE * larger)
    distances = np.linalg.norm(second['place'] - first['place'][:, None], axis=2)
    return distances < SAME_PLANT_M + 2 * errors(second['covariance'] + first['covariance'][:, None])


def repeats_a_box(seen: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """(N,) whether an earlier frame had nearly the same box in the same place."""
    shared, areas, earlier_areas = _overlaps(seen, earlier)
    return (shared > SAME_BOX_IOU * (areas + earlier_areas - shared)).any(axis=1)


def _overlaps(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (N, M) shared, (N, 1) first and (M,) second areas of boxes that are widened by their places' errors."""
    first_half, second_half = (one['half_size'] + errors(one['covariance'])[:, None] for one in (first, second))
    low = np.maximum((first['place'] - first_half)[:, None], second['place'] - second_half)
    high = np.minimum((first['place'] + first_half)[:, None], second['place'] + second_half)
    return (high - low).clip(0).prod(axis=2), 4 * first_half.prod(axis=1)[:, None], 4 * second_half.prod(axis=1)
