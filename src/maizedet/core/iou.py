"""Overlaps between boxes: the exact one, and the Gaussian one that the papers report."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from .boxes import envelopes, polygon_areas, to_xyxy

# Up to these sizes, comparing every box with every other is quicker than dividing them further.
GROUP_PAIRS, GROUP_BOXES = 2**16, 16


def intersection_areas(polygons: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Exact area shared by each of (N, K, 2) polygons and its partner among (N, 5) boxes.

    In the box's own frame the area is the integral of ``clip(y) d clip(x)`` round the polygon (Green's theorem).
    That is continuous in the corners, so touching and coincident edges need no special case.
    """
    cx, cy, width, height, angle = boxes.T
    cos, sin, right, bottom = np.cos(angle), np.sin(angle), width / 2, height / 2
    dx, dy = polygons[..., 0].T - cx, polygons[..., 1].T - cy
    x, y = dx * cos + dy * sin, dy * cos - dx * sin
    next_x, next_y = np.roll(x, -1, axis=0), np.roll(y, -1, axis=0)

    start, end = np.clip(x, -right, right), np.clip(next_x, -right, right)
    slope = np.divide(next_y - y, next_x - x, out=np.zeros_like(x), where=start != end)
    start_y, end_y = y + slope * (start - x), y + slope * (end - x)
    low, high = np.minimum(start_y, end_y), np.maximum(start_y, end_y)

    clipped_low, clipped_high = np.clip(low, -bottom, bottom), np.clip(high, -bottom, bottom)
    beyond = np.maximum(high, bottom) - np.maximum(low, bottom) - (np.minimum(high, -bottom) - np.minimum(low, -bottom))
    integral = (clipped_high - clipped_low) * (clipped_high + clipped_low) / 2 + bottom * beyond
    mean_y = np.divide(integral, high - low, out=clipped_low, where=high > low)
    return np.abs(((end - start) * mean_y).sum(axis=0))


def envelope_overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) areas shared by axis-aligned ``(x1, y1, x2, y2)`` bounds."""
    (left, top, right, bottom), (x1, y1, x2, y2) = first.T[..., None], np.ascontiguousarray(second.T)
    width, height = np.minimum(right, x2), np.minimum(bottom, y2)
    width -= np.maximum(left, x1)
    height -= np.maximum(top, y1)
    return np.multiply(np.maximum(width, 0, out=width), np.maximum(height, 0, out=height), out=width)


def nearby_groups(first: np.ndarray, second: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Indices into two sets of ``(x1, y1, x2, y2)`` bounds, in small groups that hold each overlapping pair once.

    ``second`` is halved by position again and again, so a crowded photo does not cost the square of its boxes.
    """
    pending = [(np.arange(len(first)), np.arange(len(second)))]
    while pending:
        rows, columns = pending.pop()
        if len(rows) * len(columns) <= GROUP_PAIRS or len(columns) <= GROUP_BOXES:
            yield rows, columns
            continue
        centres, (left, top, right, bottom) = second[columns, :2] + second[columns, 2:], first[rows].T
        along_longer_side = centres[:, np.ptp(centres, axis=0).argmax()]
        for half in np.array_split(columns[np.argsort(along_longer_side)], 2):
            (x1, y1), (x2, y2) = second[half, :2].min(axis=0), second[half, 2:].max(axis=0)
            pending.append((rows[(left < x2) & (right > x1) & (top < y2) & (bottom > y1)], half))


def overlapping_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices into two sets of ``(x1, y1, x2, y2)`` bounds, of each pair that shares some area."""
    all_rows, all_columns = [], []
    for rows, columns in nearby_groups(first, second):
        row, column = np.nonzero(envelope_overlaps(first[rows], second[columns]))
        all_rows.append(rows[row])
        all_columns.append(columns[column])
    return np.concatenate(all_rows), np.concatenate(all_columns)


def intersection_matrix(polygons: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N, M) exact areas shared by every polygon and every box."""
    rows, columns = overlapping_pairs(envelopes(polygons), to_xyxy(boxes))
    shared = np.zeros((len(polygons), len(boxes)))
    shared[rows, columns] = intersection_areas(polygons[rows], boxes[columns])
    return shared


def paired_ious(polygons: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Exact intersection over union of each of (N, K, 2) polygons and its partner among (N, 5) boxes."""
    shared = intersection_areas(polygons, boxes)
    union = polygon_areas(polygons) + boxes[:, 2] * boxes[:, 3] - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)


def iou_matrix(polygons: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N, M) exact intersection over union."""
    rows, columns = overlapping_pairs(envelopes(polygons), to_xyxy(boxes))
    ious = np.zeros((len(polygons), len(boxes)))
    ious[rows, columns] = paired_ious(polygons[rows], boxes[columns])
    return ious


def prob_iou(first: Any, second: Any, xp: ModuleType = np, variance_floor: float = 0.0) -> Any:
    """Similarity of broadcastable (..., 5) boxes seen as Gaussians (Llerena et al., Gaussian Bounding Boxes).

    It reads higher than exact IoU, and cannot see the angle of a square. ``xp`` is ``numpy`` or ``torch``, so that
    the loss and the metric are one formula.
    """
    eps = 1e-7

    def gaussian(boxes: Any) -> tuple[Any, Any, Any, Any]:
        along, across = boxes[..., 2] ** 2 / 12 + variance_floor, boxes[..., 3] ** 2 / 12 + variance_floor
        cos, sin = xp.cos(boxes[..., 4]), xp.sin(boxes[..., 4])
        xx, yy = along * cos**2 + across * sin**2, along * sin**2 + across * cos**2
        return xx, yy, (along - across) * sin * cos, xp.sqrt(along * across + eps**2)

    (xx, yy, xy, root), (other_xx, other_yy, other_xy, other_root) = gaussian(first), gaussian(second)
    xx, yy, xy = xx + other_xx, yy + other_yy, xy + other_xy
    dx, dy = first[..., 0] - second[..., 0], first[..., 1] - second[..., 1]
    determinant = xp.clip(xx * yy - xy**2, 0, None)
    distance = (yy * dx**2 + xx * dy**2 - 2 * xy * dx * dy) / (4 * (determinant + eps))
    distance = distance + xp.log(determinant / (4 * root * other_root + eps) + eps) / 2
    return 1 - xp.sqrt(1 - xp.exp(-xp.clip(distance, eps, 100)) + eps)
