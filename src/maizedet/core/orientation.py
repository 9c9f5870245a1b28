"""The eight EXIF orientations."""

from typing import NamedTuple

import cv2
import numpy as np


class Orientation(NamedTuple):
    """The steps, in this order, from the stored pixels to the photo as a viewer shows it."""

    swaps_axes: bool
    mirrors_x: bool
    mirrors_y: bool


ORIENTATIONS = {
    1: Orientation(False, False, False),
    2: Orientation(False, True, False),
    3: Orientation(False, True, True),
    4: Orientation(False, False, True),
    5: Orientation(True, False, False),
    6: Orientation(True, True, False),
    7: Orientation(True, True, True),
    8: Orientation(True, False, True),
}


def apply_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swaps_axes, mirrors_x, mirrors_y = ORIENTATIONS[orientation]
    if swaps_axes:
        pixels = cv2.transpose(pixels)
    if mirrors_x or mirrors_y:
        pixels = cv2.flip(pixels, -1 if mirrors_x and mirrors_y else int(mirrors_x))
    return pixels
