"""Where a photo was taken, from its EXIF GPS tags."""

import struct
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from PIL import ExifTags, Image, TiffImagePlugin

from .images import HEADER_READERS


class Position(NamedTuple):
    """Degrees in WGS 84, in GeoJSON's order."""

    longitude: float
    latitude: float


def read_position(path: Path) -> Position | None:
    """None where the photo states no position, or none that can be trusted."""
    tags, gps = _gps_tags(path), ExifTags.GPS
    if _letter(tags.get(gps.GPSStatus)) == 'V':  # the receiver had no fix, and may repeat its last
        return None
    longitude = _degrees(tags.get(gps.GPSLongitude), tags.get(gps.GPSLongitudeRef), ('E', 'W'), 180)
    latitude = _degrees(tags.get(gps.GPSLatitude), tags.get(gps.GPSLatitudeRef), ('N', 'S'), 90)
    if longitude is None or latitude is None or longitude == latitude == 0:  # zeros are left where one was removed
        return None
    return Position(longitude, latitude)


def _gps_tags(path: Path) -> dict[int, Any]:
    try:
        with path.open('rb') as file, warnings.catch_warnings():
            warnings.simplefilter('ignore')  # about tags that we do not read
            reader = HEADER_READERS.get(file.read(2), TiffImagePlugin.TiffImageFile)
            file.seek(0)
            return dict(reader(file).getexif().get_ifd(ExifTags.IFD.GPSInfo))
    except (OSError, SyntaxError, ValueError, struct.error, Image.DecompressionBombError):
        return {}


def _letter(value: Any) -> str:
    return (value.decode('ascii', 'replace') if isinstance(value, bytes) else str(value or '')).strip()[:1].upper()


def _degrees(parts: Any, reference: Any, hemispheres: tuple[str, str], limit: float) -> float | None:
    """From degrees, minutes and seconds. Without its hemisphere a value is ambiguous."""
    positive, negative = hemispheres
    try:
        values = [float(part) for part in (parts if isinstance(parts, tuple) else (parts,))]
    except (TypeError, ValueError):
        return None
    degrees = sum(abs(value) / 60**place for place, value in enumerate(values))
    if not values or not degrees <= limit or _letter(reference) not in (positive, negative):
        return None
    return -degrees if _letter(reference) == negative or values[0] < 0 else degrees
