"""``maizedet test`` and ``maizedet score``."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike, atomic_write, check_replaceable
from maizedet.core.postprocess import MAX_DETECTIONS, SCORE_FLOOR, check_threshold
from maizedet.core.progress import log, track
from maizedet.core.results import Result
from maizedet.labels import LabelledSet, Photo, ReadOptions, read_dataset
from maizedet.labels.dataset import clean_name
from maizedet.metrics import Evaluation, PhotoMatch, evaluate, match_photo
from maizedet.metrics.held_out import choose_photos
from maizedet.metrics.importing import load_results
from maizedet.metrics.pairing import check_classes, pair_results
from maizedet.reports.curves import draw_confusion, draw_pr_curves
from maizedet.reports.drawing import LONG_SIDE, draw_on_photo, drawing_path, save_drawing
from maizedet.reports.tables import evaluation_table
from maizedet.runtime import ModelInfo, Predictor

from .data import built_in_sample
from .detector import Detector

METRICS_SIGNATURE = b'"mAP50"'


@dataclass(frozen=True)
class Report:
    """Figures, with the conditions that they hold under. ``report['mAP50']`` reads as METRICS.json does."""

    evaluation: Evaluation
    conditions: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def to_dict(self) -> dict[str, Any]:
        return {**self.evaluation.to_dict(), **self.conditions}

    def __str__(self) -> str:
        facts = self.to_dict()
        lines = [
            f'{facts["split"]} split, {facts["photos"]} {"synthetic " * facts["synthetic"]}photos. Figures in percent.',
            evaluation_table(self.evaluation),
            f'mAP: IoU {facts["iou"]}; {facts["interpolation"]}'
            + (
                f'; scores from {facts["score_floor"]}; input {facts["img_size"]} px, margin {facts["margin"]}'
                if 'img_size' in facts
                else ''
            ),
            f'P, R and F1: at IoU 0.5 and score {facts["score_thr"]:g}, {facts["score_thr_source"]}',
        ]
        if self.evaluation.oriented:
            lines.append('ProbIoU: the more lenient overlap that Ultralytics reports; never compare it with exact IoU')
        return '\n'.join(lines)

    def save(self, out: Path | None, plot_folder: Path | None) -> None:
        """The plots go beside ``out``, unless they have a folder of their own."""
        if out:
            with atomic_write(out) as file:
                file.write(json.dumps(self.to_dict(), indent=2, ensure_ascii=False).encode('utf-8', 'backslashreplace'))
        prefix = plot_folder / self.conditions['split'] if plot_folder else out.with_suffix('') if out else None
        if prefix:
            draw_pr_curves(self.evaluation, Path(f'{prefix}_pr_curves.png'))
            draw_confusion(self.evaluation, Path(f'{prefix}_confusion.png'))
            log.info(f'plots: {prefix}_pr_curves.png, {prefix}_confusion.png')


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
    detector = Detector(model, SCORE_FLOOR, device, threads)
    info, options = detector.info, read_options or ReadOptions()
    if config or cfg_options:
        data, options = data_from_config(config, cfg_options or {}, data, options)
    dataset = dataset_for(model, info, data, options)
    split, photos = choose_photos(dataset, info, split)
    check_classes(info.classes, photos, "the model's")
    if note := replace(dataset, photos=photos).conversion_note(info.oriented):
        log.warning(note)

    threshold, matches = info.score_thr if score_thr is None else score_thr, []
    for photo, result, match in matched_results(detector, photos):
        matches.append(match)
        if show_dir:
            shown = result.select(result.scores >= threshold)
            picture = draw_on_photo(
                photo.pixels(LONG_SIDE), photo.header.size, shown.corners, shown.names, info.classes, shown.scores
            )
            save_drawing(picture, drawing_path(Path(show_dir), photo.name))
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


def matched_results(predictor: Predictor, photos: list[Photo]) -> Iterator[tuple[Photo, Result, PhotoMatch]]:
    for photo in track(photos, 'testing'):
        result = predictor.detect(photo.name, photo.pixels(predictor.info.img_size), photo.header.size)
        yield photo, result, match_photo(result, photo, predictor.info.oriented)


def data_from_config(
    config: PathLike | None, cfg_options: dict[str, Any], data: PathLike | None, options: ReadOptions
) -> tuple[PathLike | None, ReadOptions]:
    from maizedet.engine.config import load_config

    if unused := sorted(set(cfg_options) - {'data_root', *vars(options)}):
        raise UserError(f'a model describes itself, so {", ".join(unused)} cannot be set when testing')
    settings = load_config(config, cfg_options) if config else cfg_options
    return data or settings.get('data_root'), ReadOptions(
        *(value or settings.get(key) for key, value in vars(options).items())
    )


def score(
    labelled: PathLike,
    results: PathLike | Iterable[Result],
    *,
    score_thr: float | None = None,
    upright: bool = False,
    out: PathLike | None = None,
    read_options: ReadOptions | None = None,
) -> Report:
    """Scores any tool's results against every labelled photo. ``upright`` compares the envelopes of both sides."""
    if out:
        check_replaceable(Path(out), METRICS_SIGNATURE)
    check_threshold(score_thr)
    dataset = read_dataset(labelled, read_options, need_photos=False)
    found = load_results(Path(results), dataset) if isinstance(results, str | os.PathLike) else list(results)
    pairs = [
        (replace(result, names=[clean_name(name) for name in result.names]), photo)
        for result, photo in pair_results(found, dataset)
    ]
    check_classes(sorted({name for result, _ in pairs for name in result.names}), dataset.photos, "the results'")

    kinds, turned_labels = {result.oriented for result in found}, dataset.conversion_note(oriented=False)
    oriented = not upright and kinds != {False} and bool(turned_labels or any(is_tilted(result) for result, _ in pairs))
    if turned_labels and not oriented:
        log.warning(turned_labels)
    elif turned_labels and any(map(len, found)) and not any(map(is_tilted, found)):
        log.warning('the results are upright and the labels are not; --upright compares their envelopes instead')
    matches = [match_photo(result, photo, oriented) for result, photo in track(pairs, 'scoring')]
    source = 'the best F1 on these very photos (--score-thr sets another)' if score_thr is None else 'as given'
    report = Report(
        evaluate(matches, dataset.classes, oriented, score_thr),
        {'split': 'all', 'synthetic': dataset.synthetic, 'score_thr_source': source},
    )
    report.save(Path(out) if out else None, None)
    return report


def is_tilted(result: Result) -> bool:
    edges = abs(result.corners[:, 1:] - result.corners[:, :-1])
    return bool((edges.min(axis=2) > 1e-3).any())
