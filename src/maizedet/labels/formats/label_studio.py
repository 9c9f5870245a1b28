"""Label Studio's own exports: JSON, JSON-MIN and CSV. Values are percentages of the photo's size."""

import json
from collections.abc import Iterator
from functools import partial
from math import cos, radians, sin
from pathlib import Path
from typing import Any

from maizedet.core.parsing import LabelError, expecting, number
from maizedet.core.scanning import is_photo

from ..dataset import Shape
from ..findings import Findings
from ..format import TABLE_SUFFIXES, Format, LabelFile
from ..layout import posix
from ..sheet import Placed, Sheet, declared, rectangle, rotated_box
from ..upload_names import path_in_address

CLASS_KEYS = ('rectanglelabels', 'polygonlabels', 'ellipselabels', 'labels')

Region = dict[str, Any]


def recognises(file: LabelFile) -> bool:
    if file.suffix in TABLE_SUFFIXES:
        return any('"original_width"' in cell for row in file.rows for cell in row.cells)
    first = file.json[0] if isinstance(file.json, list) and file.json else file.json
    return isinstance(first, dict) and (
        first.keys() >= {'data', 'annotations'} or first.keys() >= {'annotation_id', 'annotator'}
    )


def read(file: LabelFile) -> Iterator[Sheet]:
    for place, task in _tasks(file):
        with file.findings.catching(file.path, place), expecting('Label Studio task'):
            name = _photo_name(task['data'] if 'annotations' in task else task)
            for regions in _annotations(task):
                sized = next((region for region in regions if 'original_width' in region), {})
                yield Sheet(
                    'Label Studio',
                    file.path,
                    file.index.named(file.path, name, file.split),
                    partial(_shapes, file.path, place, regions, file.findings),
                    photo_name=posix(name).name,
                    declared_size=declared(sized.get('original_width'), sized.get('original_height')),
                    split=file.split,
                )


def _tasks(file: LabelFile) -> list[tuple[str, dict[str, Any]]]:
    if file.suffix not in TABLE_SUFFIXES:
        tasks = file.json if isinstance(file.json, list) else [file.json]
        return [(f'task {position}', task) for position, task in enumerate(tasks, start=1)]
    records = file.records(('annotation_id', 'annotator', 'image'))
    columns = {name for _, record in records for name, cell in record.items() if '"original_width"' in cell}
    tasks = []
    for line, record in records:
        with file.findings.catching(file.path, f'line {line}'), expecting('list of regions'):
            tasks.append((f'line {line}', record | {name: json.loads(record.get(name) or '[]') for name in columns}))
    return tasks


def _photo_name(fields: dict[str, Any]) -> str:
    """A project calls its fields as it likes."""
    paths = {name: path_in_address(value) for name, value in fields.items() if isinstance(value, str)}
    photos = {name: path for name, path in paths.items() if is_photo(Path(posix(path).name))}
    if 'image' not in photos and len(set(photos.values())) != 1:
        raise LabelError(f'{len(photos)} of its fields name a photo; one must, or one must be called image')
    return photos.get('image') or next(iter(photos.values()))


def _annotations(task: dict[str, Any]) -> list[list[Region]]:
    """The regions of each annotation. A task that was skipped or never opened has none, and stays unlabelled."""
    if 'annotations' in task:
        done = [annotation for annotation in task['annotations'] if not annotation.get('was_cancelled')]
        return [_merged(one['result']) for one in [one for one in done if one.get('ground_truth')] or done]
    regions = [item for value in task.values() if isinstance(value, list) for item in value if isinstance(item, dict)]
    regions = [region for region in regions if 'original_width' in region]
    return [regions] if regions or task.get('annotation_id') else []


def _merged(results: list[dict[str, Any]]) -> list[Region]:
    """A shape and its class may be two results with one id. Those without a size are about the whole photo."""
    regions: dict[object, Region] = {}
    for position, result in enumerate(results):
        if 'original_width' in result:
            regions.setdefault(result.get('id', position), {}).update(result, **result['value'])
    return list(regions.values())


def _shapes(path: Path, task: str, regions: list[Region], findings: Findings) -> Placed:
    shapes = []
    for position, region in enumerate(regions, start=1):
        place = f'{task}, region {position}'
        with findings.catching(path, place), expecting('region'):
            if shape := _shape(region):
                shapes.append((place, shape))
            else:
                findings.skip(path, place, 'a keypoint or brush mask is not a box')
    return shapes


def _shape(region: Region) -> Shape | None:
    names = next((region[name] for name in CLASS_KEYS if region.get(name)), [''])
    if len(names) > 1:
        raise LabelError(f'the region has {len(names)} classes ({", ".join(names)}); keep one')
    name = str(names[0])
    across, down = (number(region[side], side) / 100 for side in ('original_width', 'original_height'))
    if 'points' in region:
        return Shape(name, [(number(x) * across, number(y) * down) for x, y in region['points']], 'polygon')
    if not {'height', 'radiusY'} & region.keys():
        return None
    x, y = number(region['x'], 'x') * across, number(region['y'], 'y') * down
    angle = radians(number(region.get('rotation') or 0, 'rotation'))
    if 'radiusY' in region:
        width, height = 2 * number(region['radiusX']) * across, 2 * number(region['radiusY']) * down
    else:  # a rectangle rotates about its first corner, which is what x and y give
        width, height = number(region['width'], 'width') * across, number(region['height'], 'height') * down
        x, y = x + (width * cos(angle) - height * sin(angle)) / 2, y + (width * sin(angle) + height * cos(angle)) / 2
    if angle:
        return rotated_box(name, x, y, width, height, angle)
    return Shape(name, rectangle(x - width / 2, y - height / 2, x + width / 2, y + height / 2), 'axis-aligned')


FORMAT = Format(
    name='label-studio',
    titles=('Label Studio',),
    rank=15,
    suffixes=('.json', *TABLE_SUFFIXES),
    recognises=recognises,
    read=read,
)
