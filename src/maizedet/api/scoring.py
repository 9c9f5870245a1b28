"""``maizedet score``."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from maizedet.core.files import PathLike, check_replaceable
from maizedet.core.postprocess import check_threshold
from maizedet.core.progress import log, track
from maizedet.core.results import Result
from maizedet.labels import ReadOptions, read_dataset
from maizedet.labels.dataset import clean_name
from maizedet.metrics import evaluate, match_photo
from maizedet.metrics.importing import load_results
from maizedet.metrics.pairing import check_classes, pair_results
from maizedet.reports.scorecard import METRICS_SIGNATURE, Report


def score(
    labelled: PathLike,
    results: PathLike | Iterable[Result],
    *,
    score_thr: float | None = None,
    upright: bool = False,
    out: PathLike | None = None,
    read_options: ReadOptions | None = None,
) -> Report:
    """Scores any tool's results against the splits that they are about. ``upright`` compares both sides' envelopes."""
    if out:
        check_replaceable(Path(out), METRICS_SIGNATURE)
    check_threshold(score_thr)
    dataset = read_dataset(labelled, read_options, need_photos=False)
    found = load_results(Path(results), dataset) if isinstance(results, str | os.PathLike) else list(results)
    pairs = [
        (replace(result, names=[clean_name(name) for name in result.names]), photo)
        for result, photo in pair_results(found, dataset, every_split=False)
    ]
    splits = {photo.split or 'unsplit' for _, photo in pairs}
    split = 'all' if len(pairs) == len(dataset.photos) else ' and '.join(sorted(splits))
    check_classes(sorted({name for result, _ in pairs for name in result.names}), dataset.photos, "the results'")

    kinds, turned_labels = {result.oriented for result in found}, dataset.conversion_note(oriented=False)
    oriented = not upright and kinds != {False} and bool(turned_labels or any(result.is_tilted for result, _ in pairs))
    if turned_labels and not oriented:
        log.warning(turned_labels)
    elif turned_labels and any(map(len, found)) and not any(result.is_tilted for result in found):
        log.warning('the results are upright and the labels are not; --upright compares their envelopes instead')
    matches = [match_photo(result, photo, oriented) for result, photo in track(pairs, 'scoring')]
    source = 'the best F1 on these very photos (--score-thr sets another)' if score_thr is None else 'as given'
    report = Report(
        evaluate(matches, dataset.classes, oriented, score_thr),
        {'split': split, 'synthetic': dataset.synthetic, 'score_thr_source': source},
    )
    report.save(Path(out) if out else None, None)
    return report
