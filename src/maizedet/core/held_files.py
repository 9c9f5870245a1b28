"""Files that another program holds open, which Windows lets nobody replace or delete.

The new content of a held ``best.pth`` waits beside it as ``best.pending-1.pth``. That copy goes once the file can be
written again. A second number is needed only if the user has opened the first copy too.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from .errors import UserError
from .progress import log

# Virus scanners, indexers and sync clients hold a new file for a moment.
RETRY_SECONDS = (0.02, 0.08, 0.3, 0.6)


class HeldOpen(UserError):
    """``is_repeat`` says that the file was already held when it was last written."""

    def __init__(self, message: str, is_repeat: bool = False) -> None:
        super().__init__(message)
        self.is_repeat = is_repeat


def replace_or_keep_beside(complete: Path, path: Path) -> None:
    """Moves ``complete`` to ``path``, or else to a pending copy, which ``HeldOpen`` then names."""
    pending = _pending_copies(path)
    for pause in (0, *(() if pending else RETRY_SECONDS)):
        time.sleep(pause)
        if _moved(complete, path):
            discard_pending(path)
            return
    copy = next((copy for copy in pending if _moved(complete, copy)), None)
    copy = copy or complete.replace(_pending_copy(path, len(pending) + 1))
    raise HeldOpen(f'{path} is open in another program, so its new content is in {copy.name}', bool(pending))


def discard_pending(path: Path) -> None:
    """For a file that has just been written."""
    with suppress(PermissionError):
        for copy in reversed(_pending_copies(path)):
            copy.unlink()


def catch_up(path: Path) -> None:
    """Puts a pending copy in its place, if the other program has let go."""
    if (copy := _latest(path)) != path and _moved(copy, path):
        discard_pending(path)


def latest_version(path: Path) -> Path:
    """The file to read: ``path``, unless newer content is waiting beside it."""
    if (latest := _latest(path)) != path:
        log.warning(f'{path} is out of date, as another program had it open; {latest.name} takes its place')
    return latest


@contextmanager
def despite_held_files() -> Iterator[None]:
    """For one write within work that must go on."""
    try:
        yield
    except HeldOpen as held:
        if not held.is_repeat:
            log.warning(f'{held}; going on')


def _pending_copy(path: Path, number: int) -> Path:
    return path.parent / f'{path.stem}.pending-{number}{path.suffix}'


def _pending_copies(path: Path) -> list[Path]:
    return list(takewhile(Path.is_file, (_pending_copy(path, number) for number in count(1))))


def _latest(path: Path) -> Path:
    versions = _pending_copies(path) + [path] * path.is_file()
    return max(versions, key=lambda version: version.stat().st_mtime_ns, default=path)


def _moved(source: Path, target: Path) -> bool:
    try:
        source.replace(target)
    except PermissionError:
        return False
    return True
