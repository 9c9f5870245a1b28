"""``maizedet predict``."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np

from maizedet.core import results
from maizedet.core.errors import UnreadablePhotos, UserError, brief, counted
from maizedet.core.files import PathLike, absolute, check_replaceable, line_output
from maizedet.core.images import is_drawing, read_header
from maizedet.core.progress import log, track
from maizedet.core.results import Result
from maizedet.labels import LabelledSet, Photo, Shape
from maizedet.labels.layout import fold, yolo_label_folder
from maizedet.labels.writing import FORMATS, check_new_folder, known_format, write_labels
from maizedet.reports import results_csv
from maizedet.reports.drawing import drawing_path, painter
from maizedet.runtime.sources import Frame, frames
from maizedet.runtime.video import is_camera

from .detector import Detector

Sink = Callable[[Result, Frame], object]


def predict(
    model: PathLike,
    source: PathLike | int,
    *,
    score_thr: float | None = None,
    out: PathLike | None = None,
    format: str | None = None,
    ground_points: bool = False,
    show_dir: PathLike | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> Counter[str]:
    """Writes results for a photo, folder, video or camera to ``out`` or standard output, and counts them by class.

    A photo that cannot be read does not stop the rest; the error comes once they are done. A camera runs until Ctrl-C.
    """
    format = format or ('csv' if out and Path(out).suffix.lower() == '.csv' else 'jsonl')
    known_format(format, ['jsonl', 'csv', *FORMATS])
    if format in FORMATS and not out:
        raise UserError(f'--format {format} writes several files; name their folder with --out')
    if format in FORMATS and ground_points:
        raise UserError(f'{format} labels cannot hold ground points; use jsonl or csv')
    series, live = frames(source, Path(show_dir) if show_dir else None), is_camera(source)
    if isinstance(series, list):
        for frame in series if show_dir else ():
            check_replaceable(drawing_path(Path(show_dir or ''), frame.name), is_drawing)
        series = _not_yet_labelled(series, Path(out or ''), format) if format in FORMATS else series
    elif format in FORMATS:
        raise UserError(f'--format {format} labels photos; a video or camera takes jsonl or csv')
    detector = Detector(model, score_thr, device, threads)
    path = Path(out) if out else None

    counts, done, failure = Counter[str](), 0, None
    if path and format in FORMATS:
        sink = _label_sink(path, format, detector.classes)
    else:
        sink = _file_sink(path, format == 'csv', live, ground_points)
    with sink as keep, painter(show_dir, detector.classes) as paint:
        try:
            total = len(series) if isinstance(series, list) else None
            for result, frame, pixels in track(detector.run(series), 'predicting', total):
                done += 1
                counts.update(result.names)
                keep(result, frame)
                paint(result, partial(_to_draw_on, frame, pixels, result))
        except UserError as error:
            if not (done or isinstance(error, UnreadablePhotos)):
                raise
            failure = error  # what was found before it is still kept
    found = ', '.join(f'{count} {name}' for name, count in counts.most_common()) or 'nothing'
    places = ''.join(f'; {what} in {where}' for what, where in (('results', out), ('pictures', show_dir)) if where)
    log.info(f'{counted(done, "frame" if total is None else "photo")} at score {detector.score_thr:g}: {found}{places}')
    if failure:
        raise failure
    return counts


def _to_draw_on(frame: Frame, pixels: np.ndarray, result: Result, long_side: int) -> np.ndarray:
    """The pixels that the network had, unless those were reduced too far."""
    return pixels if max(pixels.shape) >= min(max(result.width, result.height), long_side) else frame.load(long_side)[0]


@contextmanager
def _file_sink(path: Path | None, as_csv: bool, live: bool, ground_points: bool) -> Iterator[Sink]:
    encode = results_csv.csv_rows if as_csv else Result.to_line
    if path:
        check_replaceable(path, results_csv.SIGNATURE if as_csv else results.SIGNATURE)
    with line_output(path, live) as write:
        if as_csv:
            write(results_csv.csv_header(ground_points))
        yield lambda result, frame: write(encode(result, ground_points))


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
