"""TIFF files. OpenCV and Pillow misread or refuse the deep, float and multi-band ones of drones and thermal cameras."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from .bit_depth import to_rgb_bytes
from .errors import UserError
from .orientation import ORIENTATIONS, apply_orientation

MAGIC_NUMBERS = (b'II*\0', b'MM\0*', b'II+\0', b'MM\0+')
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = range(3)
YCBCR, JPEG = 6, 7
MAX_BANDS = 4


def tiff_size(path: Path, file: BinaryIO) -> tuple[int, int]:
    """Width and height, with the file's orientation applied."""
    with _only_page(path, file) as page:
        size = page.imagewidth, page.imagelength
        return size[::-1] if ORIENTATIONS[_orientation(page)].swaps_axes else size


def is_tiff(path: Path) -> bool:
    with path.open('rb') as file:
        return file.read(4) in MAGIC_NUMBERS


def is_plain_tiff(path: Path) -> bool:
    """Whether it is a TIFF whose stored values are its grey or RGB pixels as they are shown, or their JPEG form."""
    if not is_tiff(path):
        return False
    with path.open('rb') as file, _only_page(path, file) as page:
        is_direct = page.photometric in (BLACK_IS_ZERO, RGB) or (page.photometric, page.compression) == (YCBCR, JPEG)
        return is_direct and page.bitspersample >= 8 and _orientation(page) == 1


def read_tiff(path: Path, content: bytes) -> np.ndarray:
    """RGB bytes, with the file's orientation applied."""
    with _only_page(path, io.BytesIO(content)) as page:
        if page.photometric not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB) or page.bitspersample < 8:
            with Image.open(io.BytesIO(content), formats=['TIFF']) as image:  # palettes, CMYK, YCbCr and line art
                return np.array(image.convert('RGB'))
        values = page.asarray(maxworkers=1)
        if page.axes.startswith('S'):  # one band after another
            values = np.moveaxis(values, 0, 2)
        no_data = page.tags.valueof('GDAL_NODATA')
        pixels = to_rgb_bytes(values, None if no_data is None else float(no_data))
        return apply_orientation(255 - pixels if page.photometric == WHITE_IS_ZERO else pixels, _orientation(page))


def _orientation(page: Any) -> int:
    tag = page.tags.valueof('Orientation')
    return int(tag) if tag in ORIENTATIONS else 1


@contextmanager
def _only_page(path: Path, file: BinaryIO) -> Iterator[Any]:
    import tifffile  # slow to import, and most photos are JPEGs

    try:
        with tifffile.TiffFile(file) as tiff:
            page = tiff.pages.first
            if page.samplesperpixel > MAX_BANDS:
                raise UserError(
                    f'{path}: the photo has {page.samplesperpixel} bands, and a model takes one or three. Export red, '
                    'green and blue alone, such as with: gdal_translate -b 3 -b 2 -b 1 IN.tif OUT.tif'
                )
            if (pages := tiff.series[0].size // page.size) > 1:  # previews and overviews are not in the series
                raise UserError(f'{path}: the file has {pages} pages or bands; export each photo as a file of its own')
            yield page
    except (UserError, MemoryError):
        raise
    except Exception as error:  # each codec has an error type of its own
        raise UserError(f'{path}: the photo is damaged or cut short ({error})') from None
