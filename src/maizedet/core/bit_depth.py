"""The one rule by which pixels of any depth become RGB bytes. docs/prediction.md states it for users."""

from math import ceil, sqrt

import cv2
import numpy as np

# The value of white at 8, 10, 12, 14 and 16 bits. Floats may also have it at 1.
FULL_SCALES = (2**8, 2**10, 2**12, 2**14, 2**16)
# Mapping software fills what it did not see with 0, 65535, NaN, or a number from -9999 down or near the largest float.
FILL_VALUES, LOWEST_DATA, HIGHEST_DATA = (0, 65535), -9999, 1e30
OUTLIER_PERCENT = 0.01
SAMPLED_PIXELS, BLOCK_ROWS = 2**21, 256

Extremes = tuple[float, float]


def to_rgb_bytes(values: np.ndarray, no_data: float | None = None, extremes: Extremes | None = None) -> np.ndarray:
    """From (height, width) or (height, width, bands) numbers: grey or RGB, each perhaps with one more band.

    ``extremes`` are the ``black_and_white`` of the photo that these are a part of.
    """
    values = _colour_bands(values)
    if values.dtype != np.uint8:
        black, white = extremes or black_and_white(values, no_data)
        levels = np.empty(values.shape, np.uint8)
        for row in range(0, len(values), BLOCK_ROWS):  # a float copy of a whole mosaic would not fit in memory
            shares = (_as_floats(values[row : row + BLOCK_ROWS], no_data) - black) / (white - black)
            levels[row : row + BLOCK_ROWS] = (256 * _without_hot_pixels(shares)).clip(0, 255)
        values = levels
    return np.ascontiguousarray(values) if values.shape[2] == 3 else cv2.cvtColor(values, cv2.COLOR_GRAY2RGB)


def _colour_bands(values: np.ndarray) -> np.ndarray:
    values = np.atleast_3d(values)
    return values[..., :3] if values.shape[2] > 2 else values[..., :1]


def _as_floats(values: np.ndarray, no_data: float | None) -> np.ndarray:
    """With minus infinity where there is no data, which comes out black."""
    with np.errstate(over='ignore'):
        floats = values.astype(np.float32)
        floats[~((floats > LOWEST_DATA) & (floats < HIGHEST_DATA)) | (floats == np.float32(no_data))] = -np.inf
    return floats


def _without_hot_pixels(shares: np.ndarray) -> np.ndarray:
    """A lone value that is a whole range past black or white would pass for a small object, so it takes the median."""
    far_out = (shares < -1) | (shares > 2)
    if not far_out.any():
        return shares
    nearby = cv2.boxFilter(far_out.astype(np.uint8), -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    lone = far_out & (nearby.reshape(shares.shape) == 1)
    return np.where(lone, cv2.medianBlur(shares, 3).reshape(shares.shape), shares)


def black_and_white(values: np.ndarray, no_data: float | None) -> Extremes:
    values = _colour_bands(values)
    step = ceil(sqrt(values.shape[0] * values.shape[1] / SAMPLED_PIXELS))
    sample = _as_floats(np.ascontiguousarray(values[::step, ::step]), no_data)
    is_grey, is_float = bool((sample[..., :1] == sample).all()), values.dtype.kind == 'f'
    for fill in FILL_VALUES:
        sample[(sample == fill).all(axis=2)] = -np.inf
    smooth = cv2.medianBlur(sample, 3)  # hot and dead pixels do not set the range, but small warm objects do
    data = smooth[np.isfinite(smooth)]
    if not data.size:
        return 0, 1 if is_float else FULL_SCALES[-1]
    low, high = np.percentile(data, (OUTLIER_PERCENT, 100 - OUTLIER_PERCENT)).tolist()
    scales = (1, *FULL_SCALES) if is_float else FULL_SCALES
    full_scale = next((scale for scale in scales if high <= scale), high)
    if is_grey and high > low and (low < 0 or high - low < full_scale / 2):
        return low, high
    if not is_grey and is_float and 0 < high < full_scale / 2:
        return 0, high
    return 0, full_scale
