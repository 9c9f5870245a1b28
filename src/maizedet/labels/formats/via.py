"""The VGG Image Annotator: its CSV and JSON exports and its project file. A class is a region's attribute."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from maizedet.core.parsing import LabelError, expecting, flag, number

from ..columns import ONLY_CLASS, class_keys, key
from ..dataset import Shape
from ..findings import Findings
from ..format import TABLE_SUFFIXES, Format, LabelFile
from ..sheet import Placed, Sheet, rectangle, rotated_box

SHAPE_COLUMN = 'region_shape_attributes'

# A region's place in the file, its geometry and its attributes.
Region = tuple[str, dict[str, Any], dict[str, Any]]


def _entries(document: Any) -> list[Any]:
    entries = document.get('_via_img_metadata', document) if isinstance(document, dict) else document
    return list(entries.values()) if isinstance(entries, dict) else entries if isinstance(entries, list) else []


def recognises(file: LabelFile) -> bool:
    if file.suffix in TABLE_SUFFIXES:
        return file.header((SHAPE_COLUMN,)) is not None
    return any(isinstance(entry, dict) and entry.keys() >= {'filename', 'regions'} for entry in _entries(file.json)[:1])


def read(file: LabelFile) -> Iterator[Sheet]:
    with expecting('VIA file'):
        photos = _from_table(file) if file.suffix in TABLE_SUFFIXES else _from_json(file)
        attributes = {name for regions in photos.values() for _, _, values in regions for name in values}
    for (name, _), regions in photos.items():
        with file.findings.catching(file.path, name):
            shapes = partial(_shapes, file.path, regions, attributes, file.findings)
            yield Sheet('VIA', file.path, file.index.named(file.path, name, file.split), shapes, name, split=file.split)


def _from_table(file: LabelFile) -> dict[tuple[str, object], list[Region]]:
    """VIA knows a photo by its name and its size in bytes."""
    photos: dict[tuple[str, object], list[Region]] = {}
    for line, record in file.records((SHAPE_COLUMN,)):
        with file.findings.catching(file.path, f'line {line}'), expecting('row'):
            regions = photos.setdefault((record['filename'], record.get('file_size')), [])
            if geometry := json.loads(record[SHAPE_COLUMN] or '{}'):
                regions.append((f'line {line}', geometry, json.loads(record['region_attributes'] or '{}')))
    return photos


def _from_json(file: LabelFile) -> dict[tuple[str, object], list[Region]]:
    return {
        (str(entry['filename']), index): [
            (f'{entry["filename"]}, region {position}', region['shape_attributes'], region['region_attributes'])
            for position, region in enumerate(_entries(entry['regions']), start=1)
        ]
        for index, entry in enumerate(_entries(file.json))
    }


def _class_attribute(attributes: set[str]) -> str | None:
    likely = class_keys(map(key, attributes))
    names = sorted(name for name in attributes if key(name) in likely) or sorted(attributes)
    if len(names) > 1:
        raise LabelError(f'ambiguous attributes {", ".join(names)}: each could be the class; call that one class')
    return names[0] if names else None


def _shapes(path: Path, regions: list[Region], attributes: set[str], findings: Findings) -> Placed:
    shapes, attribute = [], _class_attribute(attributes)
    for place, geometry, values in regions:
        with findings.catching(path, place), expecting('region'):
            if attribute is None:
                findings.note(f'VIA regions with no attribute, which are called {ONLY_CLASS!r}', path)
            if shape := _shape(_name(values.get(attribute, '')) if attribute else ONLY_CLASS, geometry):
                shapes.append((place, shape))
            else:
                findings.skip(path, place, f'a {geometry["name"]} is not a box')
    return shapes


def _name(value: object) -> str:
    if not isinstance(value, dict):
        return str(value)
    ticked = [name for name, on in value.items() if flag(on)]  # checkboxes
    if len(ticked) > 1:
        raise LabelError(f'the region has {len(ticked)} classes ({", ".join(ticked)}); keep one')
    return ''.join(ticked)


def _shape(name: str, geometry: dict[str, Any]) -> Shape | None:
    def numbers(*names: str) -> list[float]:
        return [number(geometry.get(one), one) for one in names]

    kind = geometry['name'].strip()
    if kind in ('point', 'polyline'):
        return None
    if kind == 'rect':
        left, top, width, height = numbers('x', 'y', 'width', 'height')
        return Shape(name, rectangle(left, top, left + width, top + height), 'axis-aligned')
    if kind == 'polygon':
        points = zip(geometry['all_points_x'], geometry['all_points_y'], strict=True)
        return Shape(name, [(number(x), number(y)) for x, y in points], 'polygon')
    if kind not in ('circle', 'ellipse'):
        raise LabelError(f'unknown shape {kind!r}')
    x, y, across, down = numbers('cx', 'cy', *(('r', 'r') if kind == 'circle' else ('rx', 'ry')))
    if angle := number(geometry.get('theta') or 0, 'theta'):
        return rotated_box(name, x, y, 2 * across, 2 * down, angle)
    return Shape(name, rectangle(x - across, y - down, x + across, y + down), 'axis-aligned')


FORMAT = Format(
    name='via', titles=('VIA',), rank=35, suffixes=('.json', *TABLE_SUFFIXES), recognises=recognises, read=read
)
