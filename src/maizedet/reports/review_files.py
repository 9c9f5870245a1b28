"""A review's outcome, and its forms for a terminal and a spreadsheet."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from maizedet.core.errors import counted
from maizedet.core.files import starts_with
from maizedet.core.progress import track
from maizedet.core.results import Result
from maizedet.labels import LabelledSet, Photo
from maizedet.labels.findings import path_from
from maizedet.metrics.suspects import Suspect, find_suspects

from .sheets import as_csv, save_csv
from .tables import table

COLUMNS = ['image', 'kind', 'score', 'labelled', 'predicted', 'x1', 'y1', 'x2', 'y2', 'label_file', 'predictions']
is_suspects_csv = starts_with(as_csv([COLUMNS], []).encode())
HELD_OUT, OUT_OF_FOLD, MEMORISED = 'held out', 'out-of-fold', 'trained on'
SOURCES = {
    HELD_OUT: 'judged by the model, which was not trained on them',
    OUT_OF_FOLD: 'judged by out-of-fold models, which were trained without them',
    MEMORISED: (
        'judged by the model that was trained on them. It has memorised their labels, so it may repeat a mistake and '
        'not show it; add --folds 3 for out-of-fold predictions'
    ),
}
PRINTED = 10


class View(NamedTuple):
    """A photo as one model sees it, down to faint detections. ``source`` is a key of ``SOURCES``."""

    result: Result
    score_thr: float
    source: str
    classes: list[str]


@dataclass(frozen=True)
class Review:
    """``suspects`` are worst first. They rank every label, so only the first of them are likely to be mistakes."""

    dataset: LabelledSet
    suspects: list[Suspect]
    views: dict[Photo, View]
    label_files: dict[Path, Path]

    @classmethod
    def of(cls, dataset: LabelledSet, views: dict[Photo, View], label_files: dict[Path, Path]) -> 'Review':
        suspects = [
            suspect
            for photo in track(dataset.photos, 'comparing labels')
            for suspect in find_suspects(photo, views[photo].result, views[photo].score_thr, views[photo].classes)
        ]
        return cls(dataset, sorted(suspects, key=lambda suspect: -suspect.score), views, label_files)

    def __str__(self) -> str:
        rows = [[one.photo.name, one.kind, f'{one.score:.2f}'] for one in self.suspects[:PRINTED]]
        return '\n'.join([table([COLUMNS[:3], *rows]), *self.notes])

    @property
    def notes(self) -> list[str]:
        """Which predictions were used."""
        sources = Counter(view.source for view in self.views.values())
        return [f'{counted(sources[key], "photo")} {text}.' for key, text in SOURCES.items() if sources[key]]

    def label_file(self, photo: Photo) -> str:
        """Within the dataset, or empty for a background photo that has none."""
        path = self.label_files.get(photo.file)
        return path_from(self.dataset.root, path) if path else ''

    def save_csv(self, path: Path) -> None:
        label_files = {photo: self.label_file(photo) for photo in self.views}
        rows = [
            [
                *(one.photo.name, one.kind, f'{one.score:.4f}', one.labelled, one.predicted),
                *(f'{side:.1f}' for side in (*one.corners.min(axis=0), *one.corners.max(axis=0))),
                *(label_files[one.photo], self.views[one.photo].source),
            ]
            for one in self.suspects
        ]
        save_csv([COLUMNS, *rows], path)
