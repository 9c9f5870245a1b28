"""``maizedet test``."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike, check_replaceable
from maizedet.core.postprocess import MAX_DETECTIONS, SCORE_FLOOR, check_threshold
from maizedet.core.progress import log, track
from maizedet.core.results import Result
from maizedet.core.threads import prefetched
from maizedet.labels import LabelledSet, Photo, ReadOptions, read_dataset
from maizedet.metrics import evaluate, match_photo
from maizedet.metrics.held_out import choose_photos
from maizedet.metrics.pairing import check_classes
from maizedet.reports.drawing import painter
from maizedet.reports.scorecard import METRICS_SIGNATURE, Report
from maizedet.runtime import ModelInfo, Predictor

from .data import built_in_sample
from .detector import Detector


def test(
    model: PathLike,
    data: PathLike | None = None,
    *,
    config: PathLike | None = None,
    split: str | None = None,
    score_thr: float | None = None,
    out: PathLike | None = None,
    work_dir: PathLike | None = None,
    show_dir: PathLike | None = None,
    cfg_options: dict[str, Any] | None = None,
    read_options: ReadOptions | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> Report:
    """Scores a model on photos that it was not trained on. A ``config`` only says where the data is."""
    if out:
        check_replaceable(Path(out), METRICS_SIGNATURE)
    check_threshold(score_thr)
    detector = Detector(model, SCORE_FLOOR, device, threads, all_classes=True)
    info, options = detector.info, read_options or ReadOptions()
    if config or cfg_options:
        data, options = data_from_config(config, cfg_options or {}, data, options)
    dataset = dataset_for(model, info, data, options)
    split, photos = choose_photos(dataset, info, split)
    check_classes(info.classes, photos, "the model's")
    if note := replace(dataset, photos=photos).conversion_note(info.oriented):
        log.warning(note)

    threshold, matches = info.score_thr if score_thr is None else score_thr, []
    with painter(show_dir, info.classes) as paint:
        for photo, result in zip(photos, results_for(detector, photos), strict=True):
            matches.append(match_photo(result, photo, info.oriented))
            paint(result.at_threshold(threshold), photo.pixels)
    conditions = {
        'split': split,
        'synthetic': dataset.synthetic,
        'score_thr_source': 'chosen on validation data and stored with the model' if score_thr is None else 'as given',
        'score_floor': SCORE_FLOOR,
        'max_detections': MAX_DETECTIONS,
        'nms_iou': info.nms_iou,
        'img_size': info.img_size,
        'margin': info.margin,
    }
    report = Report(evaluate(matches, info.classes, info.oriented, threshold), conditions)
    report.save(Path(out) if out else None, Path(work_dir) if work_dir else None)
    return report


test.__test__ = False  # type: ignore[attr-defined]  # pytest would collect it from a user's `from maizedet import test`


def dataset_for(model: PathLike, info: ModelInfo, data: PathLike | None, options: ReadOptions | None) -> LabelledSet:
    """The built-in sample serves only for a model that was trained on it."""
    if data is None and not info.synthetic:
        raise UserError(f'{model} was not trained on the generated sample; name its dataset with --data')
    dataset = read_dataset(data or built_in_sample(), options)
    if data is None and not any(photo.digest in info.trained_on for photo in dataset.split('train')):
        raise UserError(
            f'{model} was trained on other synthetic photos than the built-in sample; name them with --data'
        )
    return dataset


def results_for(predictor: Predictor, photos: list[Photo]) -> Iterator[Result]:
    decoded = prefetched(lambda photo: photo.pixels(predictor.info.img_size), photos)
    for photo, pixels in zip(track(photos, 'testing'), decoded, strict=True):
        yield predictor.detect(photo.name, pixels, photo.header.size)


def data_from_config(
    config: PathLike | None, cfg_options: dict[str, Any], data: PathLike | None, options: ReadOptions
) -> tuple[PathLike | None, ReadOptions]:
    from maizedet.training.config import load_config

    if unused := sorted(set(cfg_options) - {'data_root', *vars(options)}):
        raise UserError(f'a model describes itself, so {", ".join(unused)} cannot be set when testing')
    settings = load_config(config, cfg_options) if config else cfg_options
    return data or settings.get('data_root'), ReadOptions(
        *(value or settings.get(key) for key, value in vars(options).items())
    )
