"""COCO JSON: one file for each split. Oriented boxes are four corners in ``segmentation``, or CVAT's ``rotation``."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from math import radians
from pathlib import Path, PurePosixPath
from typing import Any

from maizedet.core.boxes import polygon_areas, to_corners
from maizedet.core.parsing import LabelError, expecting, flag, number

from ..dataset import SPLITS, LabelledSet, Photo, Shape, boxes_of
from ..findings import Findings
from ..format import Format, LabelFile, Writer
from ..sheet import Placed, Sheet, declared, pairs, rectangle, rotated_box

Annotations = list[tuple[str, dict[str, Any]]]


def _key(identifier: object) -> str:
    """Ids are numbers in most files and text in some, even within one file."""
    return str(identifier).removesuffix('.0')


def recognises(file: LabelFile) -> bool:
    return isinstance(file.json, dict) and len(file.json.keys() & {'images', 'categories', 'annotations'}) >= 2


def read(file: LabelFile) -> Iterator[Sheet]:
    path, document, findings = file.path, file.json, file.findings
    with expecting('COCO file'):
        names = {
            _key(category['id']): '' if category['name'] is None else str(category['name'])
            for category in document['categories']
        }
        images = {_key(image['id']): image for image in document['images']}
        if len(images) < len(document['images']) or len(names) < len(document['categories']):
            raise LabelError('two images or two categories share an id')
        if 'annotations' not in document:
            findings.skip(path, '', 'it lists photos but has no annotations, so they count as unlabelled')
            return
        by_image: dict[str, Annotations] = defaultdict(list)
        for position, item in enumerate(document['annotations'], start=1):
            by_image[_key(item['image_id'])].append((f'annotation {item.get("id", position)}', item))
        used = {_key(item.get('category_id')) for item in document['annotations']}
        parents = {category.get('supercategory') for category in document['categories']} | {'_background_'}
        classes = [name for key, name in names.items() if key in used or name not in parents]
    for key in by_image.keys() - images.keys():
        for place, _ in by_image[key]:
            findings.fault(path, place, f'image_id {key} is not among the images')
    for key, image in images.items():
        with findings.catching(path, f'image {key}'), expecting('image'):
            yield Sheet(
                'COCO',
                path,
                file.index.named(path, image['file_name'], file.split),
                partial(_shapes, path, by_image[key], names, findings),
                photo_name=image['file_name'],
                declared_size=declared(image.get('width'), image.get('height')),
                split=file.split,
                classes=classes.copy,
            )


def _shapes(path: Path, annotations: Annotations, names: dict[str, str], findings: Findings) -> Placed:
    shapes = []
    for place, item in annotations:
        with findings.catching(path, place), expecting('annotation'):
            if (name := names.get(_key(item['category_id']))) is None:
                raise LabelError(f'category_id {item["category_id"]} is not among the categories')
            if shape := _shape(name, item):
                shapes.append(
                    (place, shape._replace(difficult=flag(item.get('ignore')), crowd=flag(item.get('iscrowd'))))
                )
            else:
                findings.skip(path, place, 'its bbox is empty; if it was a rotation shape, use the X-AnyLabeling files')
    return shapes


def _shape(name: str, item: dict[str, Any]) -> Shape | None:
    bbox, rings = [number(value) for value in item.get('bbox') or []], item.get('segmentation')
    rings = rings if isinstance(rings, list) else []  # a run-length mask adds nothing to its bbox
    rings = [rings] if rings and not isinstance(rings[0], list) else rings
    attributes = item.get('attributes')
    degrees = number(attributes.get('rotation') or 0, 'rotation') if isinstance(attributes, dict) else 0
    if len(bbox) == 4 and degrees:
        left, top, width, height = bbox
        return rotated_box(name, left + width / 2, top + height / 2, width, height, radians(degrees))
    if len(rings) == 1 and (len(rings[0]) == 8 or (len(rings[0]) == 10 and rings[0][:2] == rings[0][8:])):
        corners = pairs([number(value) for value in rings[0][:8]])
        is_aligned = all(len(set(axis)) == 2 for axis in zip(*corners, strict=True))
        return Shape(name, corners, 'axis-aligned' if is_aligned else 'oriented')
    if len(bbox) == 4:
        left, top, width, height = bbox
        return Shape(name, rectangle(left, top, left + width, top + height), 'axis-aligned')
    if bbox:
        raise LabelError(
            f'bbox has {len(bbox)} numbers, not 4. Tools disagree on the origin, unit and sign of a fifth, so '
            'export oriented boxes as four corners in "segmentation"'
        )
    return Shape(name, pairs([number(value) for ring in rings for value in ring]), 'polygon') if rings else None


def photo_path(photo: Photo) -> PurePosixPath:
    return PurePosixPath('images', photo.split or '', photo.name)


def write(dataset: LabelledSet, folder: Path) -> Iterator[tuple[PurePosixPath, str]]:
    ids = {name: position for position, name in enumerate(dataset.classes, start=1)}
    for split in (*SPLITS, None):
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for image_id, photo in enumerate(dataset.split(split), start=1):
            width, height = photo.header.size
            images.append({'id': image_id, 'file_name': photo.name, 'width': width, 'height': height})
            corners, aligned = to_corners(boxes_of(photo.shapes, True)), boxes_of(photo.shapes, False)
            aligned[:, :2] -= aligned[:, 2:4] / 2
            for shape, ring, bbox, area in zip(
                photo.shapes, corners.round(4), aligned.round(4), polygon_areas(corners), strict=True
            ):
                annotation = {'id': len(annotations) + 1, 'image_id': image_id, 'category_id': ids[shape.name]}
                segmentation = [] if shape.kind == 'axis-aligned' else [ring.ravel().tolist()]
                annotation.update(bbox=bbox[:4].tolist(), area=round(area, 2), iscrowd=int(shape.crowd))  # type: ignore[call-overload]
                annotations.append({**annotation, 'segmentation': segmentation})
        if images:
            categories = [{'id': position, 'name': name} for name, position in ids.items()]
            document = {'images': images, 'annotations': annotations, 'categories': categories}
            # ASCII escapes, as pycocotools opens files in the locale's encoding.
            yield PurePosixPath('annotations', f'instances_{split or "default"}.json'), json.dumps(document)


FORMAT = Format(
    name='coco',
    titles=('COCO',),
    rank=40,
    suffixes=('.json',),
    recognises=recognises,
    read=read,
    writers={'coco': Writer(photo_path, write, {'oriented', 'crowd', 'unused classes'})},
)
