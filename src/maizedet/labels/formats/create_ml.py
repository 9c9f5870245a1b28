"""Create ML JSON, as Roboflow and LabelImg write it: a list of photos, each with its boxes' centres and sizes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from maizedet.core.parsing import expecting, number

from ..dataset import Shape
from ..findings import Findings
from ..format import Format, LabelFile
from ..sheet import Placed, Sheet, rectangle


def recognises(file: LabelFile) -> bool:
    first = file.json[0] if isinstance(file.json, list) and file.json else None
    return isinstance(first, dict) and first.keys() >= {'image', 'annotations'}


def read(file: LabelFile) -> Iterator[Sheet]:
    split = file.index.split(file.path.parent) if file.photos else file.split
    for position, entry in enumerate(file.json, start=1):
        with file.findings.catching(file.path, f'image {position}'), expecting('image'):
            name = entry['image']
            shapes = partial(_shapes, file.path, name, list(entry['annotations']), file.findings)
            yield Sheet('Create ML', file.path, file.index.named(file.path, name, split), shapes, name, split=split)


def _shapes(path: Path, photo: str, items: list[dict[str, Any]], findings: Findings) -> Placed:
    shapes = []
    for position, item in enumerate(items, start=1):
        place = f'{photo}, annotation {position}'
        with findings.catching(path, place), expecting('annotation'):
            x, y, width, height = (number(item['coordinates'][name], name) for name in ('x', 'y', 'width', 'height'))
            corners = rectangle(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            shapes.append((place, Shape(str(item['label']), corners, 'axis-aligned')))
    return shapes


FORMAT = Format(name='create-ml', titles=('Create ML',), rank=45, suffixes=('.json',), recognises=recognises, read=read)
