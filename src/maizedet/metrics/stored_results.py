"""A results file as the model's verdicts, for a survey."""

import json
from collections import Counter, deque
from dataclasses import replace
from pathlib import Path
from typing import Any

from maizedet.core.errors import UserError, brief
from maizedet.core.journal import check_complete
from maizedet.core.parsing import naming
from maizedet.core.postprocess import check_threshold
from maizedet.core.progress import log
from maizedet.core.results import Result, read_results
from maizedet.labels.dataset import clean_name

from .outside_results import HIGH_FLOOR


def read_verdicts(path: Path, score_thr: float | None) -> tuple[list[Result], float | None]:
    """Each object once, at ``score_thr`` or else the model's own, and that threshold where it is known."""
    check_complete(path)
    results = [replace(result, names=list(map(clean_name, result.names))) for result in read_results(path)]
    if not results:
        raise UserError(f'{path} has no results')
    if any(result.time is not None for result in results):
        raise UserError(f'{path} is about a video, whose frames show the same plants again; a survey counts photos')
    if repeated := [image for image, times in Counter(result.image for result in results).items() if times > 1]:
        raise UserError(f'{path} has several results for {brief(repeated, 3)}; predict on the folder above them all')
    ending = _last_record(path)
    if ending.get('last') is False:
        log.warning(f'{path} ends before the last photo of the run that wrote it, so some photos are not counted')
    saved_from = stated if isinstance(stated := ending.get('score_thr'), int | float) else 0
    if score_thr is None:
        score_thr = _own_threshold(results, path)
        score_thr = max(saved_from, score_thr or 0) or None
    elif score_thr < saved_from:
        raise UserError(f'{path} has only the detections from {saved_from:g}; predict again for a lower threshold')
    return [result.at_threshold(score_thr or 0) for result in results], score_thr


def _last_record(path: Path) -> dict[str, Any]:
    """With the keys about the run, which a ``Result`` does not have."""
    with path.open(encoding='utf-8-sig', newline='\n') as file:
        (line,) = deque((text for line in file if (text := line.strip().strip('\ufeff'))), maxlen=1)
    return json.loads(line)


def _own_threshold(results: list[Result], path: Path) -> float | None:
    stated = {result.model_score_thr for result in results}
    with naming(path):
        for one in stated:
            check_threshold(one)
    if len(stated) > 1:
        raise UserError(f'{path} joins the results of models with different thresholds; choose one with --score-thr')
    if stated == {None} and any((result.scores <= HIGH_FLOOR).any() for result in results):
        raise UserError(f"{path} has faint detections, and does not state the model's threshold; add --score-thr")
    return stated.pop()
