"""Where a GeoTIFF lies on the map."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .tiff import is_tiff
from .tiff_windows import has_rasterio, opened_with_rasterio
from .windows import Size

LONGITUDE_LATITUDE, EARTH_CENTRED_METRES = 'EPSG:4326', 'EPSG:4978'


@dataclass(frozen=True)
class Georeference:
    """``transform`` is the 2 x 3 matrix from pixels, measured from the top left corner, to coordinates in ``crs``."""

    transform: np.ndarray
    crs: Any
    size: Size

    @property
    def crs_name(self) -> str:
        """Such as ``EPSG:32633``, or else its PROJ string."""
        authority = self.crs.to_authority()
        return ':'.join(authority) if authority else self.crs.to_proj4()

    def to_map(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) pixels in the raster's own coordinates."""
        return points @ self.transform[:, :2].T + self.transform[:, 2]

    def to_longitude_latitude(self, points: np.ndarray) -> np.ndarray:
        from rasterio.warp import transform

        degrees = transform(self.crs, LONGITUDE_LATITUDE, *self.to_map(points).reshape(-1, 2).T)
        return np.transpose(degrees).reshape(points.shape)

    @property
    def metres_per_pixel(self) -> float:
        """On the ground at the raster's centre, whatever its units and projection."""
        from rasterio.warp import transform

        degrees = self.to_longitude_latitude(np.divide(self.size, 2) + np.array([[0, 0], [1, 0], [0, 1]]))
        centre, right, below = np.transpose(transform(LONGITUDE_LATITUDE, EARTH_CENTRED_METRES, *degrees.T, [0] * 3))
        return float(np.linalg.norm(np.cross(right - centre, below - centre))) ** 0.5


def read_georeference(path: Path) -> Georeference | None:
    """None for a photo that has none on the earth, and without rasterio."""
    if not (has_rasterio() and is_tiff(path)):
        return None
    with opened_with_rasterio(path) as dataset:
        crs, transform = dataset.crs, dataset.transform
        if not crs or transform.is_identity or transform.is_degenerate or not (crs.is_projected or crs.is_geographic):
            return None
        return Georeference(np.reshape(transform[:6], (2, 3)), crs, (dataset.width, dataset.height))


def metres_per_pixel(path: Path | None) -> float | None:
    """Rounded, so that the sheets of one survey agree."""
    georeference = read_georeference(path) if path and path.is_file() else None
    return float(f'{georeference.metres_per_pixel:.3g}') if georeference else None
