"""From a frame's boxes to places on the ground."""

from dataclasses import replace
from math import cos, radians, sin

import numpy as np

from maizedet.core.boxes import envelopes, from_corners, stem_feet
from maizedet.core.results import Result

from .camera import PixelView, View

# From this tilt on, a plant hides its own foot, and stands under its box's centre.
FROM_ABOVE_DEG = 70
# One standard deviation of a box's place: the camera's shake, and the detector's jitter as a share of the frame.
SHAKE, JITTER = radians(0.6), 0.003
# Shake moves a point that is far off by more than this, so it cannot tell one plant from the next.
VAGUEST_M = 0.08
# A foot this near to the frame's lower edge, as a share of the frame, may belong to a stem that goes on below it.
EDGE_SHARE = 0.015

SIGHTING = np.dtype(
    [
        ('place', float, 2),
        ('covariance', float, (2, 2)),
        ('half_size', float, 2),  # of its box on the ground, when seen from above
        ('cut', bool),
        ('score', float),
        ('pixel', float, 2),  # its box's centre
    ]
)


def is_from_above(view: View | PixelView) -> bool:
    """Without a camera file there is no telling where a foot is, so the box's centre serves."""
    return isinstance(view, PixelView) or view.camera.tilt_deg >= FROM_ABOVE_DEG


def pixel_variance(view: View | PixelView) -> float:
    shake = SHAKE * view.focal if isinstance(view, View) else 0
    return shake**2 + (JITTER * max(view.width, view.height)) ** 2


def errors(covariances: np.ndarray) -> np.ndarray:
    return np.sqrt(covariances[..., 0, 0] + covariances[..., 1, 1])


def place_sightings(result: Result, view: View | PixelView) -> tuple[np.ndarray, int]:
    """The detections that can be placed, and the number of those whose foot is out of the frame."""
    low, high = np.hsplit(envelopes(result.corners).clip(0, (view.width, view.height) * 2), 2)
    seen: np.ndarray = np.zeros(len(result), SIGHTING)
    seen['score'], seen['pixel'] = result.scores, (low + high) / 2
    if isinstance(view, PixelView) or is_from_above(view):
        points, seen['cut'], usable = seen['pixel'], result.cut, np.ones(len(result), bool)
    else:
        points, usable = _feet(result, radians(view.camera.roll_deg))
    seen['place'] = view.to_ground(points)
    seen['covariance'] = _covariances(seen['place'], view)
    if is_from_above(view):
        seen['half_size'] = (abs(view.ground_per_pixel(seen['place'])) @ (high - low)[..., None])[..., 0] / 2
    return seen[usable & _is_near_enough(seen['covariance'], view)], int((~usable).sum())


def placeable_ground(view: View) -> np.ndarray:
    """Ground points all over the part of the view in which a sighting is placed."""
    return view.all_ground[_is_near_enough(_covariances(view.all_ground, view), view)]


def _covariances(ground: np.ndarray, view: View | PixelView) -> np.ndarray:
    slopes = view.ground_per_pixel(ground)
    return pixel_variance(view) * slopes @ slopes.transpose(0, 2, 1)


def _is_near_enough(covariances: np.ndarray, view: View | PixelView) -> np.ndarray:
    """False above the horizon too. From above, even a high camera's plants are told apart by their boxes."""
    return errors(covariances) < (np.inf if is_from_above(view) else VAGUEST_M)


def _feet(result: Result, roll: float) -> tuple[np.ndarray, np.ndarray]:
    """Where each stem meets the ground, and whether that is in the frame. A box with a cut top still shows it."""
    size, down = np.array([result.width, result.height]), np.array([sin(roll), cos(roll)])
    points = result.ground_points
    if roll:
        levelling = np.array([[cos(roll), sin(roll)], [-sin(roll), cos(roll)]])
        levelled = from_corners(result.corners @ levelling)
        points = stem_feet(levelled, result.oriented is not False or abs(sin(2 * roll)) > 0.1)[0] @ levelling.T
    axis = int(abs(down).argmax())
    corners = result.corners.copy()
    corners[..., axis] = corners[..., axis].clip(*(size[axis] * np.array([0.1, 2] if down[axis] > 0 else [-1, 0.9])))
    depth_in_frame = points[:, axis] / size[axis] if down[axis] > 0 else 1 - points[:, axis] / size[axis]
    return points, ~replace(result, corners=corners).cut & (depth_in_frame < 1 - EDGE_SHARE)
