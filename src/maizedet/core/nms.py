"""Greedy non-maximum suppression on exact IoU, for axis-aligned and oriented boxes alike."""

import numpy as np

from .boxes import envelopes, to_corners
from .iou import envelope_overlaps, intersection_areas, nearby_groups

SMALLEST_CHUNK, LARGEST_CHUNK = 192, 2048


def nms(
    boxes: np.ndarray,
    scores: np.ndarray,
    iou_threshold: float,
    labels: np.ndarray | None = None,
    limit: int | None = None,
    *,
    across_labels: bool = False,
) -> np.ndarray:
    """Indices of the surviving (N, 5) boxes, best first.

    Only boxes of one label suppress each other, or with ``across_labels`` only boxes of different labels.
    Candidates are taken a chunk at a time, so the work ends as soon as ``limit`` boxes have survived.
    """
    order = np.argsort(-scores, kind='stable')
    labels = np.zeros(len(boxes), int) if labels is None else labels
    areas = boxes[:, 2] * boxes[:, 3]
    corners, bounds = np.empty((len(boxes), 4, 2)), np.empty((len(boxes), 4))
    oriented = boxes[:, 4].any()
    compete = np.not_equal if across_labels else np.equal

    def conflicting_pairs(winners: np.ndarray, rivals: np.ndarray, later_only: bool = False) -> np.ndarray:
        """(2, K) positions in ``winners`` and in ``rivals`` of the boxes that overlap too much."""
        pairs: list[np.ndarray] = [np.zeros((2, 0), int)]
        for rows, columns in nearby_groups(bounds[winners], bounds[rivals]):
            first, second = winners[rows], rivals[columns]
            needed = (areas[first, None] + areas[second]) * (iou_threshold / (1 + iou_threshold))
            over = envelope_overlaps(bounds[first], bounds[second]) > needed
            over &= compete(labels[first, None], labels[second])
            if later_only:
                over &= rows[:, None] < columns
            row, column = np.divmod(np.flatnonzero(over), len(columns))
            if oriented and len(row):
                exact = intersection_areas(corners[first[row]], boxes[second[column]]) > needed[row, column]
                row, column = row[exact], column[exact]
            pairs.append(np.stack((rows[row], columns[column])))
        return np.concatenate(pairs, axis=1)

    kept, start = order[:0], 0
    while start < len(order) and (limit is None or len(kept) < limit):
        chunk = order[start : start + min(max(SMALLEST_CHUNK, len(kept) // 2), LARGEST_CHUNK)]
        start += len(chunk)
        corners[chunk] = to_corners(boxes[chunk])
        bounds[chunk] = envelopes(corners[chunk])
        if len(kept):
            chunk = np.delete(chunk, conflicting_pairs(kept, chunk)[1])
        over = np.zeros((len(chunk), len(chunk)), bool)
        over[tuple(conflicting_pairs(chunk, chunk, later_only=True))] = True
        alive = np.ones(len(chunk), bool)
        for index in np.flatnonzero(over.any(axis=1)):
            if alive[index]:
                alive &= ~over[index]
        kept = np.concatenate((kept, chunk[alive]))
    return kept[:limit]
