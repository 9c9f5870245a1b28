"""Choosing, from the labels' sizes, between whole photos and crops at a larger scale."""

import numpy as np

from maizedet.core.windows import aligned

from .dataset import Photo, boxes_of
from .sizes import MIN_BOX_PIXELS

# An object's size is the root of its area. The rules go by this quantile, so that small ones count beside large ones.
SMALL_SHARE = 0.25
# Whole photos serve where those objects fill a cell of the finest common level, and the thinnest can be seen.
LEAST_SIZE, LEAST_WIDTH = 8, 2.5
# On crops they get this share of the input's side, so that a larger input still buys accuracy with time.
SIZE_ON_CROPS = 1 / 27
# Crops are not worth it for less of a gain in scale than this, unless the objects are too thin to learn without.
LEAST_GAIN = 2.5


def choose_tile(photos: list[Photo], img_size: int, oriented: bool) -> int | None:
    """The side of the crops in pixels of the photos, or None for whole photos. No photo is enlarged."""
    sides = boxes_of([shape for photo in photos for shape in photo.objects], oriented)[:, 2:4]
    if not len(sides):
        return None
    long_sides = np.repeat([max(photo.size) for photo in photos], [len(photo.objects) for photo in photos])
    measures = np.column_stack((np.sqrt(sides.prod(axis=1)), sides.min(axis=1)))
    size, width = np.quantile(measures, SMALL_SHARE, axis=0)
    whole_size, whole_width = np.quantile(measures * img_size / long_sides[:, None], SMALL_SHARE, axis=0)
    if whole_size >= LEAST_SIZE and whole_width >= LEAST_WIDTH:
        return None
    tile = aligned(max(img_size, min(size / SIZE_ON_CROPS, img_size * width / (2 * LEAST_WIDTH))))
    gain = np.median(long_sides) / tile
    is_lost = np.median(measures[:, 1] * img_size / long_sides) < MIN_BOX_PIXELS
    return tile if gain >= LEAST_GAIN or (is_lost and gain > 1) else None
