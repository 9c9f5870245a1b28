"""``maizedet predict``."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

from maizedet.core import results
from maizedet.core.errors import UserError, brief, listing
from maizedet.core.files import PathLike, absolute, atomic_write, check_replaceable
from maizedet.core.images import read_header
from maizedet.core.progress import log, track
from maizedet.core.results import Result
from maizedet.labels import LabelledSet, Photo, Shape
from maizedet.labels.layout import fold, yolo_label_folder
from maizedet.labels.writing import FORMATS, check_new_folder, known_format, write_labels
from maizedet.reports import results_csv
from maizedet.reports.drawing import LONG_SIDE, SIGNATURE, draw_on_photo, drawing_path, save_drawing
from maizedet.runtime.sources import Frame, files

from .detector import Detector

Sink = Callable[[Result, Frame], object]


def predict(
    model: PathLike,
    source: PathLike,
    *,
    score_thr: float | None = None,
    out: PathLike | None = None,
    format: str | None = None,
    show_dir: PathLike | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> Counter[str]:
    """Writes results for a photo or folder to ``out``, or else to standard output, and counts them by class.

    A photo that cannot be read does not stop the rest; the error comes once they are done.
    """
    format = format or ('csv' if out and Path(out).suffix.lower() == '.csv' else 'jsonl')
    known_format(format, ['jsonl', 'csv', *FORMATS])
    if format in FORMATS and not out:
        raise UserError(f'--format {format} writes several files; name their folder with --out')
    frames = files(Path(source), Path(show_dir) if show_dir else None)
    for frame in frames if show_dir else ():
        check_replaceable(drawing_path(Path(show_dir or ''), frame.name), SIGNATURE)
    if format in FORMATS:
        frames = _not_yet_labelled(frames, Path(out or ''), format)
    detector = Detector(model, score_thr, device, threads)
    path = Path(out) if out else None

    counts, failures = Counter[str](), []
    with (
        _label_sink(path, format, detector.classes) if path and format in FORMATS else _file_sink(path, format) as keep
    ):
        for frame in track(frames, 'predicting'):
            try:
                pixels, size = frame.load(detector.info.img_size)
            except UserError as error:
                failures.append(str(error))
                continue
            result = detector.detect(frame.name, pixels, size)
            counts.update(result.names)
            keep(result, frame)
            if show_dir:
                pixels = pixels if max(pixels.shape) >= min(max(size), LONG_SIDE) else frame.load(LONG_SIDE)[0]
                picture = draw_on_photo(pixels, size, result.corners, result.names, detector.classes, result.scores)
                save_drawing(picture, drawing_path(Path(show_dir), frame.name))
    found = ', '.join(f'{count} {name}' for name, count in counts.most_common()) or 'nothing'
    places = ''.join(f'; {what} in {where}' for what, where in (('results', out), ('pictures', show_dir)) if where)
    log.info(f'{len(frames) - len(failures)} photos at score {detector.score_thr:g}: {found}{places}')
    if failures:
        raise UserError(f'{len(failures)} of {len(frames)} photos could not be read:\n{listing(failures, 100)}')
    return counts


@contextmanager
def _file_sink(path: Path | None, format: str) -> Iterator[Sink]:
    header, encode = (results_csv.HEADER, results_csv.csv_rows) if format == 'csv' else (b'', Result.to_line)
    if path:
        check_replaceable(path, header or results.SIGNATURE)
    with atomic_write(path) if path else nullcontext(sys.stdout.buffer) as file:
        file.write(header)
        yield lambda result, frame: file.write(encode(result))
        file.flush()


@contextmanager
def _label_sink(folder: Path, format: str, classes: list[str]) -> Iterator[Sink]:
    photos = []

    def keep(result: Result, frame: Frame) -> None:
        shapes = [
            Shape(
                name, [(x, y) for x, y in corners], 'oriented' if result.oriented else 'upright', score=round(score, 4)
            )
            for name, corners, score in zip(result.names, result.corners.tolist(), result.scores.tolist(), strict=True)
        ]
        photos.append(Photo(result.image, frame.path, read_header(frame.path), shapes))

    yield keep
    write_labels(LabelledSet(folder, classes, photos), format, folder)


def _not_yet_labelled(frames: list[Frame], folder: Path, format: str) -> list[Frame]:
    """Leaves out photos whose labels the new files would replace, or outrank by lying beside them."""
    if format != 'x-anylabeling':
        check_new_folder(folder)
        return frames

    @cache
    def label_stems(place: Path | None) -> set[str]:
        return (
            {fold(path.stem) for path in place.glob('*') if path.suffix.lower() in ('.json', '.xml', '.txt')}
            if place
            else set()
        )

    def is_labelled(frame: Frame) -> bool:
        target = absolute(folder / frame.name)
        return any(
            fold(target.stem) in label_stems(place) for place in (target.parent, yolo_label_folder(target.parent))
        )

    if kept := [frame.name for frame in frames if is_labelled(frame)]:
        log.warning(f'photos that already have labels in {folder}, which are kept: {len(kept)} ({brief(kept, 3)})')
    return [frame for frame in frames if not is_labelled(frame)]
