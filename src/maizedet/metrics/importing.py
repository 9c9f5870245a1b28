"""Other tools' predictions as results: COCO's results JSON, and YOLO's text files."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from maizedet.core.boxes import from_xyxy, to_corners
from maizedet.core.errors import UserError, brief
from maizedet.core.journal import check_complete
from maizedet.core.parsing import LabelError, expecting, naming, number, read_json, read_lines
from maizedet.core.progress import log
from maizedet.core.results import Result, read_results
from maizedet.core.scanning import walk
from maizedet.labels import LabelledSet, Photo
from maizedet.labels.dataset import clean_name
from maizedet.labels.layout import fold

from .pairing import in_splits_of

# A class, a score, four corners, and whether they were given as corners.
Detection = tuple[str, float, np.ndarray, bool]


def is_results(path: Path) -> bool:
    return path.suffix.lower() in ('.jsonl', '.json') or (path.is_dir() and not (path / 'best.pth').exists())


def load_results(path: Path, dataset: LabelledSet) -> list[Result]:
    """Our own layout, a COCO results list, or a folder of YOLO text.

    The last two omit empty photos, so each photo of a split that they mention gets a result.
    """
    check_complete(path)
    if path.is_dir():
        found = _yolo_text(path, dataset)
    elif path.is_file() and _starts_a_list(path):
        with naming(path), expecting('COCO result'):
            found = _coco(read_json(path), dataset)
    else:
        return list(read_results(path))
    if not found:
        raise UserError(f'none of the results in {path} is about a photo that is being scored in {dataset.root}')
    oriented, results = any(as_corners for rows in found.values() for *_, as_corners in rows), []
    for photo in in_splits_of(found, dataset):
        names, scores, corners, _ = zip(*found[photo], strict=True) if found.get(photo) else ([],) * 4
        results.append(
            Result(
                photo.name, *photo.header.size, [*names], np.array(scores), np.reshape(corners, (-1, 4, 2)), oriented
            )
        )
    return results


def _starts_a_list(path: Path) -> bool:
    with path.open('rb') as file:
        return file.read(256).lstrip(b'\xef\xbb\xbf\xff\xfe\0 \t\r\n').startswith(b'[')


class _Stems:
    """These formats know a photo only by its file's stem, which one of digits may have lost the zeros of."""

    def __init__(self, dataset: LabelledSet) -> None:
        self.photos: dict[str, list[Photo]] = defaultdict(list)
        self.strangers: set[str] = set()
        for photo in dataset.photos:
            self.photos[self._key(PurePosixPath(photo.name).stem)].append(photo)

    @staticmethod
    def _key(stem: str) -> str:
        return stem.lstrip('0') if stem.isdecimal() else fold(stem)

    def find(self, stem: str) -> Photo | None:
        fitting = self.photos.get(self._key(stem), [])
        if len(fitting) > 1:
            raise LabelError(f'{stem} could be {brief([photo.name for photo in fitting])}; score one folder of photos')
        self.strangers.update([] if fitting else [stem])
        return fitting[0] if fitting else None

    def report(self) -> None:
        if self.strangers:
            log.warning(
                f'results for other photos, not scored: {len(self.strangers)} ({brief(sorted(self.strangers), 3)})'
            )


def _axis_aligned(left: float, top: float, width: float, height: float) -> np.ndarray:
    return to_corners(from_xyxy(np.array([[left, top, left + width, top + height]])))[0]


def _yolo_text(folder: Path, dataset: LabelledSet) -> dict[Photo, list[Detection]]:
    stems, found = _Stems(dataset), defaultdict(list)
    for path in (path for path in walk(folder) if path.suffix.lower() == '.txt'):
        with naming(path):
            photo = stems.find(path.stem)
            lines = read_lines(path) if photo else []
        for position, line in enumerate(lines, start=1):
            with naming(f'{path}, line {position}'):
                if photo and line:
                    found[photo].append(_yolo_row([number(field) for field in line.split()], photo, dataset.classes))
    stems.report()
    return found


def _yolo_row(fields: list[float], photo: Photo, classes: list[str]) -> Detection:
    if len(fields) not in (6, 10):
        raise LabelError(
            f'{len(fields)} numbers; a prediction has a class, 4 or 8 coordinates and a score (save_conf=True)'
        )
    label, *coordinates, score = fields
    if label not in range(len(classes)):
        raise LabelError(f'class {label:g} is not one of the {len(classes)} in the dataset ({brief(classes)})')
    if not 0 <= score <= 1 or max(coordinates) > 2:
        raise LabelError('the coordinates must be fractions of the photo, and the score from 0 to 1 and last')
    points = np.reshape(coordinates, (-1, 2)) * photo.header.size
    corners = points if len(points) == 4 else _axis_aligned(*points[0] - points[1] / 2, *points[1])
    return classes[int(label)], score, corners, len(points) == 4


def _coco(records: list[dict[str, Any]], dataset: LabelledSet) -> dict[Photo, list[Detection]]:
    files, classes = _coco_numbering(records, dataset)
    stems, found = _Stems(dataset), defaultdict(list)
    for record in records:
        named = record.get('file_name') or files.get(record['image_id'])
        stem = PurePosixPath(named.replace('\\', '/')).stem if named else str(record['image_id'])
        if 'poly' in record:
            corners = np.reshape([number(value) for value in record['poly']], (4, 2))
        elif len(record['bbox']) == 4:
            corners = _axis_aligned(*map(number, record['bbox']))
        else:
            raise LabelError('a bbox must have four numbers; give an oriented box as its corners, under "poly"')
        if photo := stems.find(stem):
            found[photo].append(
                (classes[record['category_id']], number(record['score'], 'a score'), corners, 'poly' in record)
            )
    stems.report()
    return found


def _coco_numbering(records: list[dict[str, Any]], dataset: LabelledSet) -> tuple[dict[Any, str], dict[int, str]]:
    """File and class names by id: from the one COCO annotation file with them all, or else by the classes' order."""
    images, categories = ({record[key] for record in records} for key in ('image_id', 'category_id'))
    if any('coco' in name.lower() for name in dataset.formats) and not any('file_name' in record for record in records):
        fitting = {}
        for path in {path for folder in dataset.folders for path in walk(folder) if path.suffix.lower() == '.json'}:
            with suppress(LabelError, KeyError, TypeError):  # not every JSON file there is an annotation file
                content = read_json(path)
                files = {image['id']: image['file_name'] for image in content['images']}
                if images <= files.keys():
                    fitting[path.name if path.name not in fitting else str(path)] = (
                        files,
                        {one['id']: clean_name(one['name']) for one in content['categories']},
                    )
        if len(fitting) > 1:
            raise LabelError(f'its image ids fit {brief(sorted(fitting))}; give the one annotation file as the dataset')
        if fitting:
            return next(iter(fitting.values()))
    fits = [first for first in (0, 1) if categories <= set(range(first, first + len(dataset.classes)))]
    if len(fits) != 1:
        raise LabelError(
            f'its category ids ({brief(sorted(map(str, categories)))}) do not show how they number the classes '
            f'({brief(dataset.classes)}); export at a score of 0.001, so that every class appears'
        )
    return {}, dict(enumerate(dataset.classes, fits[0]))
