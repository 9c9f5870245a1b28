"""A camera file from points on the ground whose places are known: marked ones, or a chessboard's corners."""

from dataclasses import dataclass
from math import atan2, degrees, hypot
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from maizedet.core.errors import UserError
from maizedet.core.parsing import LabelError, naming

from .camera import LIMITS, Camera
from .tables import Columns, read_columns

POINT_COLUMNS: Columns = {
    'x': {'x': 1, 'xpx': 1, 'pixelx': 1, 'u': 1},
    'y': {'y': 1, 'ypx': 1, 'pixely': 1, 'v': 1},
    'along_m': {'alongm': 1, 'alongcm': 0.01, 'alongmm': 0.001},
    'across_m': {'acrossm': 1, 'acrosscm': 0.01, 'acrossmm': 0.001},
}
FACINGS = {'ahead': 0, 'right': 90, 'behind': 180, 'left': -90}
# Focal lengths that are tried, and the one that is taken where the points cannot tell, as shares of the long side.
FOCAL_RANGE, USUAL_FOCAL, FOCAL_STEPS = (0.25, 6.0), 0.8, 60
# How well a person marks a point, and how well a chessboard's corner is found, as shares of the long side.
MARKING_ERROR, CORNER_ERROR = 1 / 1000, 1 / 4000
# Radial distortion is fitted to so many points, if they reach this far out and it halves their error.
DISTORTION_POINTS, DISTORTION_REACH = 12, 0.3
# A fit is refused if it misses by this share of the photo, or at any point by this far for each metre of height.
WORST_MISS, WORST_ERROR_M = 0.03, 0.03
TRIALS = 12


class GroundPoints(NamedTuple):
    """(N, 2) pixels, their metres along and across, and the pixels' error as a share of the photo's long side."""

    pixels: np.ndarray
    ground: np.ndarray
    error: float


@dataclass(frozen=True)
class Calibration:
    """A fitted camera, and how good it is.

    Args:
        camera: The camera.
        errors_cm: How far from its given place the camera puts each point.
        view_error_cm: The error to expect over the whole view, which grows away from the points.
        position_m: The point under the lens, along and across from the points' own origin.
        focal_is_assumed: Whether the points fix only the ratio of the focal length to the height.
    """

    camera: Camera
    errors_cm: np.ndarray
    view_error_cm: float
    position_m: tuple[float, float]
    focal_is_assumed: bool

    @property
    def error_cm(self) -> float:
        """The root mean square of the points' errors."""
        return float(np.sqrt(np.mean(self.errors_cm**2)))

    def __str__(self) -> str:
        camera = self.camera
        lines = [
            f'{camera.height_m:.3f} m high; tilt {camera.tilt_deg:.1f}, yaw {camera.yaw_deg:z.1f} and roll '
            f'{camera.roll_deg:z.1f} degrees; focal length {camera.focal_px:.0f} px',
            f'error: {self.error_cm:.2f} cm at the {len(self.errors_cm)} points (worst {self.errors_cm.max():.2f} cm), '
            f'and about {self.view_error_cm:.2f} cm over the view',
        ]
        if self.focal_is_assumed:
            lines.append(
                'from this angle the points fix only the ratio of focal length to height, so the focal length is '
                'assumed. Distances on the ground do not depend on it; --height sets both'
            )
        return '\n'.join(lines)


def read_points(path: Path, size: tuple[int, int]) -> GroundPoints:
    with naming(path):
        lines, values = read_columns(path, POINT_COLUMNS)
        for line, (x, y) in zip(lines, values[:, :2], strict=True):
            if not (0 <= x <= size[0] and 0 <= y <= size[1]):
                raise LabelError(f'({x:g}, {y:g}) lies outside the photo of {size[0]} x {size[1]}', f'line {line}')
        if len(np.unique(values[:, 2:], axis=0)) < 4:
            raise LabelError('it needs at least four different points, as x,y,along_m,across_m')
    return GroundPoints(values[:, :2], values[:, 2:], MARKING_ERROR)


def find_chessboard(pixels: np.ndarray, corners: tuple[int, int], square: float, facing: str) -> GroundPoints:
    """The board's edges lie along and across the travel. ``facing`` says roughly where the top of the picture is."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    found, places = cv2.findChessboardCornersSB(grey, corners, flags=cv2.CALIB_CB_EXHAUSTIVE)
    if not found:
        raise UserError(
            f'no chessboard of {corners[0]} x {corners[1]} inner corners was found. Count the corners where four '
            'squares meet, and keep the whole board in view'
        )
    places = places.reshape(-1, 2).astype(float) + 0.5  # OpenCV counts pixels from their centres
    board = np.mgrid[: corners[1], : corners[0]].reshape(2, -1).T * square
    to_board = cv2.findHomography(places, board)[0]
    middle, above, beside = cv2.perspectiveTransform(
        (places.mean(axis=0) + np.array([[[0, 0], [0, -1], [1, 0]]])), to_board
    )[0]
    up, right = above - middle, beside - middle
    if up[0] * right[1] < up[1] * right[0]:  # across must lie to the right of along
        board, up = board * (1, -1), up * (1, -1)
    for _ in range(round((FACINGS[facing] - degrees(atan2(up[1], up[0]))) / 90) % 4):
        board = board[:, ::-1] * (-1, 1)
    return GroundPoints(places, board, CORNER_ERROR)


class _Pose(NamedTuple):
    error: float  # the sum of squared pixels
    focal: float
    distortion: float
    axes: np.ndarray
    position: np.ndarray  # along, across and down


def fit_camera(points: GroundPoints, size: tuple[int, int], height: float | None = None) -> Calibration:
    """The optical centre is taken to be the photo's centre. A known ``height`` helps to fix the focal length."""
    _check_spread(points)
    noise = points.error * max(size)
    pose = _best_pose(points, size, height, noise, 0)
    reach = np.hypot(*(points.pixels - np.divide(size, 2)).T).max() / max(size)
    if len(points.pixels) >= DISTORTION_POINTS and reach > DISTORTION_REACH:
        bent = _with_distortion(points, size, pose)
        if bent and bent.error < pose.error / 4:
            pose = _best_pose(points, size, height, noise, bent.distortion / bent.focal**2)
    if not np.sqrt(pose.error / len(points.pixels)) < WORST_MISS * max(size):
        raise UserError('no camera over flat ground fits these points; check that each pixel goes with its distances')
    if pose.position[2] > 0:
        raise UserError('the points are mirrored, or two are swapped: across_m must rise to the right of the travel')
    lowest, highest = LIMITS['height_m'][:2]
    if not lowest <= -pose.position[2] <= highest:
        raise UserError(f'these points put the camera {-pose.position[2]:.3g} m high; give their distances in metres')
    camera = _camera(pose, size)
    view = camera.view(*size)
    errors = np.hypot(*(view.to_ground(points.pixels) + pose.position[:2] - points.ground).T)
    if not errors.max() < WORST_ERROR_M * max(1, camera.height_m):
        raise UserError(
            f'no camera over flat ground fits these points: point {np.nan_to_num(errors, nan=np.inf).argmax() + 1} is '
            f'{100 * np.nanmax(errors):.1f} cm off. Check each pixel and distance, their unit, and --height'
        )
    other = _pose(points, size, pose.focal * 1.5, pose.distortion * 1.5**2)
    is_assumed = height is None and other.error - pose.error < 4 * noise**2
    view_error = _view_error(points, camera, size, max(noise, np.sqrt(pose.error / (2 * len(errors) - 7))))
    return Calibration(camera, 100 * errors, 100 * view_error, (pose.position[0], pose.position[1]), is_assumed)


def _check_spread(points: GroundPoints) -> None:
    """Leaves out each point in turn, since three of four on a line fix no camera either."""
    for index in range(len(points.ground)) if len(points.ground) < DISTORTION_POINTS else (0,):
        rest = np.delete(points.ground, index, axis=0)
        long, short = np.linalg.svd(rest - rest.mean(axis=0), compute_uv=False)
        if not short > 0.03 * long:
            raise UserError(
                'the points lie nearly on one line; spread them over the view, as the corners of a rectangle'
            )


def _lens(size: tuple[int, int], focal: float) -> np.ndarray:
    return np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])


def _in_space(points: GroundPoints) -> np.ndarray:
    return np.column_stack((points.ground, np.zeros(len(points.ground))))


def _pose(points: GroundPoints, size: tuple[int, int], focal: float, distortion: float) -> _Pose:
    space, pixels = _in_space(points), np.ascontiguousarray(points.pixels)
    lens = _lens(size, focal), np.array([distortion, 0, 0, 0])
    _, rotation, shift = cv2.solvePnP(space, pixels, *lens)
    error = ((cv2.projectPoints(space, rotation, shift, *lens)[0][:, 0] - pixels) ** 2).sum()
    axes = cv2.Rodrigues(rotation)[0]
    return _Pose(float(np.nan_to_num(error, nan=np.inf)), focal, distortion, axes, -axes.T @ shift[:, 0])


def _best_pose(points: GroundPoints, size: tuple[int, int], height: float | None, noise: float, bend: float) -> _Pose:
    """Searches the focal length ever more finely. ``bend`` is the distortion for each squared pixel of it."""

    def cost(pose: _Pose) -> float:
        if height:
            return pose.error / noise**2 + ((abs(pose.position[2]) / height - 1) / 0.005) ** 2
        return pose.error / noise**2 + np.log(pose.focal / (USUAL_FOCAL * max(size))) ** 2

    low, high = np.multiply(FOCAL_RANGE, max(size))
    for _ in range(2):
        focals = np.geomspace(low, high, FOCAL_STEPS)
        best = min((_pose(points, size, focal, bend * focal**2) for focal in focals), key=cost)
        low, high = best.focal * focals[0] / focals[1], best.focal * focals[1] / focals[0]
    return best


def _with_distortion(points: GroundPoints, size: tuple[int, int], start: _Pose) -> _Pose | None:
    flags = cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_PRINCIPAL_POINT | cv2.CALIB_FIX_ASPECT_RATIO
    flags |= cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K2 | cv2.CALIB_FIX_K3
    space, pixels = [_in_space(points).astype(np.float32)], [points.pixels.astype(np.float32)]
    _, lens, distortion, _, _ = cv2.calibrateCamera(
        space, pixels, size, _lens(size, start.focal), np.zeros(5), flags=flags
    )
    return _pose(points, size, lens[0, 0], float(distortion.flat[0])) if lens[0, 0] > 0 else None


def _camera(pose: _Pose, size: tuple[int, int]) -> Camera:
    right, down, sight = pose.axes
    tilt = degrees(atan2(sight[2], hypot(sight[0], sight[1])))
    if tilt > 89.99:  # straight down, a roll is the same as a yaw
        yaw, roll = degrees(atan2(-right[0], right[1])), 0.0
    else:
        yaw, roll = degrees(atan2(sight[1], sight[0])), degrees(atan2(right[2], down[2]))
    distortion = (round(float(pose.distortion), 5), 0.0, 0.0, 0.0) if pose.distortion else None
    height, focal = round(float(-pose.position[2]), 4), round(float(pose.focal), 1)
    return Camera(height, round(tilt, 2), focal, round(yaw, 2), None, distortion, size, round(roll, 2))


def _view_error(points: GroundPoints, camera: Camera, size: tuple[int, int], noise: float) -> float:
    """How much the ground in view shifts when the points' pixels are disturbed by their own error."""
    view, rng = camera.view(*size), np.random.default_rng(0)
    ground, marked = view.useful_ground, view.to_ground(points.pixels)
    shifts = []
    for _ in range(TRIALS):
        disturbed = view.to_ground(points.pixels + rng.normal(0, noise, points.pixels.shape))
        if (homography := cv2.findHomography(disturbed, marked)[0]) is not None:
            shifts.append(np.linalg.norm(cv2.perspectiveTransform(ground[None], homography)[0] - ground, axis=1))
    return float(np.sqrt(np.mean(np.square(shifts))))
