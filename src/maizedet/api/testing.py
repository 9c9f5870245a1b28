"""``maizedet test``."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike, claim, written_by
from maizedet.core.postprocess import SCORE_FLOOR
from maizedet.core.progress import log
from maizedet.core.results import Result
from maizedet.labels import LabelledSet, Photo, ReadOptions, read_dataset
from maizedet.metrics.held_out import choose_photos
from maizedet.metrics.outside_results import MODEL_THRESHOLD
from maizedet.metrics.pairing import check_classes
from maizedet.metrics.running import evaluate_results, limit_for, predict_photos
from maizedet.reports.drawing import painter
from maizedet.reports.scorecard import Report
from maizedet.runtime import ModelInfo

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
    """Scores a model on photos that it was not trained on.

    Args:
        model: A checkpoint, an exported ``.onnx`` file or a zoo name.
        data: A folder of labelled photos. Only a model that was trained on the synthetic sample needs none.
        config: A config, which only says where the data is.
        split: ``train``, ``val``, ``test`` or ``all``. By default the test split, or else the validation split.
        score_thr: The threshold for P, R, F1, the confusion matrix and the drawings. By default, the model's own.
        out: A JSON file for the figures.
        work_dir: A folder for the plots. By default they go beside ``out``.
        show_dir: A folder for the photos with their predictions drawn.
        cfg_options: Overrides the config's keys that say where the data is and how to read it.
        read_options: How to read the labels, where the files do not say.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
    """
    with claim(out, written_by('test')):
        detector = Detector(model, score_thr, device, threads)
        info, threshold, options = detector.info, detector.score_thr, read_options or ReadOptions()
        if config or cfg_options:
            data, options = data_from_config(config, cfg_options or {}, data, options)
        dataset = dataset_for(model, info, data, options)
        split, photos = choose_photos(dataset, info.trained_on, info.validated_on, split)
        check_classes(info.classes, photos, "the model's", dataset.classes)
        if note := replace(dataset, photos=photos).conversion_note(info.oriented):
            log.warning(note)

        results = _drawn(predict_photos(detector.network, photos, threshold), photos, detector, show_dir)
        evaluation = evaluate_results(results, photos, [*info.classes, *dataset.classes], info.oriented, threshold)
        conditions = {
            'split': split,
            'synthetic': dataset.synthetic,
            'score_thr_source': MODEL_THRESHOLD if score_thr is None else 'as given',
            'score_floor': min(SCORE_FLOOR, threshold),
            'max_detections': limit_for(photos),
            'nms_iou': info.nms_iou,
            'img_size': info.img_size,
            'margin': info.margin,
        }
        report = Report(evaluation, conditions)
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


def _drawn(
    results: Iterator[Result], photos: list[Photo], detector: Detector, folder: PathLike | None
) -> Iterator[Result]:
    """Passes the results on, and draws what ``predict`` would give."""
    with painter(folder, detector.classes) as paint:
        for result, photo in zip(results, photos, strict=True):
            if folder:
                paint(result.at_threshold(detector.score_thr), photo.pixels)
            yield result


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
