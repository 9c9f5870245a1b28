"""Stored results as the frames of a video."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path, PurePosixPath
from statistics import median_low

from maizedet.core.errors import UserError
from maizedet.core.progress import log
from maizedet.core.results import Result, read_results

SAMPLED_LINES = 200


def replay(path: Path, fps: float | None) -> Iterator[Result]:
    """Each result with a time from the first: its stored one, or with ``fps`` one from its place in the file.

    Where the images are numbered, a jump in the numbers is frames that were dropped.
    """
    if fps is not None and not 0.1 <= fps <= 1000:
        raise UserError(f'fps is {fps:g}; it must be from 0.1 to 1000')
    numbers = [_number(result) for result in islice(read_results(path), SAMPLED_LINES)]
    if not numbers:
        raise UserError(f'{path} has no results')
    steps = [second - first for first, second in pairwise(numbers) if first is not None and second is not None]
    unit = _unit(steps) if len(steps) == len(numbers) - 1 else None
    frame, dropped, first, previous = 0, 0, None, None
    for result in read_results(path):
        if not (result.width and result.height):
            raise UserError(f'{path}: {result.image} has no width and height')
        if previous is not None and fps:
            before, now = _number(previous), _number(result)
            if unit and before is not None and now is not None and now <= before:
                raise UserError(f'{path}: {result.image} comes after {previous.image}; frames must be in order')
            step = max(1, round((now - before) / unit)) if unit and before is not None and now is not None else 1
            frame, dropped = frame + step, dropped + step - 1
        time = frame / fps if fps else result.time
        if time is None:
            raise UserError(f'{path}: {result.image} has no time; give the frame rate with --fps')
        if previous is not None and not fps and not time >= (previous.time or 0):
            raise UserError(f'{path}: {result.image} comes after {previous.image}; frames must be in order')
        first, previous = time if first is None else first, result
        yield replace(result, time=time - first)
    if dropped:
        log.info(f'gaps in the numbers of the images were taken as {dropped} dropped frames')


def _unit(steps: list[int]) -> int | None:
    """How much the number rises from one frame to the next."""
    rising = [step for step in steps if step > 0]
    return (1 if 1 in rising else median_low(rising)) if len(rising) > len(steps) / 2 else None


def _number(result: Result) -> int | None:
    found = re.search(r'(\d{1,18})\D*$', PurePosixPath(result.image).stem)
    return int(found[1]) if found else None
