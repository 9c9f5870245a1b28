"""Random crops of large photos, at one scale. Nothing is written to disk."""

from typing import NamedTuple

import numpy as np

from maizedet.core.boxes import to_corners, to_xyxy
from maizedet.core.rasters import Raster, read_tile
from maizedet.core.windows import window_round
from maizedet.labels import Photo

from .mosaic import crop_boxes

# This share of the crops holds an object. The others lie anywhere, so that sparse photos give background too.
OBJECT_SHARE = 0.5
# An epoch covers the photos' area once, but with no more crops than this, or than so many for each photo.
MOST_CROPS, MOST_CROPS_A_PHOTO = 2000, 4


def crop_counts(photos: list[Photo], tile: int) -> list[int]:
    """How many crops of each photo make an epoch."""
    areas = [max(1, photo.size[0] / tile) * max(1, photo.size[1] / tile) for photo in photos]
    share = min(1.0, max(MOST_CROPS, MOST_CROPS_A_PHOTO * len(photos)) / max(1, sum(areas)))
    return [max(1, round(area * share)) for area in areas]


class Crop(NamedTuple):
    """RGB bytes with the long side at ``img_size``, and the (N, 5) boxes that show there, with their labels."""

    pixels: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray


class Cropper:
    """For one photo, with its (N, 5) boxes and their labels."""

    def __init__(self, boxes: np.ndarray, labels: np.ndarray, tile: int, img_size: int, oriented: bool) -> None:
        self.boxes, self.bounds, self.labels = boxes, to_xyxy(boxes), labels
        self.tile, self.img_size, self.oriented = tile, img_size, oriented

    def __call__(self, raster: Raster, rng: np.random.Generator) -> Crop:
        if len(self.boxes) and rng.random() < OBJECT_SHARE:
            centre = self.boxes[rng.integers(len(self.boxes)), :2] + rng.uniform(-0.45, 0.45, 2) * self.tile
        else:
            centre = rng.random(2) * raster.size
        window = window_round(centre, raster.size, self.tile)
        near = ((self.bounds[:, 2:] > window.bounds[:2]) & (self.bounds[:, :2] < window.bounds[2:])).all(axis=1)
        corners = (to_corners(self.boxes[near]) - window[:2]) * (self.img_size / self.tile)
        boxes, visible = crop_boxes(corners, self.img_size, self.oriented)
        return Crop(read_tile(raster, window, self.tile, self.img_size), boxes[visible], self.labels[near][visible])
