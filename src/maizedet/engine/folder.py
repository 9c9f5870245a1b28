"""The run folder: which one, who may write to it, and what it holds."""

import csv
import io
import logging
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from maizedet.core.errors import UserError
from maizedet.core.files import atomic_write
from maizedet.core.progress import log

BEST, LAST, CONFIG, RESULTS, LOG = 'best.pth', 'last.pth', 'config.py', 'results.csv', 'train.log'
CURVES, BATCH, LOCK = 'curves.png', 'batch.jpg', '.lock'

Row = dict[str, float | None]


def default_folder(name: str, resume: bool) -> Path:
    """The first free one of ``work_dirs/NAME``, ``NAME-2`` and so on, or the latest to resume."""
    candidates = (Path('work_dirs', name if number == 1 else f'{name}-{number}') for number in count(1))
    if resume:
        return [Path('work_dirs', name), *takewhile(Path.exists, candidates)][-1]
    return next(folder for folder in candidates if not folder.exists())


def check_usable(folder: Path, resume: bool) -> None:
    """A run that never reached its first checkpoint has nothing to lose, and may be started again."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f'{folder} is a file; --work-dir names a folder')
    names = {path.name for path in folder.glob('[!.]*')}
    if resume and LAST not in names and LOG not in names:
        raise UserError(f'nothing to resume: {folder} has no {LAST}')
    if resume and LAST not in names and RESULTS in names:
        raise UserError(f'nothing to resume: {folder} holds a run, but its {LAST} is gone')
    if not resume and names & {LAST, BEST, RESULTS}:
        raise UserError(f'{folder} holds an earlier run; add --resume to continue it, or choose another --work-dir')
    if LOG not in names and names & {CONFIG, CURVES, BATCH}:
        raise UserError(f'{folder} has files that a run would replace; choose another --work-dir')


@contextmanager
def occupied(folder: Path, resume: bool) -> Iterator[None]:
    """Keeps other runs out of the folder, and copies our messages to its log. A false start leaves no folder."""
    with ExitStack() as stack:
        is_new = not folder.exists()
        if is_new or folder.is_file():
            check_usable(folder, resume)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(folder / LOCK, timeout=0))
        except Timeout:
            raise UserError(f'another run is using {folder}') from None
        check_usable(folder, resume)
        handler = stack.enter_context(
            closing(logging.FileHandler(folder / LOG, encoding='utf-8', errors='backslashreplace'))
        )
        handler.setFormatter(logging.Formatter('%(asctime)s %(message)s'))
        stack.callback(log.removeHandler, handler)
        log.addHandler(handler)
        try:
            yield
        except UserError:
            if is_new and {path.name for path in folder.iterdir()} <= {LOCK, LOG, CONFIG}:
                stack.close()
                shutil.rmtree(folder, ignore_errors=True)
            raise


def write_results(folder: Path, history: list[Row]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in history for key in row)), lineterminator='\n')
    writer.writeheader()
    for row in history:
        writer.writerow(
            {
                key: format(value, '.3f' if key == 'seconds' else '.6g')
                for key, value in row.items()
                if value is not None
            }
        )
    with atomic_write(folder / RESULTS) as file:
        file.write(text.getvalue().encode())
