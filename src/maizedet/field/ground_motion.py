"""How the ground moves from frame to frame: in pixels, or with a camera file in metres along, across and turning.

A motion is a 3 x 3 matrix from the ground points of one frame to those of a later one.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from math import cos, degrees, radians, sin, sqrt
from typing import NamedTuple

import cv2
import numpy as np

from maizedet.core.letterbox import Letterbox

from .camera import PixelView, View, lean_rotation
from .registration import WORKING_SIZE, Match, Texture, register, transformed

# Frames are compared with a key frame until the ground has moved by this many working pixels, so that a machine that
# stands or creeps does not drift.
KEY_SHIFT = 12
# One standard deviation of: a camera file's angles, the machine's shake, and the mount's creep between key frames.
MOUNT_ERROR, SHAKE, CREEP = radians(3), radians(1), radians(0.05)
# Matches share their errors, such as those of uneven ground, so together they count as so many of one pixel.
INDEPENDENT_MATCHES = 30
WORST_FIT_PIXELS = 3.0
# The fit ends with a step this small, in radians and metres. What is left is about its square.
SETTLED_CHANGE = 0.01
# Picks a frame's shake from the filter's state, as its lean less the mount's.
_SHAKE_OF_STATE = np.eye(9)[4:6] - np.eye(9)[:2]
SHAKE_INFORMATION = _SHAKE_OF_STATE.T @ _SHAKE_OF_STATE / SHAKE**2


def rigid_motion(along: float, across: float = 0.0, turn: float = 0.0) -> np.ndarray:
    """The ground's motion under a machine that advances, slides to its right, and turns right by radians."""
    rotation = np.array([[cos(turn), sin(turn)], [-sin(turn), cos(turn)]])
    return np.vstack((np.column_stack((rotation, -rotation @ (along, across))), (0, 0, 1)))


def machine_shift(motion: np.ndarray) -> np.ndarray:
    """The metres along and across that gave a rigid motion."""
    return -motion[:2, :2].T @ motion[:2, 2]


class Measured(NamedTuple):
    """``linked`` is false where the motion starts at a frame that could not be placed itself."""

    motion: np.ndarray
    linked: bool


class GroundMotion(ABC):
    """Follows the ground through frames. ``view`` is as the latest frame saw it."""

    def __init__(self, view: View | PixelView) -> None:
        self.view = view
        self._letterbox = Letterbox(view.width, view.height, WORKING_SIZE)
        x_scale, y_scale = np.divide(self._letterbox.scaled_size, (view.width, view.height))
        # OpenCV counts pixels from their centres, and boxes from their edges.
        self._to_working = np.array([[x_scale, 0, -0.5], [0, y_scale, -0.5], [0, 0, 1]])
        self._key: Texture | None = None
        self._unplaced: tuple[Texture, float] | None = None
        self._time, self._key_homography, self._key_motion = 0.0, np.eye(3), np.eye(3)

    def texture(self, pixels: np.ndarray) -> Texture:
        return Texture(self._letterbox.resize(pixels))

    def start_at(self, texture: Texture, time: float) -> None:
        """Measures from this frame on, whose own place was not measured."""
        self._set_key(texture, time)

    def _set_key(self, texture: Texture, time: float) -> None:
        self._key, self._time, self._unplaced = texture, time, None
        self._key_homography, self._key_motion = np.eye(3), np.eye(3)

    def forget(self) -> None:
        """Gives up the last frame that was placed, as too old to share any ground."""
        self._key = None

    def measure(self, texture: Texture, time: float, search: bool = True) -> Measured | None:
        """The motion since the last frame that was placed, or else since the frame before, or None."""
        unplaced = self._unplaced
        if (motion := self._from_key(texture, time, search and unplaced is None)) is not None:
            return Measured(motion, linked=True)
        if unplaced:
            earlier = self._key, self._time, self._key_homography, self._key_motion
            self.start_at(*unplaced)
            if (motion := self._from_key(texture, time, search=False)) is not None:
                return Measured(motion, linked=False)
            self._key, self._time, self._key_homography, self._key_motion = earlier
        self._unplaced = texture, time
        return None

    def _from_key(self, texture: Texture, time: float, search: bool) -> np.ndarray | None:
        if self._key is None:
            return None
        elapsed = max(time - self._time, 1e-6)
        long_shots = (shot @ self._key_homography for shot in self._long_shots(elapsed)) if search else ()
        match = register(self._key, texture, self._guess(elapsed) @ self._key_homography, long_shots)
        if match is None:
            return None
        is_new_key = bool(np.hypot(*(match.after - match.before).T).mean() > KEY_SHIFT)
        if (since_key := self._motion(match, is_new_key)) is None:
            return None
        motion = since_key @ np.linalg.inv(self._key_motion)
        self._note_pace(motion, elapsed)
        self._time, self._key_homography, self._key_motion, self._unplaced = time, match.homography, since_key, None
        if is_new_key:
            self._set_key(texture, time)
        return motion

    @abstractmethod
    def _motion(self, match: Match, is_new_key: bool) -> np.ndarray | None:
        """The motion since the key frame, or None if no ground could move so."""

    @abstractmethod
    def _note_pace(self, motion: np.ndarray, elapsed: float) -> None: ...

    @abstractmethod
    def _guess(self, elapsed: float) -> np.ndarray:
        """The homography, in working pixels, of going on at the same pace."""

    @abstractmethod
    def _long_shots(self, elapsed: float) -> Iterator[np.ndarray]:
        """Those of other distances in the direction of travel."""


class PixelMotion(GroundMotion):
    def __init__(self, view: PixelView) -> None:
        super().__init__(view)
        self._rate = np.zeros((3, 3))

    def _motion(self, match: Match, is_new_key: bool) -> np.ndarray:
        return np.linalg.inv(self._to_working) @ match.homography @ self._to_working

    def _note_pace(self, motion: np.ndarray, elapsed: float) -> None:
        # Over flat ground, the homography of straight travel is linear in the distance.
        self._rate = (self._to_working @ motion @ np.linalg.inv(self._to_working) - np.eye(3)) / elapsed

    def _guess(self, elapsed: float) -> np.ndarray:
        return np.eye(3) + self._rate * elapsed

    def _long_shots(self, elapsed: float) -> Iterator[np.ndarray]:
        centre = np.array([self._letterbox.scaled_size]) / 2
        shift = np.hypot(*(transformed(centre, self._guess(elapsed)) - centre)[0])
        if shift > KEY_SHIFT:
            yield from (self._guess(elapsed * pixels / shift) for pixels in range(40, 250, 8))


class MetricMotion(GroundMotion):
    """Also estimates each frame's pitch and bank, and their lasting part, with an extended Kalman filter.

    Only at the true angles does all the ground move as one rigid sheet. So shake is taken out of the plants' places,
    and a camera file whose tilt or roll is off is corrected.
    """

    view: View

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._level, self._speed = view, 0.0
        self._lens = self._to_working @ view.lens[0]
        # The pitch and bank of the mount, and those of the key frame.
        self._angles: np.ndarray = np.zeros(4)
        self._covariance = np.kron([[MOUNT_ERROR**2] * 2, [MOUNT_ERROR**2, MOUNT_ERROR**2 + SHAKE**2]], np.eye(2))
        self._straightening = None
        if view.camera.distortion:
            self._straightening = cv2.initUndistortRectifyMap(
                self._lens, view.lens[1], np.eye(3), self._lens, self._letterbox.scaled_size, cv2.CV_16SC2
            )

    @property
    def mount_error_deg(self) -> tuple[float, float]:
        """By how much the camera's lasting pitch and bank differ from its file's."""
        return degrees(self._angles[0]), degrees(self._angles[1])

    def texture(self, pixels: np.ndarray) -> Texture:
        pixels = self._letterbox.resize(pixels)
        return Texture(cv2.remap(pixels, *self._straightening, cv2.INTER_LINEAR) if self._straightening else pixels)

    def start_at(self, texture: Texture, time: float) -> None:
        super().start_at(texture, time)
        self._angles[2:] = self._angles[:2]
        self._covariance = np.kron(np.ones((2, 2)), self._covariance[:2, :2]) + np.diag([0, 0, SHAKE**2, SHAKE**2])
        self.view = self._level.leaning(*self._angles[:2])

    def _note_pace(self, motion: np.ndarray, elapsed: float) -> None:
        self._speed = machine_shift(motion)[0] / elapsed

    def _guess(self, elapsed: float) -> np.ndarray:
        return self._advancing(self._speed * elapsed)

    def _long_shots(self, elapsed: float) -> Iterator[np.ndarray]:
        distances = np.arange(0.15, 0.65, 0.03) * self._level.length * (-1 if self._speed < 0 else 1)
        return map(self._advancing, [*distances, *-distances] if not self._speed else distances)

    def _advancing(self, metres: float) -> np.ndarray:
        from_ground = self._lens @ self.view.axes * (1, 1, self._level.camera.height_m)
        return from_ground @ rigid_motion(metres) @ np.linalg.inv(from_ground)

    def _motion(self, match: Match, is_new_key: bool) -> np.ndarray | None:
        """Gauss-Newton over the mount's lean, the key frame's, this frame's, and the shift and turn between them."""
        to_rays = np.linalg.inv(self._lens).T @ self._level.axes
        before, after = (points @ to_rays[:2] + to_rays[2] for points in (match.before, match.after))
        information = np.zeros((9, 9))
        information[:4, :4] = np.linalg.inv(self._covariance)
        information += SHAKE_INFORMATION
        prior = np.concatenate((self._angles, self._angles[:2], np.zeros(3)))
        state, weight = prior.copy(), sqrt(min(1, INDEPENDENT_MATCHES / len(before)))
        for _ in range(8):
            residuals, jacobian = self._residuals(before, after, state)
            if len(residuals) < len(before):  # half of the matches lie above the horizon
                return None
            jacobian = jacobian * weight
            posterior = information + jacobian.T @ jacobian
            change = np.linalg.solve(posterior, information @ (prior - state) - jacobian.T @ residuals * weight)
            state += change
            if abs(change).max() < SETTLED_CHANGE:
                break
        if not sqrt(2 * np.mean((residuals + jacobian @ change / weight) ** 2)) < WORST_FIT_PIXELS:
            return None
        self.view = self._level.leaning(*state[4:6])
        if is_new_key:
            kept = [0, 1, 4, 5]
            self._angles = state[kept]
            self._covariance = np.linalg.inv(posterior)[np.ix_(kept, kept)] + CREEP**2 * np.eye(4)
        return rigid_motion(*state[6:])

    def _residuals(self, before: np.ndarray, after: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each match misses, in working pixels, and the derivatives of that by the state."""
        height = self._level.camera.height_m
        before, after = before @ lean_rotation(*state[2:4]).T, after @ lean_rotation(*state[4:6]).T
        below_horizon = np.minimum(before[:, 2], after[:, 2]) > 0.05
        (starts, start_slopes), (ends, end_slopes) = (
            _on_ground(rays[below_horizon], height) for rays in (before, after)
        )
        motion = rigid_motion(*state[6:])
        moved, rotation = transformed(starts, motion), motion[:2, :2]
        jacobian = np.zeros((len(starts), 2, 9))
        jacobian[..., 2:4], jacobian[..., 4:6] = rotation @ start_slopes, -end_slopes
        jacobian[..., 6:8], jacobian[..., 8] = -rotation, moved[:, ::-1] * (1, -1)
        # Far ground is measured coarsely, so each miss is weighed as the angle that it makes at the lens.
        to_pixels = np.linalg.inv(end_slopes) * self._lens[0, 0]
        return (to_pixels @ (moved - ends)[..., None]).ravel(), (to_pixels @ jacobian).reshape(-1, 9)


def _on_ground(rays: np.ndarray, height: float) -> tuple[np.ndarray, np.ndarray]:
    """(N, 2) ground points, and (N, 2, 2) how they move with a radian of pitch and one of bank."""
    points = rays[:, :2] * (height / rays[:, 2:])
    return points, -(height * np.eye(2) + points[:, :, None] * points[:, None] / height)
