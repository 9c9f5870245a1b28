"""Greedy non-maximum suppression on exact IoU, for upright and oriented boxes alike."""

import numpy as np

from .boxes import envelopes, to_corners
from .iou import envelope_overlaps, intersection_areas

CHUNK = 192


def nms(
    boxes: np.ndarray,
    scores: np.ndarray,
    iou_threshold: float,
    labels: np.ndarray | None = None,
    limit: int | None = None,
) -> np.ndarray:
    """Indices of the surviving (N, 5) boxes, best first. Only boxes of one label suppress each other.

    Candidates are taken a chunk at a time, so the work ends as soon as ``limit`` boxes have survived.
    """
    order = np.argsort(-scores, kind='stable')
    labels = np.zeros(len(boxes), int) if labels is None else labels
    areas = boxes[:, 2] * boxes[:, 3]
    corners, bounds = np.empty((len(boxes), 4, 2)), np.empty((len(boxes), 4))
    oriented = boxes[:, 4].any()

    def conflicts(winners: np.ndarray, rivals: np.ndarray, later_only: bool = False) -> np.ndarray:
        needed = (areas[winners, None] + areas[rivals]) * (iou_threshold / (1 + iou_threshold))
        over = envelope_overlaps(bounds[winners], bounds[rivals]) > needed
        over &= labels[winners, None] == labels[rivals]
        if later_only:
            over = np.triu(over, 1)
        if oriented:
            rows, columns = np.nonzero(over)
            shared = intersection_areas(corners[winners[rows]], boxes[rivals[columns]])
            over[rows, columns] = shared > needed[rows, columns]
        return over

    kept = order[:0]
    for start in range(0, len(order), CHUNK):
        chunk = order[start : start + CHUNK]
        corners[chunk] = to_corners(boxes[chunk])
        bounds[chunk] = envelopes(corners[chunk])
        chunk = chunk[~conflicts(kept, chunk).any(axis=0)]
        over = conflicts(chunk, chunk, later_only=True)
        alive = np.ones(len(chunk), bool)
        for index in np.flatnonzero(over.any(axis=1)):
            if alive[index]:
                alive &= ~over[index]
        kept = np.concatenate((kept, chunk[alive]))
        if limit is not None and len(kept) >= limit:
            break
    return kept[:limit]
