"""Rectangles of a photo, and the tiles that cover one."""

from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from .errors import UserError

OVERLAP = 0.2
# Tiles start on multiples of this, which are whole pixels in a JPEG that was decoded at a fraction of its size.
ALIGNMENT = 8
MIN_TILE, MAX_TILE = 32, 2**16

Size = tuple[int, int]
# ``auto``, ``off``, or a tile's side in pixels of the photo.
TileSetting = str | int


class Window(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.width, self.top + self.height


def tile_setting(value: TileSetting) -> TileSetting:
    """The same setting, checked, with a number in place of its digits."""
    if isinstance(value, str) and value.isdecimal():
        value = int(value)
    if value not in ('auto', 'off') and not (type(value) is int and MIN_TILE <= value <= MAX_TILE):
        raise UserError(f'tile is {value!r}; it must be auto, off, or a side of {MIN_TILE} to {MAX_TILE} pixels')
    return value


def aligned(side: float) -> int:
    return min(MAX_TILE, max(MIN_TILE, ALIGNMENT * round(side / ALIGNMENT)))


def _starts(length: int, side: int) -> list[int]:
    if length <= side:
        return [0]
    count = ceil((length - side) / (side * (1 - OVERLAP))) + 1
    inner = np.linspace(0, length - side, count)[:-1]
    return sorted({*(inner // ALIGNMENT * ALIGNMENT).astype(int).tolist(), length - side})


def _owned(starts: list[int], side: int) -> list[tuple[float, float]]:
    seams = [(start + before + side) / 2 for before, start in pairwise(starts)]
    return list(zip([-np.inf, *seams], [*seams, np.inf], strict=True))


class TileGrid:
    """Squares that overlap by about ``OVERLAP`` or more, row by row, and none past the photo's edge.

    Attributes:
        windows: The tiles.
        cores: For each, ``(x1, y1, x2, y2)`` up to the middle of its overlaps. Every point lies in one core.
    """

    def __init__(self, size: Size, side: int) -> None:
        self.size, self.side = size, side
        lefts, tops = (_starts(length, side) for length in size)
        width, height = (min(side, length) for length in size)
        self.windows = [Window(left, top, width, height) for top in tops for left in lefts]
        columns, rows = _owned(lefts, side), _owned(tops, side)
        self.cores = np.array([(x1, y1, x2, y2) for y1, y2 in rows for x1, x2 in columns])


def window_round(centre: np.ndarray, size: Size, side: int) -> Window:
    """The tile nearest to being centred on a point."""
    width, height = (min(side, length) for length in size)
    corner = ((centre - side / 2) // ALIGNMENT * ALIGNMENT).clip(0, (size[0] - width, size[1] - height))
    return Window(int(corner[0]), int(corner[1]), width, height)
