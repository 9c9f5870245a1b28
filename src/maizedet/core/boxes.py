"""Box geometry, stated once.

A box is ``(cx, cy, w, h, angle)`` in pixels, with y pointing down. Side ``w`` lies along
``(cos angle, sin angle)``, so a positive angle, in radians, is clockwise on screen. An axis-aligned box has angle 0.
Outputs use MMRotate's ``le90``: ``w`` is the long side and the angle is in [-pi/2, pi/2).
"""

import cv2
import numpy as np

CORNER_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], float)
# A box's long side shows no stem up to the first ratio of its sides, and a clear one from the second.
STEM_RATIOS = (1.2, 1.8)
# Past this lean, in degrees, it grows ever less clear which end of a stem is its foot.
LYING_FROM = 75.0


def to_corners(boxes: np.ndarray) -> np.ndarray:
    """(N, 5) boxes as (N, 4, 2) corners, clockwise on screen."""
    cos, sin = np.cos(boxes[:, 4:]), np.sin(boxes[:, 4:])
    along, across = CORNER_SIGNS[:, 0] * boxes[:, 2:3] / 2, CORNER_SIGNS[:, 1] * boxes[:, 3:4] / 2
    return np.stack((boxes[:, :1] + along * cos - across * sin, boxes[:, 1:2] + along * sin + across * cos), axis=2)


def to_le90(boxes: np.ndarray) -> np.ndarray:
    """The same boxes with the long side first and the angle in [-pi/2, pi/2)."""
    swap = boxes[:, 2] < boxes[:, 3]
    result = boxes.astype(float)
    result[swap, 2], result[swap, 3] = boxes[swap, 3], boxes[swap, 2]
    result[:, 4] = (result[:, 4] + swap * np.pi / 2 + np.pi / 2) % np.pi - np.pi / 2
    result[result[:, 4] >= np.pi / 2, 4] = -np.pi / 2  # the remainder of a tiny negative number rounds up to pi
    return result


def envelopes(points: np.ndarray) -> np.ndarray:
    """The (N, 4) axis-aligned bounds ``(x1, y1, x2, y2)`` of (N, K, 2) outlines."""
    return np.concatenate((points.min(axis=1), points.max(axis=1)), axis=1)


def to_xyxy(boxes: np.ndarray) -> np.ndarray:
    """The axis-aligned bounds of (N, 5) boxes, without building their corners."""
    half = boxes[:, 2:4] / 2
    reach = half * np.abs(np.cos(boxes[:, 4:])) + half[:, ::-1] * np.abs(np.sin(boxes[:, 4:]))
    return np.concatenate((boxes[:, :2] - reach, boxes[:, :2] + reach), axis=1)


def from_xyxy(bounds: np.ndarray) -> np.ndarray:
    """Axis-aligned ``(x1, y1, x2, y2)`` bounds as boxes with angle 0."""
    low, high = bounds[:, :2], bounds[:, 2:]
    return np.concatenate(((low + high) / 2, high - low, np.zeros((len(bounds), 1))), axis=1)


def fit_box(outline: np.ndarray) -> np.ndarray:
    """The smallest box around (K, 2) points in any order."""
    origin = outline[0]  # OpenCV works in float32, so keep its numbers small
    (x, y), (width, height), degrees = cv2.minAreaRect((outline - origin).astype(np.float32))
    return np.array([x + origin[0], y + origin[1], width, height, np.radians(degrees)])


def from_corners(corners: np.ndarray) -> np.ndarray:
    """The ``le90`` boxes of (N, 4, 2) corners. Corners that form no rectangle get the smallest one around them."""
    first, second = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 1]
    width, height = np.hypot(*first.T), np.hypot(*second.T)
    boxes = np.column_stack((corners.mean(axis=1), width, height, np.arctan2(first[:, 1], first[:, 0])))
    gap = np.abs(corners[:, 2] - corners[:, 3] - first).sum(axis=1)
    skew = np.abs((first * second).sum(axis=1))
    for index in np.flatnonzero((gap > 1e-6) | (skew > 1e-9 * width * height)):
        boxes[index] = fit_box(corners[index])
    return to_le90(boxes)


def polygon_areas(polygons: np.ndarray) -> np.ndarray:
    """Areas of (N, K, 2) polygons."""
    x, y = (polygons - polygons[:, :1]).transpose(2, 0, 1)
    return np.abs((x[:, :-1] * y[:, 1:] - x[:, 1:] * y[:, :-1]).sum(axis=1)) / 2


def angle_errors(predicted: np.ndarray, target: np.ndarray, square_below: float = 1.1) -> np.ndarray:
    """Degrees between paired ``le90`` boxes: modulo 180, or modulo 90 where the target is nearly square."""
    period = np.where(target[:, 2] < square_below * target[:, 3], 90.0, 180.0)
    difference = np.degrees(predicted[:, 4] - target[:, 4]) % period
    return np.minimum(difference, period - difference)


def stem_feet(boxes: np.ndarray, oriented: bool) -> tuple[np.ndarray, np.ndarray]:
    """Where each stem meets the ground, and its lean in degrees: clockwise from vertical on screen.

    A clear stem stands on the middle of its ``le90`` box's lower short edge. A box that is axis-aligned, nearly square
    or lying flat stands on its outline straight below its centre. Between the two the point moves gradually.
    The lean fades to 0 with the long side, and its only jump is the change of sign where a stem passes the horizontal.
    """
    if not oriented:
        return np.column_stack((boxes[:, 0], to_xyxy(boxes)[:, 3])), np.zeros(len(boxes))
    half_length, half_width, downwards = boxes[:, 2] / 2, boxes[:, 3] / 2, boxes[:, 4] % np.pi
    cos, sin, leans = np.cos(downwards), np.sin(downwards), np.degrees(downwards) - 90
    tiny = 1e-12
    depth = np.minimum(half_length / np.maximum(sin, tiny), half_width / np.maximum(np.abs(cos), tiny))
    to_bottom = np.column_stack((np.zeros(len(boxes)), depth))
    to_lower_end = half_length[:, None] * np.column_stack((cos, sin))
    elongated = np.interp(half_length / np.maximum(half_width, tiny), STEM_RATIOS, (0, 1))
    standing = np.interp(np.abs(leans), (LYING_FROM, 90), (1, 0))
    share = (elongated * standing)[:, None]
    return boxes[:, :2] + share * to_lower_end + (1 - share) * to_bottom, elongated * leans + 0.0  # never -0.0
