"""X-AnyLabeling and LabelMe: one JSON file for each photo."""

import base64
import json
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from maizedet.core.boxes import to_corners
from maizedet.core.files import absolute
from maizedet.core.images import encode_jpeg
from maizedet.core.parsing import LabelError, expecting, flag, number, read_json
from maizedet.core.progress import track
from maizedet.core.scanning import is_photo
from maizedet.core.threads import WORKERS, prefetched

from ..dataset import LabelledSet, Photo, Shape, boxes_of
from ..findings import Findings, path_from
from ..format import Format, LabelFile, Writer
from ..layout import fold, only, posix
from ..sheet import Placed, Sheet, declared, rectangle

NOT_BOXES = ('point', 'points', 'line', 'linestrip', 'cuboid')
NOT_CLASSES = ('__ignore__', '_background_')
POINT_COUNTS = {
    'rectangle': (2, 4),
    'mask': (2,),
    'circle': (2,),
    'rotation': (4,),
    'oriented_rectangle': (4,),
    'quadrilateral': (4,),
}
# Tools keep keys that they do not know. These two go with the embedded photo, which tools drop on saving.
FRAME_KEY, BOXES_KEY = 'maizedetFrame', 'maizedetBoxes'


def recognises(file: LabelFile) -> bool:
    return isinstance(file.json, dict) and 'shapes' in file.json


def read(file: LabelFile) -> Iterator[Sheet]:
    path, document = file.path, file.json
    with expecting('X-AnyLabeling or LabelMe file'):
        if not isinstance(document['shapes'], list):
            raise LabelError('"shapes" is not a list')
        is_labelme = bool(document['shapes']) and not any(
            {'difficult', 'attributes', 'direction', 'text'} & set(s) for s in document['shapes']
        )
        written = posix(document.get('imagePath') or f'{path.stem}.jpg')
        boxes = [[number(side) for side in (x1, y1, x2, y2)] for x1, y1, x2, y2 in document.get(BOXES_KEY) or []]
    shapes = _shapes(path, document['shapes'], file.findings)
    yield Sheet(
        'LabelMe' if is_labelme else 'X-AnyLabeling',
        path,
        _find_photo(file, written),
        lambda: shapes,
        photo_name=path.stem + (written.suffix if is_photo(Path(written.name)) else '.jpg'),
        declared_size=declared(document.get('imageWidth'), document.get('imageHeight')),
        stored_frame=not is_labelme and _ignores_exif(document.get('version')),
        states_displayed=document.get(FRAME_KEY) == 'upright' and bool(document.get('imageData')),
        written_boxes=boxes,
        embedded=(lambda: _embedded(path)) if document.get('imageData') else None,
        empty=not document['shapes'],
    )


def _embedded(path: Path) -> bytes:
    with expecting('embedded photo'):
        return base64.b64decode(read_json(path)['imageData'])


def _ignores_exif(version: object) -> bool:
    """The releases in between rewrite tagged photos, so one that still has its tag was labelled with it applied."""
    release = tuple(int(part) for part in re.findall(r'\d{1,4}', str(version))[:3])
    return (2, 3, 5) <= release < (2, 4) or release >= (3, 0, 1)


def _find_photo(file: LabelFile, written: PurePosixPath) -> Path | None:
    path, index, namesakes = file.path, file.index, file.photos
    same_name = [photo for photo in namesakes if fold(photo.name) == fold(written.name)]
    if len(same_name) == 1:
        return same_name[0]
    direct = absolute(path.parent / written)
    # The path is untrusted, so it may lead no further than to a neighbour of the dataset.
    if direct.is_relative_to(index.root.parent) and is_photo(direct) and os.path.isfile(direct):  # noqa: PTH113
        named: Path | None = direct
    else:
        named = only([photo for photo in index.partners(path, written.stem) if fold(photo.name) == fold(written.name)])
    if named and namesakes and named not in namesakes:
        raise LabelError(
            f'imagePath names {named.name}, but {namesakes[0].name} exists too; correct imagePath or the file name'
        )
    return named or only(namesakes)


def _shapes(path: Path, items: list[dict[str, Any]], findings: Findings) -> Placed:
    shapes = []
    for position, item in enumerate(items, start=1):
        place = f'shape {position}'
        with findings.catching(path, place), expecting('shape'):
            kind, name = (item.get('shape_type') or 'polygon').strip().lower(), item['label']
            if kind in NOT_BOXES:
                findings.skip(path, place, f'a {kind} is not a box')
            elif name in NOT_CLASSES:
                findings.skip(path, place, f'{name} is not a class')
            else:
                shapes.append((place, _shape(kind, name, item)))
    return shapes


def _shape(kind: str, name: object, item: dict[str, Any]) -> Shape:
    if not isinstance(name, str | int):
        raise LabelError('the label is not text')
    points, difficult = [(number(x), number(y)) for x, y in item['points']], flag(item.get('difficult'))
    if kind == 'polygon':
        return Shape(str(name), points, 'polygon', difficult)
    if kind not in POINT_COUNTS:
        raise LabelError(f'unknown shape_type {kind!r}')
    if len(points) not in POINT_COUNTS[kind]:
        raise LabelError(f'a {kind} cannot have {len(points)} points')
    xs, ys = zip(*points, strict=True)
    if kind == 'circle':
        radius = math.dist(*points)
        return Shape(
            str(name),
            rectangle(xs[0] - radius, ys[0] - radius, xs[0] + radius, ys[0] + radius),
            'axis-aligned',
            difficult,
        )
    if kind in ('rectangle', 'mask'):
        return Shape(str(name), rectangle(min(xs), min(ys), max(xs), max(ys)), 'axis-aligned', difficult)
    return Shape(str(name), points, 'oriented', difficult)  # `direction` is already in the points


def photo_path(photo: Photo) -> PurePosixPath:
    return PurePosixPath(photo.split or '', photo.name)


def write(dataset: LabelledSet, folder: Path) -> Iterator[tuple[PurePosixPath, str]]:
    def label_file(photo: Photo) -> tuple[PurePosixPath, str]:
        path = photo_path(photo).with_suffix('.json')
        (width, height), tagged = photo.header.size, photo.header.orientation != 1
        beside = photo.path or folder / photo_path(photo)
        document: dict[str, Any] = {
            'version': '3.0.0',
            'flags': {},
            'shapes': [_written_shape(shape) for shape in photo.objects],
            'imagePath': path_from((folder / path).parent, beside),
            # Releases differ on applying EXIF, but all show embedded pixels in preference to the file.
            'imageData': base64.b64encode(encode_jpeg(photo.pixels())).decode() if tagged else None,
            'imageHeight': height,
            'imageWidth': width,
        }
        if tagged:
            document[FRAME_KEY] = 'upright'
            document[BOXES_KEY] = [[round(side, 2) for side in shape.bounds] for shape in photo.objects]
        return path, json.dumps(document, ensure_ascii=False, indent=2)

    return track(prefetched(label_file, dataset.photos, WORKERS), 'writing labels', len(dataset.photos))


def _written_shape(shape: Shape) -> dict[str, Any]:
    item: dict[str, Any] = {'label': shape.name, 'score': shape.score, 'points': shape.points, 'shape_type': 'polygon'}
    if shape.kind != 'polygon':
        box = boxes_of([shape], shape.kind == 'oriented')
        item.update(points=to_corners(box)[0].round(4).tolist(), shape_type='rectangle')
        if shape.kind == 'oriented':
            item.update(shape_type='rotation', direction=box[0, 4] % math.tau)
    return {**item, 'group_id': None, 'description': '', 'difficult': shape.difficult, 'flags': {}, 'attributes': {}}


FORMAT = Format(
    name='x-anylabeling',
    titles=('X-AnyLabeling', 'LabelMe'),
    rank=10,
    suffixes=('.json',),
    recognises=recognises,
    read=read,
    writers={'x-anylabeling': Writer(photo_path, write, {'oriented', 'polygon', 'difficult'})},
    file_per_photo=True,
)
