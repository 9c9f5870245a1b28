"""``maizedet test --compare``."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from maizedet.core.files import PathLike, absolute, atomic_write, check_replaceable
from maizedet.core.postprocess import SCORE_FLOOR, check_threshold
from maizedet.core.progress import log
from maizedet.core.results import Result
from maizedet.labels import LabelledSet, Photo, ReadOptions
from maizedet.labels.dataset import clean_name
from maizedet.metrics.evaluation import FORMAT_VERSION
from maizedet.metrics.held_out import choose_photos
from maizedet.metrics.importing import is_results, load_results
from maizedet.metrics.pairing import check_classes, pair_results
from maizedet.reports.comparing import ORIENTED_FIGURES, Comparison, Facts, like_for_like
from maizedet.reports.scorecard import METRICS_SIGNATURE
from maizedet.reports.sheets import check_sheets, save_sheets
from maizedet.runtime.board import conditions

from .detector import Detector
from .testing import data_from_config, dataset_for, results_for
from .timing import latency


def compare(
    models: Sequence[PathLike],
    data: PathLike | None = None,
    *,
    config: PathLike | None = None,
    cfg_options: dict[str, Any] | None = None,
    split: str | None = None,
    score_thr: float | None = None,
    out: PathLike | None = None,
    work_dir: PathLike | None = None,
    read_options: ReadOptions | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> Comparison:
    """Scores a model, and other models or results, on the photos that none of them was trained on.

    The table is saved as Markdown, CSV and LaTeX in ``work_dir``, or else beside ``out``, which gets it as JSON.
    """
    prefix = Path(work_dir, 'comparison') if work_dir else Path(out).with_suffix('') if out else None
    if prefix:
        check_sheets(prefix)
    if out:
        check_replaceable(Path(out), METRICS_SIGNATURE)
    check_threshold(score_thr)
    if config or cfg_options:
        data, read_options = data_from_config(config, cfg_options or {}, data, read_options or ReadOptions())
    named = dict(zip(short_names(models), models, strict=True))
    detectors = {
        name: Detector(model, SCORE_FLOOR, device, threads, all_classes=True)
        for position, (name, model) in enumerate(named.items())
        if not (position and is_results(Path(model)))
    }
    first = next(iter(detectors.values())).info
    dataset = dataset_for(models[0], first, data, read_options)
    seen = sorted({digest for detector in detectors.values() for digest in detector.info.trained_on})
    split, photos = choose_photos(dataset, replace(first, trained_on=seen), split)

    facts, figures = {}, {}
    for name, model in named.items():
        results, facts[name] = (
            run_model(detectors[name], photos) if name in detectors else _imported(Path(model), dataset, photos)
        )
        figures[name] = like_for_like(
            results,
            photos,
            dataset.classes,
            facts[name] if score_thr is None else replace(facts[name], score_thr=score_thr),
        )
    notes = method_notes(split, photos, dataset, {detector.network.threads for detector in detectors.values()})
    if len(detectors) < len(named) and score_thr is None:
        notes.append('Imported results have P, R and F1 at the threshold that suits these photos best.')
    comparison = Comparison(facts, figures, notes)
    if out:
        _save_json(comparison, Path(out))
    if prefix:
        save_sheets(comparison.rows(), notes, prefix)
        log.info(f'tables: {prefix}.md, .csv and .tex')
    return comparison


def short_names(models: Sequence[PathLike]) -> list[str]:
    """A run's folder names its best checkpoint. Where that leaves two alike, they keep their paths."""
    paths = [absolute(model) for model in models]
    names = [
        path.parent.name if path.name in ('best.pth', 'labels', 'predictions.json') else path.name for path in paths
    ]
    names = [name if names.count(name) == 1 else os.fspath(model) for name, model in zip(names, models, strict=True)]
    return [name if name not in names[:position] else f'{name} ({position + 1})' for position, name in enumerate(names)]


def run_model(detector: Detector, photos: list[Photo]) -> tuple[list[Result], Facts]:
    """Results at the detector's threshold, and the time of a photo at the model's own."""
    info = detector.info
    check_classes(info.classes, photos, "the model's")
    results = list(results_for(detector, photos))
    milliseconds = latency(detector.network, photos)
    if not info.parameters:
        from maizedet.checkpoints.network import measured

        info = measured(detector.network.model, info)  # type: ignore[attr-defined]
    size = detector.path.stat().st_size / 1e6
    training = info.start, info.epochs, info.img_size, info.score_thr
    return results, Facts(info.oriented, *training, info.parameters, info.gflops, size, milliseconds)


def _imported(path: Path, dataset: LabelledSet, photos: list[Photo]) -> tuple[list[Result], Facts]:
    scored = replace(dataset, photos=photos)
    pairs = pair_results(load_results(path, scored), scored)
    results = [replace(result, names=[clean_name(name) for name in result.names]) for result, _ in pairs]
    check_classes(sorted({name for result in results for name in result.names}), photos, "the results'")
    return results, Facts(oriented=any(result.oriented or result.is_tilted for result in results))


def method_notes(split: str, photos: list[Photo], dataset: LabelledSet, threads: set[int]) -> list[str]:
    counts = ' or '.join(map(str, sorted(threads))) + (' thread' if threads == {1} else ' threads')
    return [
        f'{split} split, {len(photos)} {"synthetic " * dataset.synthetic}photos. Figures in percent, by exact IoU on '
        'upright envelopes; the oriented columns use the boxes themselves.',
        "P, R and F1 are at IoU 0.5 and each model's own threshold. Parameters and GFLOPs are of the inference form, "
        'on a square input.',
        f'ms is the median from pixels to boxes, with {counts} on {conditions()["cpu"]}.',
    ]


def _save_json(comparison: Comparison, path: Path) -> None:
    models: list[dict[str, Any]] = [
        {'model': name, **comparison.figures[name], **asdict(facts)} for name, facts in comparison.facts.items()
    ]
    own = {key: models[0].get(f'oriented {key}', models[0][key]) for key in ORIENTED_FIGURES}
    content = {'format_version': FORMAT_VERSION, **own, 'models': models, 'notes': comparison.notes}
    with atomic_write(path) as file:
        file.write(json.dumps(content, indent=2, ensure_ascii=False).encode('utf-8', 'backslashreplace'))
