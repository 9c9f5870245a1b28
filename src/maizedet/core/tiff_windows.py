"""Large TIFFs by windows, through rasterio."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from math import ceil, sqrt
from pathlib import Path
from threading import Lock
from typing import Any

import cv2
import numpy as np

from .bit_depth import SAMPLED_PIXELS, black_and_white, to_rgb_bytes
from .errors import UnreadablePhotos
from .tiff import is_plain_tiff
from .windows import Size, Window

WINDOWS_FROM_PIXELS = 50_000_000
# GDAL's cache, which by default is a share of the memory. It holds a row of tiles of a file that is stored in strips.
CACHE_BYTES = 256 << 20
INSTALL_ADVICE = 'install rasterio, or our geo extra'


def has_rasterio() -> bool:
    return find_spec('rasterio') is not None


def is_read_by_windows(path: Path, size: Size) -> bool:
    return size[0] * size[1] > WINDOWS_FROM_PIXELS and has_rasterio() and is_plain_tiff(path)


@contextmanager
def opened_with_rasterio(path: Path, **gdal_options: Any) -> Iterator[Any]:
    """Only as a TIFF: GDAL's other formats can name further files and addresses."""
    import rasterio

    with rasterio.Env(**gdal_options):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter('ignore', rasterio.errors.NotGeoreferencedWarning)
                dataset = rasterio.open(path, driver='GTiff')
        except rasterio.errors.RasterioError as error:
            raise UnreadablePhotos(f'{path}: the photo is damaged or cut short ({error})') from None
        with dataset:
            yield dataset


@contextmanager
def open_windows(path: Path) -> Iterator['TiffWindows']:
    # Overviews and masks beside the file could be in any of GDAL's formats, so it is not shown them.
    with opened_with_rasterio(path, GDAL_CACHEMAX=CACHE_BYTES, GDAL_DISABLE_READDIR_ON_OPEN='EMPTY_DIR') as dataset:
        yield TiffWindows(path, dataset)


class TiffWindows:
    """Deep pixels get one black and white for the whole file. Transparent ones come out black."""

    def __init__(self, path: Path, dataset: Any) -> None:
        self.path, self.dataset, self.size = path, dataset, (dataset.width, dataset.height)
        self._lock, self._extremes = Lock(), None
        self._has_alpha = dataset.colorinterp[-1].name == 'alpha'
        if dataset.dtypes[0] != 'uint8':
            step = ceil(sqrt(dataset.width * dataset.height / SAMPLED_PIXELS))
            self._extremes = black_and_white(self._bands(Window(0, 0, *self.size), step, 'nearest'), dataset.nodata)

    def read(self, window: Window, long_side: int) -> np.ndarray:
        reduction = max(window.width, window.height) // (4 * long_side)  # OpenCV is quicker at the last halvings
        bands = self._bands(window, max(1, reduction), 'average')
        pixels = to_rgb_bytes(bands, self.dataset.nodata, self._extremes)
        if self._has_alpha and not bands[..., -1].all():
            pixels[bands[..., -1] == 0] = 0
        return pixels

    def _bands(self, window: Window, reduction: int, resampling: str) -> np.ndarray:
        import rasterio

        shape = self.dataset.count, ceil(window.height / reduction), ceil(window.width / reduction)
        try:
            with self._lock:
                planes = self.dataset.read(
                    window=rasterio.windows.Window(*window),
                    out_shape=shape,
                    resampling=rasterio.enums.Resampling[resampling],
                )
        except rasterio.errors.RasterioError as error:
            reason = error.__cause__ or error
            raise UnreadablePhotos(f'{self.path}: the photo is damaged or cut short ({reason})') from None
        return np.atleast_3d(cv2.merge(list(planes))) if planes.dtype == np.uint8 else np.moveaxis(planes, 0, 2)
