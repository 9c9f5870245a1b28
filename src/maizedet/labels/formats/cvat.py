"""CVAT for images 1.1: one XML file for many photos."""

from collections.abc import Iterator
from functools import partial
from math import radians
from pathlib import Path
from xml.etree.ElementTree import Element

from maizedet.core.parsing import LabelError, expecting, number

from ..dataset import Shape
from ..findings import Findings
from ..format import Format, LabelFile
from ..layout import split_of_file, split_word
from ..sheet import Placed, Sheet, declared, pairs, rectangle, rotated_box

NOT_BOXES = ('tag', 'points', 'polyline', 'skeleton', 'cuboid')


def recognises(file: LabelFile) -> bool:
    return file.xml.tag == 'annotations'


def read(file: LabelFile) -> Iterator[Sheet]:
    path, root, findings = file.path, file.xml, file.findings
    if root.find('track') is not None:
        raise LabelError(
            'this is "CVAT for video", whose tracks are not read; export the task as "CVAT for images 1.1"'
        )
    labels = root.iterfind('meta/*/labels/label')
    classes = [label.findtext('name') or '' for label in labels if label.findtext('type') not in NOT_BOXES]
    for position, image in enumerate(root.iterfind('image'), start=1):
        with findings.catching(path, f'image {position}'), expecting('image'):
            name, split = image.attrib['name'], split_word(image.get('subset', '')) or split_of_file(path)
            yield Sheet(
                'CVAT',
                path,
                file.index.named(path, name, split),
                partial(_shapes, path, image, findings),
                photo_name=name,
                declared_size=declared(image.get('width'), image.get('height')),
                split=split,
                classes=classes.copy,
            )


def _shapes(path: Path, image: Element, findings: Findings) -> Placed:
    shapes = []
    for position, item in enumerate(image, start=1):
        place = f'{image.get("name")}, shape {position}'
        with findings.catching(path, place), expecting(item.tag):
            if item.tag in ('box', 'polygon', 'ellipse', 'mask'):
                shapes.append((place, _shape(item)))
            else:
                findings.skip(path, place, f'a {item.tag} is not a box')
    return shapes


def _shape(item: Element) -> Shape:
    name = item.attrib['label']
    if item.tag == 'polygon':
        return Shape(
            name, pairs([number(value) for value in item.attrib['points'].replace(';', ',').split(',')]), 'polygon'
        )
    keys = {
        'box': ('xtl', 'ytl', 'xbr', 'ybr'),
        'ellipse': ('cx', 'cy', 'rx', 'ry'),
        'mask': ('left', 'top', 'width', 'height'),
    }
    x1, y1, x2, y2 = (number(item.get(key), key) for key in keys[item.tag])
    if item.tag == 'ellipse':
        x1, y1, x2, y2 = x1 - x2, y1 - y2, x1 + x2, y1 + y2
    elif item.tag == 'mask':
        x2, y2 = x1 + x2, y1 + y2
    if degrees := number(item.get('rotation', 0), 'rotation'):  # the coordinates are those before rotating
        return rotated_box(name, (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, radians(degrees))
    return Shape(name, rectangle(x1, y1, x2, y2), 'axis-aligned')


FORMAT = Format(name='cvat', titles=('CVAT',), rank=30, suffixes=('.xml',), recognises=recognises, read=read)
