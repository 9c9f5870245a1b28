"""The scale at which a model saw its training photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from statistics import median

from maizedet.core.georeference import metres_per_pixel
from maizedet.core.rasters import Picture
from maizedet.core.sampling import evenly_spread

SAMPLED_PHOTOS = 20


@dataclass(frozen=True)
class WorkingScale:
    """What a model stores, to choose the tiles of a photo of another size.

    Args:
        scale: Pixels of the input for each pixel of a usual training photo.
        photo_size: That photo's width and height.
        long_sides: The least and the greatest long side of the training photos.
        tiled: Whether it was trained on crops at that scale, and not on whole photos.
        metres_per_pixel: The training photos' ground resolution, if they were georeferenced.
    """

    scale: float
    photo_size: list[int]
    long_sides: list[int]
    tiled: bool = False
    metres_per_pixel: float | None = None

    def __post_init__(self) -> None:
        pairs = self.photo_size, self.long_sides
        if not (type(self.tiled) is bool and all(type(pair) is list and len(pair) == 2 for pair in pairs)):
            raise ValueError('the working scale must have two pairs of sizes, and say whether it is of tiles')
        numbers = self.scale, *pairs[0], *pairs[1], 1 if self.metres_per_pixel is None else self.metres_per_pixel
        if not all(type(number) in (int, float) and 1e-6 < number < inf for number in numbers):
            raise ValueError("the working scale's numbers must be positive")


def working_scale_of(photos: Sequence[Picture], img_size: int, tile: int | None) -> WorkingScale:
    """For training on these photos: on crops with that side, or else on whole ones."""
    by_length = sorted(photos, key=lambda photo: max(photo.size))
    usual, long_sides = by_length[len(photos) // 2], [max(by_length[end].size) for end in (0, -1)]
    resolutions = [metres_per_pixel(photo.path) for photo in evenly_spread(photos, SAMPLED_PHOTOS)]
    known = [value for value in resolutions if value]
    resolution = median(known) if len(known) == len(resolutions) else None
    return WorkingScale(img_size / (tile or max(usual.size)), list(usual.size), long_sides, bool(tile), resolution)
