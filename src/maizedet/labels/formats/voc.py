"""Pascal VOC and roLabelImg: one XML file for each photo. Pixels are counted from 0."""

from collections.abc import Iterator
from functools import partial
from itertools import count, takewhile
from math import radians
from xml.etree.ElementTree import Element

from maizedet.core.parsing import flag, number

from ..dataset import Shape
from ..format import Format, LabelFile
from ..layout import fold, only, posix
from ..sheet import Placed, Sheet, declared, rectangle, rotated_box


def recognises(file: LabelFile) -> bool:
    return file.xml.tag == 'annotation'


def read(file: LabelFile) -> Iterator[Sheet]:
    path, root, findings = file.path, file.xml, file.findings
    shapes: Placed = []
    is_rolabelimg = False
    for position, item in enumerate(root.findall('object'), start=1):
        place = f'object {position}'
        is_rolabelimg |= item.find('robndbox') is not None or item.find('type') is not None
        with findings.catching(path, place):
            if shape := _shape(item):
                shapes.append((place, shape))
            else:
                findings.skip(path, place, 'the object has no box')

    written = posix(root.findtext('filename') or '')
    photos = file.photos
    if len(photos) > 1:
        photos = [photo for photo in photos if fold(photo.name) == fold(written.name)] or photos
    size = root.find('size')
    yield Sheet(
        'roLabelImg' if is_rolabelimg else 'Pascal VOC',
        path,
        only(photos),
        lambda: shapes,
        photo_name=written.name if written.stem == path.stem and written.suffix else f'{path.stem}.jpg',
        declared_size=None if size is None else declared(size.findtext('width'), size.findtext('height')),
        stored_frame=is_rolabelimg,
        classes=partial(file.class_lists.label_map, path.parent),
        empty=root.find('object') is None,
    )


def _numbers(element: Element, *tags: str) -> list[float]:
    return [number(element.findtext(tag), tag) for tag in tags]


def _shape(item: Element) -> Shape | None:
    name, difficult = item.findtext('name') or '', flag(item.findtext('difficult'))
    if (box := item.find('robndbox')) is not None:
        cx, cy, width, height, angle = _numbers(box, 'cx', 'cy', 'w', 'h', 'angle')
        return rotated_box(name, cx, cy, width, height, angle, difficult)
    if (polygon := item.find('polygon')) is not None and polygon.find('x1') is not None:
        values = {child.tag: child.text for child in polygon}
        corners = takewhile(lambda n: f'x{n}' in values, count(1))
        return Shape(
            name, [(number(values[f'x{n}']), number(values.get(f'y{n}'))) for n in corners], 'polygon', difficult
        )
    if (box := item.find('bndbox')) is None:
        return None
    x1, y1, x2, y2 = _numbers(box, 'xmin', 'ymin', 'xmax', 'ymax')
    for attribute in item.iterfind('attributes/attribute'):  # where CVAT keeps an angle
        if attribute.findtext('name') == 'rotation' and (degrees := number(attribute.findtext('value'), 'rotation')):
            return rotated_box(name, (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, radians(degrees), difficult)
    return Shape(name, rectangle(x1, y1, x2, y2), 'axis-aligned', difficult)


FORMAT = Format(
    name='voc',
    titles=('Pascal VOC', 'roLabelImg'),
    rank=20,
    suffixes=('.xml',),
    recognises=recognises,
    read=read,
    file_per_photo=True,
)
