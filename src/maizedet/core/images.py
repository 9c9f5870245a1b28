"""Reading photos. Pixels are always RGB bytes with the EXIF orientation applied."""

import io
import struct
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, ImageOps, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from .bit_depth import to_rgb_bytes
from .errors import UserError
from .orientation import ORIENTATIONS, apply_orientation
from .tiff import MAGIC_NUMBERS, read_tiff, tiff_size
from .tiff_windows import INSTALL_ADVICE, has_rasterio, is_read_by_windows, open_windows
from .windows import Window

SUFFIXES = ('.jpg', '.jpeg', '.jfif', '.mpo', '.png', '.bmp', '.tif', '.tiff', '.webp')
# Photos that cannot be decoded. They are still found, so that each gets a message and none is passed over.
UNSUPPORTED_SUFFIXES = ('.heic', '.heif', '.avif', '.dng')
MAX_PIXELS, MAX_WINDOWED_PIXELS = 300_000_000, 100_000_000_000
# Every picture that we draw says this: a JPEG in its comment, and a PNG as its `Software`.
DRAWING_SIGNATURE = 'drawn by maizedet'
HEADER_READERS: dict[bytes, Callable[[BinaryIO], Image.Image]] = {
    b'\xff\xd8': JpegImagePlugin.JpegImageFile,
    b'\x89P': PngImagePlugin.PngImageFile,
    b'BM': BmpImagePlugin.BmpImageFile,
    b'RI': WebPImagePlugin.WebPImageFile,
}
REDUCED_JPEG = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}

# Pillow has one limit for the whole process, and by default refuses even the header of a 200-megapixel phone photo.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Header(NamedTuple):
    """``is_drawing`` marks a picture that maizedet drew, such as a plot or a photo with boxes on it."""

    stored_size: tuple[int, int]
    orientation: int = 1
    is_jpeg: bool = False
    is_drawing: bool = False

    @property
    def size(self) -> tuple[int, int]:
        """Width and height with the EXIF orientation applied."""
        width, height = self.stored_size
        return (height, width) if ORIENTATIONS[self.orientation].swaps_axes else (width, height)

    def to_displayed(self, x: float, y: float) -> tuple[float, float]:
        """A point of the stored pixels, once the EXIF orientation is applied."""
        (swap, mirror_x, mirror_y), (width, height) = ORIENTATIONS[self.orientation], self.size
        x, y = (y, x) if swap else (x, y)
        return width - x if mirror_x else x, height - y if mirror_y else y


def read_header(path: Path, content: bytes | None = None) -> Header:
    """Size and orientation, without decoding. ``content`` stands in for the file, which then only names it."""
    if path.suffix.lower() in UNSUPPORTED_SUFFIXES:
        raise UserError(f'{path}: {path.suffix} photos cannot be read; export them as JPEG')
    try:
        with path.open('rb') if content is None else io.BytesIO(content) as file:
            header = _header_in(path, file)
    except Image.DecompressionBombError:
        raise _too_large(path, MAX_PIXELS) from None
    except SyntaxError:
        raise UserError(f'{path}: not a JPEG, PNG, BMP, TIFF or WebP photo, or damaged') from None
    except (OSError, ValueError) as error:
        raise UserError(f'{path}: the photo cannot be read ({getattr(error, "strerror", None) or error})') from None
    width, height = header.size
    if width * height > MAX_PIXELS:
        by_windows = content is None and is_read_by_windows(path, header.size)
        limit = MAX_WINDOWED_PIXELS if by_windows else MAX_PIXELS
        if width * height > limit:
            raise _too_large(path, limit)
    return header


def _too_large(path: Path, limit: int) -> UserError:
    advice = f'. A larger grey or RGB TIFF is read by windows: {INSTALL_ADVICE}' * (not has_rasterio())
    return UserError(f'{path}: the photo is past the limit of {limit // 10**6:,} megapixels{advice}')


def _header_in(path: Path, file: BinaryIO) -> Header:
    is_tiff = file.read(4) in MAGIC_NUMBERS
    file.seek(0)
    if is_tiff:  # every viewer applies a TIFF's orientation, so its labels are never in the stored frame
        return Header(tiff_size(path, file))
    with _undecoded(file) as image:
        return Header(image.size, _orientation(image), image.format == 'JPEG', _is_signed(image))


def _undecoded(file: BinaryIO) -> Image.Image:
    """Not ``Image.open``, which would load every plugin to try on a damaged file."""
    reader = HEADER_READERS.get(file.read(2))
    file.seek(0)
    if not reader:
        raise SyntaxError('unknown format')  # as each reader does for a file that is not its own
    return reader(file)


def _is_signed(image: Image.Image) -> bool:
    return image.info.get('comment') == DRAWING_SIGNATURE.encode() or image.info.get('Software') == DRAWING_SIGNATURE


def is_drawing(file: BinaryIO) -> bool:
    """Recognises a picture that maizedet drew, for ``check_replaceable``."""
    try:
        with _undecoded(file) as image:
            return _is_signed(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False


def _orientation(image: Image.Image) -> int:
    # Not `getexif`, which decodes a whole PNG.
    if not image.info.get('exif'):
        return 1
    exif = Image.Exif()
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')  # about maker notes and other tags that we do not read
        try:
            exif.load(image.info['exif'])
            tag = exif.get(ExifTags.Base.Orientation)
        except (SyntaxError, struct.error):  # viewers show a photo with a broken block as it is stored
            return 1
    return int(tag) if tag in ORIENTATIONS else 1


def read_image(path: Path, long_side: int | None = None, content: bytes | None = None) -> tuple[np.ndarray, Header]:
    """The pixels and header. With ``long_side``, a large JPEG or TIFF may come reduced, but no shorter."""
    header = read_header(path, content)
    width, height = header.stored_size
    if content is None and is_read_by_windows(path, header.size):
        if not long_side and width * height > MAX_PIXELS:
            raise UserError(f'{path}: past {MAX_PIXELS // 10**6} megapixels, a photo cannot be held whole for this')
        with open_windows(path) as raster:
            return raster.read(Window(0, 0, width, height), long_side or max(width, height)), header
    content = path.read_bytes() if content is None else content
    if content.startswith(MAGIC_NUMBERS):
        return read_tiff(path, content), header
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
    if long_side and header.is_jpeg:
        # Only exact fractions: a rounded-up size would shift the pixels against the labels.
        fitting = (n for n in REDUCED_JPEG if width % n == height % n == 0 and max(width, height) >= n * long_side)
        flags = REDUCED_JPEG.get(next(fitting, 1), flags)
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise UserError(f'{path}: the photo is damaged or cut short')
    pixels = apply_orientation(pixels, header.orientation)
    return to_rgb_bytes(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)), header


def from_array(values: np.ndarray) -> np.ndarray:
    """RGB bytes from grey, BGR or BGRA numbers of any depth."""
    bands = values.shape[2:]
    if values.dtype.kind not in 'uif' or values.ndim < 2 or not values.size or bands not in ((), (1,), (3,), (4,)):
        raise UserError(
            'an image array must hold numbers in the shape (height, width), or (height, width, 3) in BGR order; '
            f'got {values.dtype} of shape {values.shape}'
        )
    if values.dtype == np.uint8 and bands == (3,):  # far faster than numpy's copy
        return cv2.cvtColor(values, cv2.COLOR_BGR2RGB)
    return to_rgb_bytes(values[..., 2::-1] if bands else values)


def from_pillow(image: Image.Image) -> np.ndarray:
    """RGB bytes, with the EXIF orientation applied."""
    # Pillow would keep only the high byte of 16-bit colour. While it has decoded nothing, the file is still the image.
    if any(';16' in str(tile[3]) for tile in getattr(image, 'tile', ())) and image.format in ('PNG', 'TIFF'):
        file = image.fp  # type: ignore[attr-defined]
        if file and not image.tell():
            file.seek(0)
            return read_image(Path('image'), content=file.read())[0]
    image = ImageOps.exif_transpose(image)
    return to_rgb_bytes(np.asarray(image if image.mode.startswith(('I', 'F')) else image.convert('RGB')))


def encode_jpeg(pixels: np.ndarray, comment: bytes = b'') -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, 'JPEG', quality=95, comment=comment)
    return buffer.getvalue()
