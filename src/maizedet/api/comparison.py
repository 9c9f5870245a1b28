"""``maizedet test --compare``."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike, absolute, claim, written_by
from maizedet.core.progress import log
from maizedet.core.results import Result
from maizedet.labels import LabelledSet, Photo, ReadOptions
from maizedet.metrics.evaluation import FORMAT_VERSION
from maizedet.metrics.held_out import choose_photos
from maizedet.metrics.importing import is_results, load_results
from maizedet.metrics.outside_results import are_oriented, default_threshold, warn_of_high_floor
from maizedet.metrics.pairing import check_classes, pair_outside_results
from maizedet.metrics.running import predict_photos
from maizedet.reports.comparing import ORIENTED_FIGURES, Comparison, Facts, like_for_like
from maizedet.reports.scorecard import save_metrics
from maizedet.reports.sheets import check_sheets, save_sheets
from maizedet.runtime.board import conditions

from .detector import Detector
from .testing import configured_test, dataset_for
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

    Args:
        models: A checkpoint, export or zoo name, and then further ones or other tools' results.
        data: A folder of labelled photos. Only a first model that was trained on the synthetic sample needs none.
        config: A config, which only says where the data is.
        cfg_options: Overrides the config's keys that say where the data is and how to read it.
        split: ``train``, ``val``, ``test`` or ``all``. By default the test split, or else the validation split.
        score_thr: One threshold for every row's P, R and F1. By default, each row's own.
        out: A JSON file for the table.
        work_dir: A folder for the table as Markdown, CSV and LaTeX. By default they go beside ``out``.
        read_options: How to read the labels, where the files do not say.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
    """
    prefix = Path(work_dir, 'comparison') if work_dir else Path(out).with_suffix('') if out else None
    if prefix:
        check_sheets(prefix)
    with claim(out, written_by('test')):
        if configured := configured_test(config, cfg_options, data, read_options):
            if configured.has_own_pipeline:
                raise UserError('a comparison runs every model as `predict` does, so a test pipeline cannot apply')
            data, read_options, split = configured.data, configured.read_options, split or configured.split
        named = dict(zip(short_names(models), models, strict=True))
        detectors = {
            name: Detector(model, score_thr, device, threads)
            for position, (name, model) in enumerate(named.items())
            if not (position and is_results(Path(model)))
        }
        infos = [detector.info for detector in detectors.values()]
        dataset = dataset_for(models[0], infos[0], data, read_options)
        trained_on = {digest for info in infos for digest in info.trained_on}
        validated_on = {digest for info in infos for digest in info.validated_on}
        split, photos = choose_photos(dataset, trained_on, validated_on, split)

        notes = method_notes(split, photos, dataset, {detector.network.threads for detector in detectors.values()})
        facts, figures = {}, {}
        for name, model in named.items():
            if name in detectors:
                results, facts[name] = run_model(detectors[name], photos, dataset)
            else:
                results, facts[name], note = _imported(name, Path(model), replace(dataset, photos=photos), score_thr)
                notes.append(note)
            figures[name] = like_for_like(results, photos, dataset.classes, facts[name])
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


def run_model(detector: Detector, photos: list[Photo], dataset: LabelledSet) -> tuple[list[Result], Facts]:
    """The results that the evaluator needs, and what a table says of the model."""
    info = detector.info
    check_classes(info.classes, photos, "the model's", dataset.classes)
    results = list(predict_photos(detector.network, photos, detector.score_thr))
    milliseconds = latency(detector.network, photos)
    if not info.parameters:
        from maizedet.checkpoints.network import measured

        info = measured(detector.network.model, info)  # type: ignore[attr-defined]
    size = detector.path.stat().st_size / 1e6
    training = info.initialisation, info.epochs, info.img_size, detector.score_thr
    return results, Facts(info.oriented, *training, info.parameters, info.gflops, size, milliseconds)


def _imported(name: str, path: Path, scored: LabelledSet, score_thr: float | None) -> tuple[list[Result], Facts, str]:
    """The results, the little that is known of their model, and a note on their threshold."""
    results, photos = pair_outside_results(load_results(path, scored), scored)
    warn_of_high_floor(results, name)
    score_thr, source = default_threshold(results, photos, scored) if score_thr is None else (score_thr, 'as given')
    note = f'The threshold of {name} is {"" if score_thr is None else f"{score_thr:g}, "}{source}.'
    return results, Facts(oriented=are_oriented(results), score_thr=score_thr), note


def method_notes(split: str, photos: list[Photo], dataset: LabelledSet, threads: set[int]) -> list[str]:
    counts = ' or '.join(map(str, sorted(threads))) + (' thread' if threads == {1} else ' threads')
    return [
        f'{split} split, {len(photos)} {"synthetic " * dataset.synthetic}photos. Figures in percent, by exact IoU on '
        'axis-aligned envelopes; the oriented columns use the boxes themselves.',
        "P, R and F1 count each object's best class, at IoU 0.5 and each model's own threshold unless one was given. "
        'Parameters and GFLOPs are of the inference form, on a square input.',
        f'ms is the median from pixels to boxes, with {counts} on {conditions()["cpu"]}.',
    ]


def _save_json(comparison: Comparison, path: Path) -> None:
    models: list[dict[str, Any]] = [
        {'model': name, **comparison.figures[name], **asdict(facts)} for name, facts in comparison.facts.items()
    ]
    own = {key: models[0].get(f'oriented {key}', models[0][key]) for key in ORIENTED_FIGURES}
    save_metrics({'format_version': FORMAT_VERSION, **own, 'models': models, 'notes': comparison.notes}, path, 'test')
