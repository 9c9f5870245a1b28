"""``maizedet predict``."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from maizedet.core.errors import Interrupted, UserError, counted
from maizedet.core.files import PathLike, absolute, check_replaceable, claim
from maizedet.core.images import is_drawing
from maizedet.core.progress import log, track
from maizedet.core.results import Result
from maizedet.core.windows import TileSetting
from maizedet.labels.writing import FORMATS, known_format
from maizedet.reports.drawing import Painter, drawing_path, painter
from maizedet.reports.map_layer import MapLayer, check_on_map
from maizedet.reports.pre_labels import GATHERED, PreLabels
from maizedet.reports.result_outputs import Layout, Output, ResumableOutput, is_predict_output
from maizedet.runtime.cameras import is_camera
from maizedet.runtime.sources import Frame, Series, file_identity, frames
from maizedet.runtime.unfamiliar import UnfamiliarCount
from maizedet.version import __version__

from .detector import Detector

BY_SUFFIX = {'.csv': 'csv', '.geojson': 'geojson'}


def predict(
    model: PathLike,
    source: PathLike | int,
    *,
    score_thr: float | None = None,
    all_classes: bool = False,
    tile: TileSetting = 'auto',
    img_size: int | None = None,
    fps: float | None = None,
    out: PathLike | None = None,
    format: str | None = None,
    ground_points: bool = False,
    show_dir: PathLike | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> Counter[str]:
    """Writes the results for a source, and returns the number of detections of each class.

    A photo that cannot be read does not stop the rest; the error comes once they are done. After an interruption, the
    same call goes on with ``out``.

    Args:
        model: A checkpoint, an exported ``.onnx`` file or a zoo name.
        source: A photo, a folder, a video, or a camera's number or address. A camera runs until Ctrl-C.
        score_thr: The lowest score that is reported. By default, the model's own.
        all_classes: Reports every class that passes the threshold on an object, as mAP needs, and not only the best.
        tile: ``auto`` cuts large photos into tiles where the evidence is for it, ``off`` takes each whole, and a
            number is a tile's side in pixels of the photo.
        img_size: The long side of the network's input, in place of the model's own.
        fps: A video file's frames a second, in place of its timestamps. A raw stream has no times without it.
        out: A file, or a folder for a label format. By default, standard output.
        format: ``jsonl``, ``csv``, ``geojson`` or a label format. By default the one that ``out`` ends in, or
            ``jsonl``.
        ground_points: Adds where each stem meets the ground, and its lean.
        show_dir: A folder for the photos with their boxes drawn, and any ground points.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
    """
    format = format or BY_SUFFIX.get(Path(out or '').suffix.lower(), 'jsonl')
    series, path = frames(source, fps), Path(out) if out else None
    _check_format(format, path, series, ground_points)
    for frame in series if show_dir and isinstance(series, list) else ():
        check_replaceable(drawing_path(Path(show_dir or ''), frame.name), is_drawing)

    with claim(path / GATHERED if path and format in FORMATS else path, is_predict_output):
        detector = Detector(model, score_thr, device, threads, all_classes, tile, img_size)
        options = {'format': format, 'fps': fps, 'ground_points': ground_points, 'all_classes': all_classes}
        options |= {'tile': detector.tiles.setting, 'img_size': detector.info.img_size}
        output = _output(detector, source, path, options)
        unit = 'photo' if isinstance(series, list) else 'frame'
        unfamiliar = UnfamiliarCount(unit, live=is_camera(source))
        try:
            with painter(show_dir, detector.classes, ground_points) as paint:
                remaining = output.remaining(series, partial(_is_drawn, show_dir))
                results = detector.run(remaining, among=series if isinstance(series, list) else ())
                failure = output.take(_painted(results, remaining, paint, unfamiliar), live=is_camera(source))
                images = counted(output.images, unit)
                found = ', '.join(f'{count} {name}' for name, count in output.counts.most_common()) or 'nothing'
                places = f'; results in {out}' * bool(out) + f'; pictures in {show_dir}' * bool(show_dir)
                log.info(f'{images} at score {detector.score_thr:g}: {found}{places}')
                unfamiliar.warn_if_many()
                if failure:
                    raise failure
        except KeyboardInterrupt:
            raise Interrupted(f'stopped{output.how_to_go_on()}') from None
        except OSError as error:
            if not output.how_to_go_on():
                raise
            raise UserError(f'{error.filename}: {error.strerror}{output.how_to_go_on()}') from None
    return output.counts


def _check_format(format: str, out: Path | None, series: Series, ground_points: bool) -> None:
    if format == 'geojson':
        check_on_map(series)
    if known_format(format, ['jsonl', 'csv', 'geojson', *FORMATS]) not in FORMATS:
        return
    if not out or out.is_file():
        raise UserError(f'--format {format} writes several files; name their folder with --out')
    if ground_points:
        raise UserError(f'{format} labels cannot hold ground points; use jsonl or csv')
    if not isinstance(series, list):
        raise UserError(f'--format {format} labels photos; a video or camera takes jsonl or csv')


def _output(detector: Detector, source: PathLike | int, path: Path | None, options: dict[str, Any]) -> Output:
    thresholds = {'score_thr': detector.score_thr, 'model_score_thr': detector.info.score_thr}
    layout = Layout(options['format'] == 'csv', options['ground_points'], thresholds)
    if options['format'] == 'geojson':
        return MapLayer(layout, path)
    if not path or is_camera(source):
        return Output(layout, path)
    place = absolute(str(source))
    settings = {
        'release': __version__,
        'model': hashlib.sha256(detector.path.read_bytes()).hexdigest(),
        'source': file_identity(str(place), place) if place.is_file() else str(place),
        'score_thr': detector.score_thr,
        **options,
    }
    if options['format'] in FORMATS:
        return PreLabels(layout, path, settings, detector.classes)
    return ResumableOutput(layout, path, settings)


def _is_drawn(show_dir: PathLike | None, name: str) -> bool:
    return not show_dir or drawing_path(Path(show_dir), name).is_file()


def _painted(
    results: Iterator[tuple[Result, Frame, np.ndarray]], series: Series, paint: Painter, unfamiliar: UnfamiliarCount
) -> Iterator[tuple[Result, Frame]]:
    total = len(series) if isinstance(series, list) else None
    for result, frame, pixels in track(results, 'predicting', total):
        paint(result, partial(_to_draw_on, frame, pixels, result))
        unfamiliar.add(result)
        yield result, frame


def _to_draw_on(frame: Frame, pixels: np.ndarray, result: Result, long_side: int) -> np.ndarray:
    """The pixels that the network had, unless those were reduced too far."""
    return pixels if max(pixels.shape) >= min(max(result.width, result.height), long_side) else frame.load(long_side)[0]
