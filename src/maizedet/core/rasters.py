"""Photos as sources of windows: decoded whole, or for a large TIFF read piece by piece."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from .images import read_image
from .letterbox import PAD_COLOUR, Letterbox
from .tiff_windows import is_read_by_windows, open_windows
from .windows import Size, TileGrid, Window


class Raster(Protocol):
    size: Size

    def read(self, window: Window, long_side: int) -> np.ndarray:
        """RGB bytes, perhaps reduced towards ``long_side``. Several threads may call it."""


class Decoded:
    """``pixels`` may be a reduced copy of a photo of this size."""

    def __init__(self, pixels: np.ndarray, size: Size) -> None:
        self.pixels, self.size = pixels, size

    def read(self, window: Window, long_side: int) -> np.ndarray:
        if window[2:] == self.size:
            return self.pixels
        shares = np.tile(np.divide(self.pixels.shape[1::-1], self.size), 2)
        left, top, right, bottom = (shares * window.bounds).round().astype(int).tolist()
        return self.pixels[top : max(bottom, top + 1), left : max(right, left + 1)]


class Picture(Protocol):
    """A photo that may not have been decoded yet."""

    @property
    def name(self) -> str: ...

    @property
    def path(self) -> Path | None: ...

    @property
    def size(self) -> Size: ...

    def raster(self, scale: float) -> AbstractContextManager[Raster]:
        """For reading at up to this scale. Any decoding of the whole photo is done before this returns."""


def open_raster(path: Path, size: Size, scale: float, content: bytes | None = None) -> AbstractContextManager[Raster]:
    """``Picture.raster`` for a file. ``content`` stands in for the file, which then only names it."""
    if content is None and is_read_by_windows(path, size):
        return open_windows(path)
    return nullcontext(Decoded(read_image(path, round(scale * max(size)), content)[0], size))


def read_tile(raster: Raster, window: Window, side: int, img_size: int) -> np.ndarray:
    """A window at the scale at which ``side`` pixels fill the input. One that is shorter than that is padded."""
    long_side = max(1, round(img_size * max(window.width, window.height) / side))
    pixels = Letterbox(window.width, window.height, long_side).resize(raster.read(window, long_side))
    if long_side == img_size:
        return pixels
    missing = img_size - long_side
    right, bottom = (missing, 0) if window.width >= window.height else (0, missing)
    return cv2.copyMakeBorder(pixels, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=(PAD_COLOUR,) * 3)


def scattered_tiles(raster: Raster, grid: TileGrid, img_size: int) -> Iterator[tuple[Window, np.ndarray]]:
    """The tiles that are not blank, in an order whose first few are from all over the photo."""
    for tile in np.random.default_rng(0).permutation(len(grid.windows)).tolist():
        if not is_blank(pixels := read_tile(raster, grid.windows[tile], grid.side, img_size)):
            yield grid.windows[tile], pixels


def is_blank(pixels: np.ndarray) -> bool:
    """Of one colour, as the border of a mosaic is."""
    return bool((pixels[::16, ::16] == pixels[0, 0]).all() and (pixels == pixels[0, 0]).all())
