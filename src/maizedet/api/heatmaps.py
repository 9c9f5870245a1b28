"""``maizedet heatmap``."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from maizedet.core.errors import UserError, check_all_read, counted
from maizedet.core.files import PathLike, absolute
from maizedet.core.progress import log, track
from maizedet.core.sampling import evenly_spread
from maizedet.labels import Photo, ReadOptions, read_dataset
from maizedet.labels.reading import read_leniently
from maizedet.metrics.pairing import check_classes
from maizedet.models import YOLODetector
from maizedet.reports.drawing import drawing_path, save_drawing
from maizedet.reports.grad_cam import grad_cam
from maizedet.reports.mistakes import KEY, draw_panel
from maizedet.runtime.sources import files

from .comparison import short_names
from .detector import Detector

PANEL_SIDE = 640


def heatmap(
    models: Sequence[PathLike],
    source: PathLike,
    *,
    out: PathLike = Path('work_dirs', 'heatmaps'),
    data: PathLike | None = None,
    limit: int | None = None,
    read_options: ReadOptions | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> list[Path]:
    """Draws each photo's Grad-CAM maps side by side.

    Args:
        models: Checkpoints or zoo names, one for each panel.
        source: A photo or a folder.
        out: The folder for the pictures, whose paths are returned.
        data: The dataset whose labels mark the mistakes. By default, the labels beside the photos.
        limit: Draws only so many photos, evenly spread.
        read_options: How to read the labels.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
    """
    frames = evenly_spread(files(Path(source)), limit)
    detectors = [Detector(model, None, device, threads) for model in models]
    for model, detector in zip(models, detectors, strict=True):
        if not isinstance(getattr(detector.network, 'model', None), YOLODetector):
            raise UserError(f'{model}: heat maps need the checkpoint of a PGi-YOLO, MPD, YOLO11 or edge model')
    labelled = {photo.path: photo for photo in _labelled_photos(Path(source), data, read_options)}
    for detector in detectors if labelled else ():
        check_classes(detector.classes, list(labelled.values()), "the model's")

    paths, failures = [], []
    for frame in track(frames, 'drawing heat maps'):
        panels = []
        try:
            for name, detector in zip(short_names(models), detectors, strict=True):
                if tile := detector.tiles.side_for(frame, frames):
                    raise UserError(
                        f'{frame.name} is taken in tiles by {name}; for a heat map, crop {tile} pixels of it'
                    )
                pixels, size = frame.load(detector.info.img_size)
                heat = grad_cam(detector.network.model, pixels, detector.info.letterbox(size), detector.score_thr)  # type: ignore[attr-defined]
                result, shown = detector.detect(frame.name, pixels, size), frame.load(PANEL_SIDE)[0]
                panels.append(draw_panel(_overlaid(shown, heat), result, labelled.get(frame.path), name, PANEL_SIDE))
        except UserError as error:
            failures.append(str(error))
            continue
        paths.append(drawing_path(Path(out), frame.name))
        save_drawing(np.hstack(panels), paths[-1])
    log.info(
        f'{counted(len(paths), "heat map")} in {out}; '
        + (KEY if labelled else 'no labels were found, so mistakes are not marked')
    )
    check_all_read(failures, len(frames))
    return paths


def _labelled_photos(source: Path, data: PathLike | None, options: ReadOptions | None) -> list[Photo]:
    if data:
        return read_dataset(data, options).photos
    with suppress(UserError):  # photos without labels are no mistake here
        return read_leniently(absolute(source if source.is_dir() else source.parent), options)[0].photos
    return []


def _overlaid(pixels: np.ndarray, heat: np.ndarray) -> np.ndarray:
    levels = cv2.resize((255 * heat).astype(np.uint8), (pixels.shape[1], pixels.shape[0]))
    return cv2.addWeighted(pixels, 0.6, cv2.applyColorMap(levels, cv2.COLORMAP_JET)[..., ::-1], 0.4, 0)
