"""A camera above level ground.

Ground points are ``(along, across)`` in metres from the point under the camera: along the travel, and to its right.
"""

from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from math import cos, radians, sin
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from maizedet.core.errors import UserError
from maizedet.core.parsing import naming, number, read_yaml

from .settings import check_keys, check_range

# Each single number's least and greatest value, and its unit.
LIMITS = {
    'height_m': (0.05, 10, 'metres'),
    'tilt_deg': (0, 90, 'degrees down from level'),
    'focal_px': (50, 50_000, 'pixels, not millimetres'),
    'yaw_deg': (-180, 180, 'degrees to the right of the travel'),
    'roll_deg': (-180, 180, 'degrees clockwise, as seen from behind the camera'),
}
LENGTHS = {'principal_point': (2,), 'image_size': (2,), 'distortion': (4, 5, 8)}
# A ray must point at least this far below the horizon. Nearer to it, a pixel spans metres.
LEAST_DIP = sin(radians(1))
# Ground is of use up to this many times as far from the lens as the nearest in view.
USEFUL_RANGE = 3.0
UNDISTORTING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)


@dataclass(frozen=True)
class Camera:
    """A camera's mounting and lens.

    Args:
        height_m: The lens's height above the soil.
        tilt_deg: Degrees down from level.
        focal_px: The focal length in pixels.
        yaw_deg: Degrees to the right of the travel.
        principal_point: The optical centre as x and y. By default, the frame's centre.
        distortion: OpenCV's 4, 5 or 8 terms.
        image_size: The width and height that the pixel values are for. By default, those of the frames.
        roll_deg: Degrees clockwise about the line of sight, as seen from behind the camera.
    """

    height_m: float
    tilt_deg: float
    focal_px: float
    yaw_deg: float = 0.0
    principal_point: tuple[float, ...] | None = None
    distortion: tuple[float, ...] | None = None
    image_size: tuple[float, ...] | None = None
    roll_deg: float = 0.0

    def __post_init__(self) -> None:
        for name, limits in LIMITS.items():
            check_range(name, getattr(self, name), *limits)
        for name, lengths in LENGTHS.items():
            if (values := getattr(self, name)) is not None and len(values) not in lengths:
                raise UserError(f'{name} has {len(values)} numbers; it needs {" or ".join(map(str, lengths))}')
        if min(self.image_size or [1]) < 1:
            raise UserError('image_size must be a width and a height in pixels')

    @classmethod
    def load(cls, path: Path) -> 'Camera':
        """Reads a camera file.

        Args:
            path: A YAML file with this class's arguments as keys.
        """
        with naming(path):
            settings, known = read_yaml(path), [field.name for field in fields(cls)]
            if not isinstance(settings, dict):
                raise UserError('a camera file has lines such as "height_m: 0.3"')
            check_keys(settings, known[:3], known[3:])
            return cls(**{key: _numbers(key, value) for key, value in settings.items()})

    def to_yaml(self) -> str:
        """The text of its camera file."""
        settings = {key: list(value) if key in LENGTHS else value for key, value in asdict(self).items() if value}
        return yaml.safe_dump({**settings, 'tilt_deg': self.tilt_deg}, default_flow_style=None, sort_keys=False)

    def view(self, width: int, height: int) -> 'View':
        """The camera as it sees frames of this size.

        Args:
            width: The frames' width in pixels.
            height: Their height.
        """
        across, down = np.divide((width, height), self.image_size or (width, height))
        if abs(across / down - 1) > 0.01:
            raise UserError(f"frames of {width} x {height} are not the shape of the camera file's image_size")
        centre = np.multiply(self.principal_point, across) if self.principal_point else np.array([width, height]) / 2
        if not (0 < centre[0] < width and 0 < centre[1] < height):
            raise UserError(f"the camera file's principal_point lies outside frames of {width} x {height}")
        view = View(self, width, height, self.focal_px * across, centre)
        roll = radians(self.roll_deg)
        low_in_view = (0.5 + 0.4 * np.array([[sin(roll), cos(roll)]])) * (width, height)
        if np.isnan(view.to_ground(low_in_view)).any():
            raise UserError('this camera sees no ground; check its tilt_deg, focal_px and distortion')
        return view


def _numbers(key: str, value: Any) -> Any:
    if key not in LENGTHS:
        return number(value, key)
    if not isinstance(value, list):
        raise UserError(f'{key} must be a list in square brackets')
    return tuple(number(item, key) for item in value)


def lean_rotation(pitch: float, bank: float) -> np.ndarray:
    """Turns a direction (along, across, down) that is fixed to a leaning machine into one over level ground."""
    return cv2.Rodrigues(np.array([bank, -pitch, 0.0]))[0]


@dataclass(frozen=True, eq=False)
class View:
    """``lean`` is the machine's radians of nose-down pitch, and of bank towards its right side."""

    camera: Camera
    width: int
    height: int
    focal: float
    centre: np.ndarray
    lean: tuple[float, float] = (0.0, 0.0)

    def leaning(self, pitch: float, bank: float) -> 'View':
        return replace(self, lean=(pitch, bank))

    @cached_property
    def axes(self) -> np.ndarray:
        """The image's right, its down and the line of sight, each as (along, across, down)."""
        tilt, yaw = radians(self.camera.tilt_deg), radians(self.camera.yaw_deg)
        ahead, right, down = np.array([[cos(yaw), sin(yaw), 0], [-sin(yaw), cos(yaw), 0], [0, 0, 1]])
        level = np.array([right, down * cos(tilt) - ahead * sin(tilt), ahead * cos(tilt) + down * sin(tilt)])
        roll = radians(self.camera.roll_deg)
        rolled = np.array([[cos(roll), sin(roll), 0], [-sin(roll), cos(roll), 0], [0, 0, 1]]) @ level
        return rolled @ lean_rotation(*self.lean).T

    @cached_property
    def lens(self) -> tuple[np.ndarray, np.ndarray]:
        """OpenCV's camera matrix and distortion."""
        matrix = np.array([[self.focal, 0, self.centre[0]], [0, self.focal, self.centre[1]], [0, 0, 1]])
        return matrix, np.array(self.camera.distortion or [0] * 4, float)

    def _straightened(self, pixels: np.ndarray) -> np.ndarray:
        """Where a perfect lens of focal length 1 would show them."""
        if self.camera.distortion and len(pixels):
            pixels = cv2.undistortImagePoints(pixels[:, None].astype(float), *self.lens, None, UNDISTORTING)
        return (pixels.reshape(-1, 2) - self.centre) / self.focal

    def to_ground(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2) pixels as ground points. One at or above the horizon becomes NaN."""
        rays = self._straightened(pixels) @ self.axes[:2] + self.axes[2]
        below = rays[:, 2:] > LEAST_DIP * np.linalg.norm(rays, axis=1, keepdims=True)
        return rays[:, :2] * (self.camera.height_m / np.where(below, rays[:, 2:], np.nan))

    def in_camera(self, ground: np.ndarray) -> np.ndarray:
        """(N, 2) ground points along the camera's own axes; the last is their depth."""
        return ground @ self.axes[:, :2].T + self.camera.height_m * self.axes[:, 2]

    def to_pixels(self, ground: np.ndarray) -> np.ndarray:
        """(N, 2) ground points as pixels. One behind the camera becomes NaN."""
        points = self.in_camera(ground)
        flat = points[:, :2] / np.where(points[:, 2:] > 1e-6, points[:, 2:], np.nan)
        if not (self.camera.distortion and len(ground)):
            return flat * self.focal + self.centre
        flat[np.hypot(*flat.T) > self._widest] = np.nan  # far outside, the lens's polynomial folds back into the frame
        rays = np.column_stack((flat, np.ones(len(flat))))
        return cv2.projectPoints(rays, np.zeros(3), np.zeros(3), *self.lens)[0].reshape(-1, 2)

    @cached_property
    def _widest(self) -> float:
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * (self.width, self.height)
        return 1.05 * np.hypot(*self._straightened(corners).T).max()

    def sees(self, ground: np.ndarray) -> np.ndarray:
        return _in_frame(self.to_pixels(ground), self.width, self.height)

    @cached_property
    def all_ground(self) -> np.ndarray:
        """Ground points all over the view, and NaN for the sky."""
        pixels = np.stack(np.meshgrid(*(np.linspace(0, side, 24) for side in (self.width, self.height))), axis=2)
        return self.to_ground(pixels.reshape(-1, 2))

    @cached_property
    def useful_ground(self) -> np.ndarray:
        """Those that are not far off."""
        ground = self.all_ground
        ranges = np.hypot(np.hypot(*ground.T), self.camera.height_m)
        return ground[ranges < USEFUL_RANGE * np.nanmin(ranges)]

    @cached_property
    def length(self) -> float:
        """How much is in view of a row through the middle of the useful ground."""
        along = np.linspace(self.useful_ground[:, 0].min(), self.useful_ground[:, 0].max(), 200)
        row = np.column_stack((along, np.full_like(along, self.middle[0, 1])))
        return float(np.ptp(along) * self.sees(row).mean())

    @cached_property
    def middle(self) -> np.ndarray:
        """(1, 2) the ground in the middle of the picture's useful part."""
        return np.median(self.useful_ground, axis=0, keepdims=True)

    def ground_per_pixel(self, ground: np.ndarray) -> np.ndarray:
        """(N, 2, 2): how each ground point moves for a pixel to the right and one down, leaving the lens aside."""
        depth = self.in_camera(ground)[:, 2, None, None]
        slide = self.axes[:2, :2].T - ground[:, :, None] * self.axes[:2, 2] / self.camera.height_m
        return slide * depth / self.focal


@dataclass(frozen=True)
class PixelView:
    """Stands in for a ``View`` where there is no camera file. Its ground points are the frame's own pixels."""

    width: int
    height: int

    @property
    def length(self) -> float:
        return min(self.width, self.height)

    @property
    def middle(self) -> np.ndarray:
        return np.array([[self.width, self.height]]) / 2

    def to_ground(self, pixels: np.ndarray) -> np.ndarray:
        return pixels

    def to_pixels(self, ground: np.ndarray) -> np.ndarray:
        return ground

    def sees(self, ground: np.ndarray) -> np.ndarray:
        return _in_frame(ground, self.width, self.height)

    def ground_per_pixel(self, ground: np.ndarray) -> np.ndarray:
        return np.broadcast_to(np.eye(2), (len(ground), 2, 2))


def _in_frame(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    return np.logical_and.reduce((pixels >= 0) & (pixels <= (width, height)), axis=1)
