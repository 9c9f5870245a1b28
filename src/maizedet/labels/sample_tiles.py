"""Tiles that stand in for their photos, where a model that works in tiles needs typical inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import ceil

import numpy as np

from maizedet.core.rasters import scattered_tiles
from maizedet.core.sampling import evenly_spread
from maizedet.core.threads import map_in_threads
from maizedet.core.windows import Size, TileGrid

from .dataset import Photo


@dataclass(frozen=True, eq=False)
class SampleTile:
    """Has a photo's ``size`` and ``pixels``."""

    image: np.ndarray

    @property
    def size(self) -> Size:
        return self.image.shape[1], self.image.shape[0]

    def pixels(self, long_side: int | None = None) -> np.ndarray:
        return self.image


def sample_inputs(photos: Sequence[Photo], tile: int | None, img_size: int, count: int) -> Sequence[Photo | SampleTile]:
    """Up to ``count`` of the photos, or with a ``tile``, of their tiles that are not blank."""
    photos = evenly_spread(photos, count)
    if not (tile and photos):
        return photos

    def tiles_of(photo: Photo) -> list[SampleTile]:
        with photo.raster(img_size / tile) as raster:
            views = islice(scattered_tiles(raster, TileGrid(photo.size, tile), img_size), ceil(count / len(photos)))
            return [SampleTile(pixels.copy()) for _, pixels in views]  # a view would keep the whole photo

    return evenly_spread([one for tiles in map_in_threads(tiles_of, photos, 'sampling tiles') for one in tiles], count)
