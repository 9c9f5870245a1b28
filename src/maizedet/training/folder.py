"""The run folder: which one, and who may write to it."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count, takewhile
from pathlib import Path

from filelock import FileLock, Timeout
from mmengine.dist import get_world_size
from mmengine.logging import MMLogger

from maizedet.checkpoints.resuming import BEST, LAST
from maizedet.core.errors import UserError
from maizedet.core.files import absolute
from maizedet.core.progress import log
from maizedet.core.shell import command_line
from maizedet.engine.hooks.preview import BATCH
from maizedet.engine.hooks.run_folder import CONFIG, CURVES, RESULTS

LOG, LOCK = 'train.log', '.lock'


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
        stack.callback(_close_mmengine_log, folder / LOG)
        log.addHandler(handler)
        try:
            yield
        except UserError:
            if is_new and {path.name for path in folder.iterdir()} <= {LOCK, LOG, CONFIG}:
                stack.close()
                shutil.rmtree(folder, ignore_errors=True)
            raise


def _close_mmengine_log(path: Path) -> None:
    """MMEngine never does, and Windows lets nobody move or delete a folder with an open file."""
    for logger in MMLogger._instance_dict.values():  # each Runner makes its own
        for handler in list(logger.handlers):
            if isinstance(handler, logging.FileHandler) and Path(handler.baseFilename) == absolute(path):
                logger.removeHandler(handler)
                handler.close()


def resume_command(folder: Path) -> str:
    """What to tell a user who has stopped a run."""
    if not (folder / LAST).exists():
        return 'stopped before the first epoch ended, so there is nothing to resume yet'
    config, processes = str(folder / CONFIG), get_world_size()
    start = ['maizedet', 'train', config] if processes == 1 else ['tools/dist_train.sh', config, str(processes)]
    command = command_line(*start, '--work-dir', folder, '--resume')
    return f'stopped. To go on from the last finished epoch:\n  {command}'
