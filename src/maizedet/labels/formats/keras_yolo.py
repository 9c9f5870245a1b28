"""Roboflow's YOLO v3 Keras and v4 PyTorch text: on each line a photo, then ``x1,y1,x2,y2,class`` for each box."""

import re
from collections.abc import Iterator
from functools import partial

from maizedet.core.parsing import expecting, number

from ..class_lists import class_name
from ..dataset import Shape
from ..format import Format, LabelFile
from ..sheet import Placed, Sheet, rectangle

BOX = re.compile(r'-?[\d.]+(,-?[\d.]+){4}')


def recognises(file: LabelFile) -> bool:
    return not file.photos and any(_parts(line)[1] for line in file.lines)


def _parts(line: str) -> tuple[str, list[str]]:
    """A line's photo, whose name may hold spaces, and its boxes."""
    words = line.split(' ')
    first = next((index for index, word in enumerate(words) if index and BOX.fullmatch(word)), len(words))
    return ' '.join(words[:first]).strip(), [word for word in words[first:] if word]


def read(file: LabelFile) -> Iterator[Sheet]:
    classes = file.class_lists.nearest(file.path.parent)
    if classes is None:
        file.findings.note('files with no _classes.txt, whose classes are called class_0 and so on', file.path)
    for position, line in enumerate(file.lines, start=1):
        if line and not line.startswith('#'):
            (name, boxes), place = _parts(line), f'line {position}'
            with file.findings.catching(file.path, place):
                yield Sheet(
                    'Keras YOLO',
                    file.path,
                    file.index.named(file.path, name, file.split),
                    partial(_shapes, file, place, boxes),
                    photo_name=name,
                    split=file.split,
                    classes=classes.names.copy if classes else list,
                )


def _shapes(file: LabelFile, place: str, boxes: list[str]) -> Placed:
    shapes, classes = [], file.class_lists.nearest(file.path.parent)
    for box in boxes:
        with file.findings.catching(file.path, place), expecting('box'):
            x1, y1, x2, y2, index = box.split(',')
            corners = rectangle(number(x1), number(y1), number(x2), number(y2))
            shapes.append((place, Shape(class_name(index, classes), corners, 'axis-aligned')))
    return shapes


FORMAT = Format(
    name='keras-yolo', titles=('Keras YOLO',), rank=60, suffixes=('.txt',), recognises=recognises, read=read
)
