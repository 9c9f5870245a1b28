"""Detections as GeoJSON (RFC 7946), whose coordinates are longitude and latitude."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from maizedet.core.errors import UserError, brief
from maizedet.core.files import atomic_write, write_to_stdout
from maizedet.core.georeference import Georeference, read_georeference
from maizedet.core.results import Result
from maizedet.core.tiff_windows import INSTALL_ADVICE, has_rasterio
from maizedet.runtime.sources import Frame, Series

from .result_outputs import MAP_HEADING, Layout, Output

FORMAT_VERSION = 1
DEGREE_DECIMALS = 9  # a tenth of a millimetre


def check_on_map(series: Series) -> None:
    if not has_rasterio():
        raise UserError(f'--format geojson needs map coordinates: {INSTALL_ADVICE}')
    if not isinstance(series, list):
        raise UserError('--format geojson is for georeferenced photos; a video or camera takes jsonl or csv')
    if unplaced := [frame.name for frame in series if not read_georeference(frame.path)]:
        raise UserError(
            f'--format geojson needs GeoTIFFs with a transform and a coordinate system, which these lack: '
            f'{brief(unplaced)}. Use jsonl or csv for pixels'
        )


def features(result: Result, georeference: Georeference, ground_points: bool) -> Iterator[dict[str, Any]]:
    """A polygon for each detection. ``x`` and ``y`` are its centre in the raster's own coordinate system."""
    if not len(result):
        return
    rings = georeference.to_longitude_latitude(result.corners).round(DEGREE_DECIMALS)
    (east, north), (next_east, next_north) = (rings[:, 1] - rings[:, 0]).T, (rings[:, 2] - rings[:, 1]).T
    is_clockwise = east * next_north < north * next_east  # the standard wants the other way round
    rings = np.where(is_clockwise[:, None, None], rings[:, [0, 3, 2, 1, 0]], rings[:, [0, 1, 2, 3, 0]])
    centres = georeference.to_map(result.corners.mean(axis=1)).round(DEGREE_DECIMALS)
    columns = {'class': result.names, 'score': result.scores.round(7).tolist(), 'cut': result.cut.tolist()}
    columns |= {'x': centres[:, 0].tolist(), 'y': centres[:, 1].tolist()}
    if ground_points:
        feet = georeference.to_map(result.ground_points).round(DEGREE_DECIMALS)
        columns |= {'ground_x': feet[:, 0].tolist(), 'ground_y': feet[:, 1].tolist()}
    shared = {'image': result.image, 'unfamiliar': result.unfamiliar, 'crs': georeference.crs_name}
    for ring, *values in zip(rings, *columns.values(), strict=True):
        geometry = {'type': 'Polygon', 'coordinates': [ring.tolist()]}
        yield {'type': 'Feature', 'geometry': geometry, 'properties': dict(zip(columns, values, strict=True)) | shared}


class MapLayer(Output):
    """One document, so it is written only at the end, and a run cannot be resumed."""

    def __init__(self, layout: Layout, path: Path | None) -> None:
        super().__init__(layout, path)
        self.features: list[bytes] = []

    def _add(self, result: Result, frame: Frame, is_last: bool | None) -> None:
        if not (georeference := read_georeference(frame.path)):
            raise UserError(f'{frame.path} has lost its place on the map since the run began')
        self.features += (json.dumps(one).encode() for one in features(result, georeference, self.layout.ground_points))
        self.counts.update(result.names)
        self.images += 1

    def finish(self) -> None:
        opening = b'%s, "format_version": %d, "features": [\n' % (MAP_HEADING, FORMAT_VERSION)
        content = opening + b',\n'.join(self.features) + b'\n]}\n'
        if not self.path:
            write_to_stdout(content)
            return
        with atomic_write(self.path) as file:
            file.write(content)
