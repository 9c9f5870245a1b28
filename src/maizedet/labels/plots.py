"""A trial's plots: read from GeoJSON, and which of them each photo belongs to."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np

from maizedet.core.errors import brief
from maizedet.core.parsing import LabelError, expecting, naming, number, read_json
from maizedet.core.positions import Position
from maizedet.core.progress import log

from .dataset import clean_name, loose_name
from .grouping import gathered, matched_names, natural_order

NAME_KEYS = ('plot', 'plotid', 'plotname', 'plotno', 'plotnumber', 'name', 'id', 'fid')
LONGITUDE_AND_LATITUDE = re.compile(r'CRS:?84|\b(4326|4979|4490|4258|4269)\b', re.IGNORECASE)
METRES_A_DEGREE, PHONE_ERROR_METRES = 111_320, 3

# Rings of (N, 2) longitudes and latitudes: the outline, and then any holes.
Polygon = list[np.ndarray]


@dataclass(frozen=True)
class Placing:
    """``plots`` has each photo's plot, or None, for which ``reasons`` says why. ``names`` lists every plot.

    ``polygons`` are by plot, where the user gave them. ``doubtful`` counts the photos that lie near a second plot.
    """

    plots: list[str | None]
    reasons: list[str]
    names: list[str]
    polygons: dict[str, list[Polygon]] = field(default_factory=dict)
    doubtful: int = 0


def place_by_name(images: Sequence[str], group_by: str, root_name: str) -> Placing:
    """By each photo's folder, or by a pattern. Photos that all lie in the root are one plot, with its name."""
    plots: list[str | None]
    if group_by == 'folder':
        folders = ['/'.join(PurePosixPath(image).parent.parts) for image in images]
        plots = [folder or None for folder in folders] if any(folders) else [root_name] * len(images)
        reason = "in no plot's folder"
    else:
        plots, reason = matched_names(images, group_by), 'its name does not match the pattern'
    return Placing(plots, ['' if plot else reason for plot in plots], _in_order(set(filter(None, plots))))


def place_by_position(positions: Sequence[Position | None], polygons: dict[str, list[Polygon]]) -> Placing:
    points = np.array([position or (np.nan, np.nan) for position in positions], float).reshape(-1, 2)
    inside, near = [set[str]() for _ in points], [set[str]() for _ in points]
    for name, parts in polygons.items():
        for polygon in parts:
            for index, depth in _depths(points, polygon).items():
                if depth > -PHONE_ERROR_METRES:
                    (inside if depth >= 0 else near)[index].add(name)
    plots = [min(names) if len(names) == 1 else None for names in inside]
    reasons = [
        'no GPS position' if not position else '' if plot else 'in overlapping plots' if names else 'outside every plot'
        for position, plot, names in zip(positions, plots, inside, strict=True)
    ]
    doubtful = sum(bool(plot and others - {plot}) for plot, others in zip(plots, near, strict=True))
    return Placing(plots, reasons, _in_order(set(polygons)), polygons, doubtful)


def in_metres(points: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """East and north of a nearby origin."""
    return (points - origin) * (np.cos(np.radians(origin[1])), 1) * METRES_A_DEGREE


def _depths(points: np.ndarray, polygon: Polygon) -> dict[int, float]:
    """Metres from the polygon's edge, positive inside, for the points that are in or near it."""
    origin = polygon[0][0]
    local, (outline, *holes) = in_metres(points, origin), [in_metres(ring, origin).astype('f4') for ring in polygon]
    low, high = outline.min(axis=0) - PHONE_ERROR_METRES, outline.max(axis=0) + PHONE_ERROR_METRES
    depths = {}
    for index in np.flatnonzero(((low <= local) & (local <= high)).all(axis=1)).tolist():
        in_outline, *in_holes = (cv2.pointPolygonTest(ring, local[index].tolist(), True) for ring in (outline, *holes))
        depths[index] = min([in_outline, *(-depth for depth in in_holes)])
    return depths


def _in_order(names: set[str]) -> list[str]:
    return sorted(names, key=lambda name: (natural_order(name), name))


def read_plots(path: Path, key: str | None = None) -> dict[str, list[Polygon]]:
    """Each plot's polygons. Features that share a value of the property ``key`` are one plot."""
    with naming(path), expecting('GeoJSON file'):
        if path.suffix.lower() in ('.shp', '.gpkg', '.kml', '.kmz', '.zip'):
            raise LabelError('not GeoJSON; export the layer as GeoJSON in WGS 84 (EPSG:4326)')
        document = read_json(path)
        if (crs := document.get('crs')) and not LONGITUDE_AND_LATITUDE.search(str(crs)):
            raise _not_degrees(f'its coordinates are in {crs["properties"].get("name", "another system")}')
        features = [document] if document['type'] == 'Feature' else document['features']
        shapes = [_polygons(feature.get('geometry'), f'feature {n}') for n, feature in enumerate(features, start=1)]
        if not any(shapes):
            raise LabelError('it has no polygon; draw each plot as an area')
        if others := [str(position) for position, polygons in enumerate(shapes, start=1) if not polygons]:
            log.warning(f'{path}: features that are no polygons, left out: {len(others)} (number {brief(others)})')
        names = _plot_names([feature for feature, polygons in zip(features, shapes, strict=True) if polygons], key)
    by_name = gathered(names, filter(None, shapes))
    return {name: [polygon for polygons in parts for polygon in polygons] for name, parts in by_name.items()}


def _not_degrees(cause: str, place: str = '') -> LabelError:
    return LabelError(f'{cause}; export the layer in WGS 84 (EPSG:4326), with the longitude first', place)


def _polygons(geometry: dict[str, Any] | None, place: str) -> list[Polygon]:
    kind = geometry and geometry['type']
    if geometry and kind == 'GeometryCollection':
        return [polygon for part in geometry['geometries'] for polygon in _polygons(part, place)]
    if not geometry or kind not in ('Polygon', 'MultiPolygon'):
        return []
    parts = [geometry['coordinates']] if kind == 'Polygon' else geometry['coordinates']
    return [[_ring(points, place) for points in rings] for rings in parts if rings]


def _ring(points: list[list[float]], place: str) -> np.ndarray:
    if len(points) < 3 or not all(isinstance(point, list) and len(point) >= 2 for point in points):
        raise LabelError('a ring needs three or more points, each as [longitude, latitude]', place)
    ring = np.array([[number(value, f'a coordinate of {place}') for value in point[:2]] for point in points])
    if (beyond := ring[(abs(ring) > (180, 90)).any(axis=1)]).size:
        raise _not_degrees(f'{beyond[0].tolist()} is no longitude and latitude', place)
    return ring


def _plot_names(features: list[dict[str, Any]], key: str | None) -> list[str]:
    tables = [feature.get('properties') or {} for feature in features]
    keys = list(dict.fromkeys(name for table in tables for name in table))
    columns = {name: [_as_name(table.get(name)) for table in tables] for name in keys}
    if key is not None and key not in columns:
        raise LabelError(f'no feature has the property {key}; they have {brief(keys, 20) or "none"}')
    filled = [name for name in keys if any(columns[name])]
    usual = [name for usual in NAME_KEYS for name in filled if loose_name(name) == usual]
    chosen = key or next(iter(usual), None)
    if not chosen and len(filled) > 1:
        raise LabelError(f'it does not show which of {brief(filled, 20)} names the plots; say so with --plot-key')
    if not (chosen := chosen or next(iter(filled), None)):
        return [_as_name(feature.get('id', position)) for position, feature in enumerate(features, start=1)]
    names = columns[chosen]
    if '' in names:
        raise LabelError(f'polygon {names.index("") + 1} has no {chosen}; name it, or choose another --plot-key')
    if not key and (repeated := [name for name, times in Counter(names).items() if times > 1]):
        raise LabelError(
            f'several polygons have the {chosen} {brief(repeated, 3)}. Join them with --plot-key "{chosen}", or name '
            'a property that tells them apart'
        )
    return names


def _as_name(value: Any) -> str:
    """A table may have stored plot 101 as 101.0."""
    is_whole = isinstance(value, float) and value.is_integer()
    return '' if value is None else clean_name(str(int(value) if is_whole else value))
