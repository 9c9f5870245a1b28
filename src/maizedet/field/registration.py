"""Finds the same ground in two frames, leaving out whatever is fixed to the machine."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

# The long side at which frames are compared. All lengths here are in pixels of that size.
WORKING_SIZE = 320
CELL, WINDOW, INLIER_DISTANCE, STILL_DISTANCE = 20, 13, 1.5, 0.6
# After normalising, grey levels spread by about so much.
CONTRAST, LEAST_CORNER = 40, 1e-3
# Two patches are alike if they differ by less than this share of their own contrast. Unrelated ones differ by more.
MOST_DIFFERENCE = 0.8
# Of the corners that were tried, so many must agree for a motion, for the search to end, and for a standstill.
LEAST_MATCHES, LEAST_SHARE, AMPLE_SHARE, STILL_SHARE = 12, 0.15, 0.4, 0.6
# RANSAC's limits. Most flows that pass the test of likeness are right, and far fewer matches of features.
FLOW_TRIALS, FEATURE_TRIALS = 60, 1000
# Between overlapping frames, no piece of ground grows or shrinks in area by more than this factor.
MOST_ZOOM = 20
# Nor does it move by more than this share of the frame.
MOST_SHIFT = 0.8


class Match(NamedTuple):
    """A homography from one frame to the next, and the (N, 2) points of each that agree with it."""

    homography: np.ndarray
    before: np.ndarray
    after: np.ndarray


def transformed(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """(N, 2) points through a homography whose determinant is positive. One that passes its horizon becomes NaN."""
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / np.where(mapped[:, 2:] > 1e-9, mapped[:, 2:], np.nan)


class Texture:
    """A frame's RGB pixels at the working size, with its lighting evened out."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), (3, 3), 0)
        detail = grey - cv2.blur(grey, (21, 21))
        spread = cv2.blur(np.abs(detail), (21, 21)) + 1
        self.grey = cv2.convertScaleAbs(np.maximum(detail / spread, -3), alpha=CONTRAST, beta=128)
        self.size = pixels.shape[1], pixels.shape[0]

    @cached_property
    def corners(self) -> np.ndarray:
        """The best corner of each cell, so that the machine's sharp edges cannot outvote the soil."""
        strength = cv2.cornerMinEigenVal(self.grey, 5)
        margin = WINDOW // 2
        columns, rows = (max(side - 2 * margin, 0) // CELL for side in self.size)
        cells = strength[margin : margin + rows * CELL, margin : margin + columns * CELL]
        cells = cells.reshape(rows, CELL, columns, CELL).swapaxes(1, 2).reshape(rows, columns, CELL * CELL)
        row, column = np.nonzero(cells.max(axis=2) > LEAST_CORNER)
        down, right = np.divmod(cells.argmax(axis=2)[row, column], CELL)
        x, y = margin + column * CELL + right, margin + row * CELL + down
        # Leaves are nearer than the ground, and so seem to move faster. They serve only where little soil shows.
        red, green, blue = self.pixels[y, x].T.astype(float)
        soil = green <= 1.05 * np.maximum(red, blue) + 4
        return np.column_stack((x, y)).astype(np.float32)[soil | (soil.sum() < 4 * LEAST_MATCHES)]

    @cached_property
    def contrast(self) -> np.ndarray:
        return cv2.blur(cv2.absdiff(self.grey, np.full_like(self.grey, 128)), (WINDOW, WINDOW))

    def repeats(self, other: 'Texture') -> bool:
        """Whether it is the same picture again, as a frozen camera sends it."""
        return cv2.norm(self.pixels, other.pixels, cv2.NORM_L1) < 0.1 * self.pixels.size


def register(before: Texture, after: Texture, guess: np.ndarray, long_shots: Iterable[np.ndarray] = ()) -> Match | None:
    """The ground's motion, tried first near the ``guess``, or None where the frames share no ground.

    ``long_shots`` are further guesses, for when no search finds anything. What stands still in the picture counts as
    ground only if nothing else moves as ground does.
    """
    best = None
    for rough in _rough_motions(before, after, guess):
        flow = _Flow(before, after, rough)
        match = flow.moving()
        if match and len(match.before) >= AMPLE_SHARE * flow.tried:
            return match
        if match and (best is None or len(match.before) > len(best.before)):
            best = match
    if best is None and (still := _Flow(before, after, np.eye(3)).still()):
        return still
    best = best or next(filter(None, (_Flow(before, after, shot).moving() for shot in long_shots)), None)
    return best and (_Flow(before, after, best.homography).moving() or best)


def _rough_motions(before: Texture, after: Texture, guess: np.ndarray) -> Iterator[np.ndarray]:
    """The cheapest first. Phase correlation suits a view from above, and ORB features a slanted one."""
    yield guess
    yield from _shifts(before, after)
    if (homography := _from_features(before, after)) is not None:
        yield homography


class _Flow:
    """Lucas-Kanade flow of one frame's corners, after a guess has undone most of the motion."""

    def __init__(self, before: Texture, after: Texture, guess: np.ndarray) -> None:
        expected = transformed(before.corners, guess)
        inside = ((expected > WINDOW / 2) & (expected < np.subtract(after.size, WINDOW / 2))).all(axis=1)
        self.tried = int(inside.sum())
        self.before = self.after = np.zeros((0, 2))
        if self.tried >= LEAST_MATCHES:
            starts = before.corners[inside]
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            undone = cv2.warpPerspective(after.grey, guess, before.size, flags=flags, borderValue=(128,))
            ends, found, differences = cv2.calcOpticalFlowPyrLK(  # type: ignore[call-overload]
                before.grey, undone, starts, None, winSize=(WINDOW, WINDOW), maxLevel=2, criteria=(3, 10, 0.03)
            )
            contrasts = before.contrast[starts[:, 1].astype(int), starts[:, 0].astype(int)]
            differences[found != 1] = np.inf  # OpenCV leaves those undefined
            alike = differences[:, 0] < MOST_DIFFERENCE * contrasts
            self.before, self.after = starts[alike].astype(float), transformed(ends[alike], guess)
        self.distances = np.hypot(*(self.after - self.before).T)

    def moving(self) -> Match | None:
        moved = self.distances > STILL_DISTANCE
        match = _consensus(self.before[moved], self.after[moved], INLIER_DISTANCE, FLOW_TRIALS)
        return match if match and len(match.before) >= LEAST_SHARE * self.tried else None

    def still(self) -> Match | None:
        """Most of the picture must agree, or it may be the machine alone, over blurred ground."""
        stayed = self.distances < 2 * STILL_DISTANCE
        if stayed.sum() < max(LEAST_MATCHES, STILL_SHARE * self.tried):
            return None
        return Match(np.eye(3), self.before[stayed], self.before[stayed])


def _shifts(before: Texture, after: Texture) -> Iterator[np.ndarray]:
    """The correlation's highest peak apart from standing still. It wraps round, so a large shift has two readings."""
    first, second = (cv2.dft(one.grey - np.float32(128), flags=cv2.DFT_COMPLEX_OUTPUT) for one in (before, after))
    product = cv2.mulSpectrums(second, first, 0, conjB=True)
    product = product / (np.hypot(product[..., :1], product[..., 1:]) + 1e-6)
    surface = cv2.GaussianBlur(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT), (0, 0), 1.5)
    surface[np.ix_(range(-3, 4), range(-3, 4))] = 0
    readings = [
        [shift for shift in (peak, peak - side) if abs(shift) < MOST_SHIFT * side]
        for peak, side in zip(cv2.minMaxLoc(surface)[3], after.size, strict=True)
    ]
    for right in readings[0]:
        for down in readings[1]:
            yield np.array([[1.0, 0, right], [0, 1, down], [0, 0, 1]])


def _from_features(before: Texture, after: Texture) -> np.ndarray | None:
    # What has not changed is the machine, whose sharp corners would take the place of the soil's.
    changed = cv2.blur(cv2.absdiff(before.grey, after.grey), (WINDOW, WINDOW)) > MOST_DIFFERENCE * before.contrast
    mask = cv2.erode(changed * np.uint8(255), np.ones((5, 5), np.uint8))
    orb = cv2.ORB.create(1200, nlevels=3, edgeThreshold=15, patchSize=21)
    (first_points, first), (second_points, second) = (orb.detectAndCompute(one.grey, mask) for one in (before, after))
    if first is None or second is None:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(first, second, k=2)
    distinct = [pair[0] for pair in pairs if len(pair) == 2 and pair[0].distance < 0.85 * pair[1].distance]
    starts = np.reshape([first_points[one.queryIdx].pt for one in distinct], (-1, 2))
    ends = np.reshape([second_points[one.trainIdx].pt for one in distinct], (-1, 2))
    moved = np.hypot(*(ends - starts).T) > 2 * INLIER_DISTANCE
    match = _consensus(starts[moved], ends[moved], 2 * INLIER_DISTANCE, FEATURE_TRIALS)
    return match.homography if match else None


def _consensus(before: np.ndarray, after: np.ndarray, distance: float, trials: int) -> Match | None:
    if len(before) < LEAST_MATCHES:
        return None
    homography, inliers = cv2.findHomography(before, after, cv2.RANSAC, distance, maxIters=trials)
    if (
        homography is None
        or inliers.sum() < LEAST_MATCHES
        or not abs(determinant := np.linalg.det(np.asarray(homography, float))) > 1e-9
    ):
        return None
    homography, agree = homography / np.cbrt(determinant), inliers[:, 0] == 1
    zooms = (before[agree] @ homography[2, :2] + homography[2, 2]) ** 3
    is_plausible = zooms.min() > 1 / MOST_ZOOM and zooms.max() < MOST_ZOOM
    return Match(homography, before[agree], after[agree]) if is_plausible else None
