"""``maizedet score``."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from maizedet.core.files import PathLike, claim, written_by
from maizedet.core.postprocess import check_threshold
from maizedet.core.progress import log, track
from maizedet.core.results import Result
from maizedet.labels import ReadOptions, read_dataset
from maizedet.labels.named_groups import group_names
from maizedet.metrics import evaluate
from maizedet.metrics.breakdown import Breakdown
from maizedet.metrics.importing import load_results
from maizedet.metrics.outside_results import are_oriented, default_threshold, warn_of_high_floor
from maizedet.metrics.pairing import pair_outside_results
from maizedet.metrics.running import match_photos
from maizedet.reports.scorecard import Report


def score(
    labelled: PathLike,
    results: PathLike | Iterable[Result],
    *,
    score_thr: float | None = None,
    upright: bool = False,
    group_by: str | None = None,
    out: PathLike | None = None,
    read_options: ReadOptions | None = None,
) -> Report:
    """Scores any tool's results against the splits that they are about.

    Args:
        labelled: A folder of labelled photos, or an annotation file.
        results: A results file, a COCO results file, a folder of YOLO text, or ``Result`` objects.
        score_thr: The threshold for P, R and F1. By default the model's own where the results state it, or else the
            best F1 on a validation split, and 0.25 on any other.
        upright: Compares the axis-aligned envelopes of both sides, as is done anyway for axis-aligned results.
        group_by: ``folder``, ``video`` or a regular expression. Photos that share a folder, a video or burst, or the
            part of their path that it matches get a row of their own, and count as one in the intervals.
        out: A JSON file for the figures. The plots go beside it.
        read_options: How to read the labels, where the files do not say.
    """
    check_threshold(score_thr)
    with claim(out, written_by('score')):
        dataset = read_dataset(labelled, read_options, need_photos=False)
        loaded = load_results(Path(results), dataset) if isinstance(results, str | os.PathLike) else results
        predicted, photos = pair_outside_results(loaded, dataset, every_split=False)
        groups = group_names(photos, group_by) if group_by else []
        warn_of_high_floor(predicted, 'the results')

        to_envelopes = replace(dataset, photos=photos).conversion_note(oriented=False)
        any_rotation = bool(to_envelopes) or any(result.is_tilted for result in predicted)
        oriented = not upright and any_rotation and are_oriented(predicted)
        if to_envelopes and not oriented:
            log.warning(to_envelopes)
        score_thr, source = (
            default_threshold(predicted, photos, dataset) if score_thr is None else (score_thr, 'as given')
        )
        matches = match_photos(track(predicted, 'scoring'), photos, oriented)
        evaluation = evaluate(matches, dataset.classes, oriented, score_thr)

        splits = ' and '.join(sorted({photo.split or 'unsplit' for photo in photos}))
        split = 'all' if len(photos) == len(dataset.photos) else splits
        conditions = {'split': split, 'synthetic': dataset.synthetic, 'score_thr_source': source}
        report = Report(evaluation, Breakdown.of(evaluation, matches, photos, groups), conditions)
        report.save(Path(out) if out else None, None, 'score')
    return report
