"""DOTA text: four corners in pixels, a name and a difficulty on each row."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from maizedet.core.boxes import to_corners
from maizedet.core.parsing import LabelError, number

from ..dataset import LabelledSet, Photo, Shape, boxes_of
from ..findings import Findings
from ..format import Format, LabelFile, Writer
from ..layout import only
from ..sheet import Placed, Sheet, pairs

HEADERS = ('imagesource', 'gsd', 'acquisition dates')


def recognises(file: LabelFile) -> bool:
    """Whether a file's first row is DOTA's and not YOLO's."""
    line = file.first_line
    fields = line.split()
    numeric = [_is_number(field) for field in fields]
    if len(fields) < 9 or not all(numeric[:8]):
        return line.lower().startswith(HEADERS)
    # With a numeric class name, only pixels tell it from a YOLO-OBB row that ends in a confidence.
    return not all(numeric) or (len(fields) == 10 and max(map(float, fields[1:8])) > 2 and fields[9].isdecimal())


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def read(file: LabelFile) -> Iterator[Sheet]:
    shapes = partial(_shapes, file.path, file.photos, file.lines, file.findings)
    yield Sheet('DOTA', file.path, next(iter(file.photos), None), shapes, file.path.stem)


def _shapes(path: Path, photos: list[Path], lines: list[str], findings: Findings) -> Placed:
    only(photos)
    shapes = []
    for position, line in enumerate(lines, start=1):
        if not line or line.lower().startswith(HEADERS):
            continue
        place, fields = f'line {position}', line.split()
        with findings.catching(path, place):
            if len(fields) < 9:
                raise LabelError(f'a DOTA row has eight coordinates and a name, but this has {len(fields)} fields')
            difficulty = fields.pop() if len(fields) > 9 and fields[-1].removesuffix('.0').isdecimal() else '0'
            corners = pairs([number(value) for value in fields[:8]])
            shapes.append((place, Shape(' '.join(fields[8:]), corners, 'oriented', float(difficulty) != 0)))
    return shapes


def photo_path(photo: Photo) -> PurePosixPath:
    return PurePosixPath(photo.split or '', 'images', photo.name)


def write(dataset: LabelledSet, folder: Path) -> Iterator[tuple[PurePosixPath, str]]:
    for photo in dataset.photos:
        rings = to_corners(boxes_of(photo.objects, oriented=True)).reshape(-1, 8).tolist()
        rows = [
            f'{" ".join(f"{value:.3f}" for value in ring)} {shape.name} {int(shape.difficult)}\n'
            for shape, ring in zip(photo.objects, rings, strict=True)
        ]
        yield PurePosixPath(photo.split or '', 'labelTxt', photo.name).with_suffix('.txt'), ''.join(rows)


FORMAT = Format(
    name='dota',
    titles=('DOTA',),
    rank=50,
    suffixes=('.txt',),
    recognises=recognises,
    read=read,
    writers={'dota': Writer(photo_path, write, {'oriented', 'difficult'}, only_oriented=True)},
    file_per_photo=True,
)
