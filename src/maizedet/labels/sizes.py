"""The objects' sizes once their photo is scaled to the network's input, and which are too small to learn."""

import math

import numpy as np

from maizedet.core.errors import UserError, brief
from maizedet.core.progress import log

from .dataset import Photo, boxes_of

MIN_BOX_PIXELS = 2
DEFAULT_IMG_SIZE = 640
IMG_SIZE_STEP = 32
# Fewer objects than this are no reason for a slower input size.
SLIPS_SHARE = 0.005


def _needed_sizes(photos: list[Photo], oriented: bool, tile: int | None = None) -> np.ndarray:
    """For each object, the input size at which its shorter side is ``MIN_BOX_PIXELS``."""
    boxes = boxes_of([shape for photo in photos for shape in photo.objects], oriented)
    long_sides = np.repeat([tile or max(photo.size) for photo in photos], [len(photo.objects) for photo in photos])
    sizes = MIN_BOX_PIXELS * long_sides / np.maximum(boxes[:, 2:4].min(axis=1), 1e-6)
    return sizes.round(1)  # normalised labels are rounded, so a side of 2 pixels may be stored as 1.9999


def usual_object_size(photos: list[Photo], tile: int | None) -> float:
    """The median root of an object's area, as a share of its photo's long side or of the tile."""
    shares = [
        math.sqrt((right - left) * (bottom - top)) / (tile or max(photo.size))
        for photo in photos
        for left, top, right, bottom in (shape.bounds for shape in photo.objects)
    ]
    return max(float(np.median(shares or [0])), 1e-6)


def count_too_small(photos: list[Photo], img_size: int, oriented: bool) -> int:
    """The objects whose shorter side is under ``MIN_BOX_PIXELS`` with their photo's long side at ``img_size``."""
    return int((_needed_sizes(photos, oriented) > img_size).sum())


def size_warning(photos: list[Photo], img_size: int, oriented: bool, tile: int | None = None) -> str | None:
    """What to say about objects that are too small, if there are any. Raises where they are most of the data."""
    needed = _needed_sizes(photos, oriented, tile)
    too_small = int((needed > img_size).sum())
    if not too_small:
        return None
    # Nine in ten, so that one slip of the mouse does not set the size.
    enough = IMG_SIZE_STEP * math.ceil(np.quantile(needed[needed > img_size], 0.9, method='higher') / IMG_SIZE_STEP)
    advice = (
        f'Use --img-size {enough} or more, at which {int((needed <= enough).sum())} of the {len(needed)} are wide '
        f'enough, or train on {"smaller " * bool(tile)}tiles with --tile'
    )
    if too_small < SLIPS_SHARE * len(needed):
        names = np.repeat([photo.name for photo in photos], [len(photo.objects) for photo in photos])
        advice = f'So few may be slips: look at {brief(list(dict.fromkeys(names[needed > img_size])), 3)}'
    message = (
        f'{too_small} of {len(needed)} objects are too small to learn: under {MIN_BOX_PIXELS} pixels wide at an input '
        f'size of {img_size}. {advice}'
    )
    if 2 * too_small > len(needed):
        raise UserError(message)
    return message


def check_learnable(photos: list[Photo], img_size: int, oriented: bool, tile: int | None = None) -> None:
    """Warns of objects that are too small to learn, and refuses photos in which they are the majority."""
    if warning := size_warning(photos, img_size, oriented, tile):
        log.warning(warning)
