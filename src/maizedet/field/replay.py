"""Stored results as the frames of a video."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice, pairwise
from pathlib import Path, PurePosixPath
from statistics import median_low
from typing import Any

import numpy as np

from maizedet.core.errors import UserError
from maizedet.core.journal import check_complete
from maizedet.core.parsing import naming
from maizedet.core.progress import log
from maizedet.core.results import Result, read_results
from maizedet.runtime.video import check_fps

SAMPLED_LINES = 200
# For results that do not say their model's own threshold.
USUAL_SCORE_THR = 0.25


def replay(path: Path, fps: float | None, score_thr: float | None) -> Iterator[Result]:
    """Each result with a time from the first: its stored one, or with ``fps`` one from its place in the file.

    Where the images are numbered, a jump in the numbers is frames that were dropped. The detections are those
    that the model would have given at ``score_thr``, by default its own, which becomes their ``model_score_thr``.
    """
    check_fps(fps)
    check_complete(path)
    names = [result.image for result in islice(read_results(path), SAMPLED_LINES)]
    if not names:
        raise UserError(f'{path} has no results')
    counter, first, previous = FrameCounter(names), None, None
    for result in _thresholded(path, score_thr):
        if not (result.width and result.height):
            raise UserError(f'{path}: {result.image} has no width and height')
        with naming(path):
            time = counter.count(result.image) / fps if fps else result.time
        if time is None:
            raise UserError(f'{path}: {result.image} has no time; give the frame rate with --fps')
        if previous is not None and not fps and not time >= (previous.time or 0):
            raise UserError(f'{path}: {result.image} comes after {previous.image}; frames must be in order')
        first, previous = time if first is None else first, result
        yield replace(result, time=time - first)
    counter.say_dropped()


class FrameCounter:
    """Counts frames from 0 by the numbers in their names, in which a jump is frames that were dropped."""

    def __init__(self, first_names: list[str]) -> None:
        numbers = [_number(name) for name in first_names]
        steps = [second - first for first, second in pairwise(numbers) if first is not None and second is not None]
        self.unit = _unit(steps) if len(steps) == len(numbers) - 1 else None
        self.frame, self.dropped, self.previous = -1, 0, ''

    def count(self, name: str) -> int:
        before, now, step = _number(self.previous), _number(name), 1
        if self.unit and before is not None and now is not None:
            if now <= before:
                raise UserError(f'{name} comes after {self.previous}; frames must be in order')
            step = max(1, round((now - before) / self.unit))
        self.frame, self.dropped, self.previous = self.frame + step, self.dropped + step - 1, name
        return self.frame

    def say_dropped(self) -> None:
        if self.dropped:
            log.info(f'gaps in the numbers of the images were taken as {self.dropped} dropped frames')


def _thresholded(path: Path, score_thr: float | None) -> Iterator[Result]:
    warn_once = cache(log.warning)
    record: dict[str, Any] = {}
    for result, record in zip(read_results(path), _records(path), strict=True):
        threshold = _stored_number(record, 'model_score_thr') if score_thr is None else score_thr
        if threshold is None:
            threshold = USUAL_SCORE_THR
            if (result.scores < threshold).any():
                warn_once(
                    f"{path} does not say its model's threshold, so scores under {threshold:g} are left out; "
                    'give the right one with --score-thr'
                )
        elif (saved := _stored_number(record, 'score_thr') or 0) > threshold:
            warn_once(f'{path} was saved at score {saved:g}, so it lacks the detections from {threshold:g} up to that')
        # Another tool may know of a cut that the frame's edge does not show, such as a tile's.
        cut_elsewhere = np.array([item.get('cut') is True for item in record['detections']], bool) & ~result.cut
        yield replace(result.select(~cut_elsewhere).at_threshold(threshold), model_score_thr=threshold)
    if record.get('last') is False:
        log.warning(
            f'{path} is incomplete: it ends before its source did, so the plants after {result.image} are missing'
        )


def _records(path: Path) -> Iterator[dict[str, Any]]:
    """The lines that ``read_results`` has checked, for the keys that a ``Result`` does not keep."""
    with path.open('rb') as file:
        for line in file:
            if text := line.decode('utf-8-sig').strip():
                yield json.loads(text)


def _stored_number(record: dict[str, Any], key: str) -> float | None:
    value = record.get(key)
    return value if isinstance(value, int | float) else None


def _unit(steps: list[int]) -> int | None:
    """How much the number rises from one frame to the next."""
    rising = [step for step in steps if step > 0]
    return (1 if 1 in rising else median_low(rising)) if len(rising) > len(steps) / 2 else None


def _number(name: str) -> int | None:
    found = re.search(r'(\d{1,18})\D*$', PurePosixPath(name).stem)
    return int(found[1]) if found else None
