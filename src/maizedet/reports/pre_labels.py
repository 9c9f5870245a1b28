"""Predictions as label files. They gather in a hidden results file, and become labels once every photo is done."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from maizedet.core.errors import UserError, brief
from maizedet.core.files import absolute
from maizedet.core.images import read_header
from maizedet.core.progress import log
from maizedet.core.results import Result, read_results
from maizedet.labels import LabelledSet, Photo, Shape
from maizedet.labels.layout import fold, yolo_label_folder
from maizedet.labels.reading import read_leniently
from maizedet.labels.writing import FORMATS, write_labels
from maizedet.runtime.sources import Frame, Series

from .result_outputs import Layout, ResumableOutput

GATHERED = '.maizedet-predictions.jsonl'


class PreLabels(ResumableOutput):
    def __init__(self, layout: Layout, folder: Path, settings: dict[str, Any], classes: list[str]) -> None:
        super().__init__(layout, folder / GATHERED, settings)
        self.folder, self.format, self.classes = folder, settings['format'], classes
        self.files: dict[str, Path] = {}

    def remaining(self, series: Series, is_drawn: Callable[[str], bool]) -> Series:
        photos = list(series)
        self.files = {photo.name: photo.path for photo in photos}
        self._remove_half_written_labels()
        if self.format == 'x-anylabeling':
            photos = _not_yet_labelled(photos, self.folder)
        elif any(path.is_file() and GATHERED not in path.name for path in self.folder.rglob('*')):
            raise UserError(f'{self.folder} exists and is not an empty folder; name a new one')
        return super().remaining(photos, is_drawn)

    def finish(self) -> None:
        self.journal.flush()
        write_labels(self._gathered(self.images), self.format, self.folder)
        self.journal.path.unlink()
        self.journal.mark_complete()

    def _gathered(self, count: int) -> LabelledSet:
        results = (result for _, result in zip(range(count), read_results(self.journal.path), strict=False))
        photos = [as_pre_labelled(result, self.files[result.image]) for result in results if result.image in self.files]
        return LabelledSet(self.folder, self.classes, photos)

    def _remove_half_written_labels(self) -> None:
        """Those of a run that was stopped while it wrote them. A file that the user has changed since is kept."""
        if not self.journal.entries:
            return
        for name, text in FORMATS[self.format].write(self._gathered(len(self.journal.entries)), absolute(self.folder)):
            path = self.folder / name
            if path.is_file() and text.encode('utf-8', 'backslashreplace').startswith(path.read_bytes()):
                path.unlink()


def as_pre_labelled(result: Result, path: Path) -> Photo:
    shapes = [
        Shape(
            name, [(x, y) for x, y in corners], 'oriented' if result.oriented else 'axis-aligned', score=round(score, 4)
        )
        for name, corners, score in zip(result.names, result.corners.tolist(), result.scores.tolist(), strict=True)
    ]
    return Photo(result.image, path, read_header(path), shapes)


def _not_yet_labelled(frames: list[Frame], folder: Path) -> list[Frame]:
    """Leaves out photos whose labels the new files would replace, or outrank by lying beside them."""

    @cache
    def label_stems(place: Path | None) -> set[str]:
        files = place.glob('*') if place else ()
        return {fold(path.stem) for path in files if path.suffix.lower() in ('.json', '.xml', '.txt')}

    in_other_files: set[Path | None] = set()  # such as one COCO file or CSV table for many photos
    with suppress(UserError):  # a folder without labels is no mistake here
        in_other_files = {photo.path for photo in read_leniently(folder)[0].photos}

    def is_labelled(frame: Frame) -> bool:
        target = absolute(folder / frame.name)
        return target in in_other_files or any(
            fold(target.stem) in label_stems(place) for place in (target.parent, yolo_label_folder(target.parent))
        )

    if kept := [frame.name for frame in frames if is_labelled(frame)]:
        log.warning(f'photos that already have labels in {folder}, which are kept: {len(kept)} ({brief(kept, 3)})')
    return [frame for frame in frames if not is_labelled(frame)]
