"""YOLO text: axis-aligned boxes, oriented boxes, polygons and poses, as fractions of the photo's size."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

import yaml

from maizedet.core.boxes import to_corners
from maizedet.core.parsing import LabelError, number

from ..class_lists import ClassList, class_name
from ..dataset import SPLITS, LabelledSet, Photo, Shape, boxes_of
from ..format import Format, LabelFile, Writer
from ..layout import only
from ..sheet import Placed, Sheet, pairs, rectangle

# A corner may leave the photo, but a value past this was never divided by the photo's size.
FURTHEST = 2.0


def recognises(file: LabelFile) -> bool:
    first = file.first_line
    return bool(file.photos) or not first or (first[0].isdigit() and len(first.split()) >= 5)


def read(file: LabelFile) -> Iterator[Sheet]:
    fields = len(file.first_line.split())
    yield Sheet(
        'YOLO' if fields < 7 else 'YOLO-OBB' if fields in (9, 10) else 'YOLO polygon',
        file.path,
        next(iter(file.photos), None),
        partial(_shapes, file),
        file.path.stem,
        normalised=True,
        classes=lambda: classes.names if fields and (classes := _class_list(file)) else [],
        empty=not fields,
    )


def _class_list(file: LabelFile) -> ClassList | None:
    return file.class_lists.nearest(file.path.parent) or file.class_lists.nearest(file.photos[0].parent)


def _shapes(file: LabelFile) -> Placed:
    path, findings = file.path, file.findings
    only(file.photos)
    if not file.first_line:
        return []
    if (classes := _class_list(file)) is None:
        findings.note('YOLO files with no data.yaml or classes.txt, whose classes are called class_0 and so on', path)
    shapes = []
    for position, line in enumerate(file.lines, start=1):
        if line and not line.startswith('#'):
            place, (first, *fields) = f'line {position}', line.split()
            with findings.catching(path, place):
                name, values = class_name(first, classes), [number(field) for field in fields]
                if classes and classes.pose_values and len(values) == 4 + classes.pose_values:
                    findings.note('poses read as their boxes', path)
                    values = values[:4]
                elif len(values) == 9 and 0 <= values[8] <= 1:
                    findings.note('oriented rows that end in a confidence, as saved predictions do', path)
                    values = values[:8]
                shapes.append((place, _shape(name, values)))
    return shapes


def _shape(name: str, values: list[float]) -> Shape:
    if len(values) == 5:
        raise LabelError(
            '6 fields: the last could be a confidence, or an angle in unknown units; remove it or write four corners'
        )
    if len(values) < 4 or len(values) % 2:
        raise LabelError(
            f'{len(values) + 1} fields; a row has 5 (box), 9 (oriented box) or an odd number from 7 (polygon)'
        )
    if (furthest := max(values, key=abs)) > FURTHEST or furthest < -FURTHEST:
        raise LabelError(f"{furthest:g} looks like pixels; YOLO values are normalised by the photo's width and height")
    if len(values) > 4:
        return Shape(name, pairs(values), 'oriented' if len(values) == 8 else 'polygon')
    x, y, width, height = values
    if width < 0 or height < 0:
        raise LabelError('the width or height is negative')
    return Shape(name, rectangle(x - width / 2, y - height / 2, x + width / 2, y + height / 2), 'axis-aligned')


def photo_path(photo: Photo) -> PurePosixPath:
    return PurePosixPath('images', photo.split or '', photo.name)


def write(dataset: LabelledSet, folder: Path, oriented: bool) -> Iterator[tuple[PurePosixPath, str]]:
    indices = {name: index for index, name in enumerate(dataset.classes)}
    for photo in dataset.photos:
        boxes, size = boxes_of(photo.objects, oriented), photo.header.size
        values = (to_corners(boxes) / size).reshape(-1, 8) if oriented else boxes[:, :4] / (size * 2)
        rows = [
            f'{indices[shape.name]} {" ".join(f"{value:.8f}" for value in row)}\n'
            for shape, row in zip(photo.objects, values.tolist(), strict=True)
        ]
        yield PurePosixPath('labels', photo.split or '', photo.name).with_suffix('.txt'), ''.join(rows)
    folders = {split: f'images/{split}' for split in SPLITS if dataset.split(split)}
    settings = {**folders, 'names': dict(enumerate(dataset.classes))}
    yield PurePosixPath('data.yaml'), yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    yield PurePosixPath('classes.txt'), ''.join(f'{name}\n' for name in dataset.classes)


FORMAT = Format(
    name='yolo',
    titles=('YOLO',),
    rank=70,
    suffixes=('.txt',),
    recognises=recognises,
    read=read,
    writers={
        'yolo': Writer(photo_path, partial(write, oriented=False), {'unused classes'}),
        'yolo-obb': Writer(
            photo_path, partial(write, oriented=True), {'oriented', 'unused classes'}, only_oriented=True
        ),
    },
    file_per_photo=True,
    unlabelled_is_background=True,
)
