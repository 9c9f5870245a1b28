"""Finding the files in a user's folder."""

import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from .images import SUFFIXES, UNSUPPORTED_SUFFIXES
from .progress import log

# Copies and by-products that tools leave beside a dataset.
PASSED_OVER = {'__MACOSX', '__pycache__', '@eaDir', 'x-anylabeling-exif-backup', 'work_dirs'}


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES + UNSUPPORTED_SUFFIXES


def walk(folder: Path, on_unreadable: Callable[[Path, str], None] | None = None) -> Iterator[Path]:
    """Every visible file below ``folder``, in a fixed order. Links are followed, but not back to where they came from.

    A link or subfolder that cannot be opened goes to ``on_unreadable`` with the cause. By default it is listed like a
    file, so that a photo is reported by whoever opens it, and anything else gets a warning here.
    """
    for path, cause in _entries(folder, frozenset()):
        if cause and on_unreadable:
            on_unreadable(path, cause)
            continue
        if cause and not is_photo(path):
            log.warning(f'{path}: {cause}')
        yield path


def _entries(folder: Path, above: frozenset[Path]) -> Iterator[tuple[Path, str | None]]:
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith('.') or entry.name in PASSED_OVER:
            continue
        path = folder / entry.name
        try:
            if entry.is_file():
                yield path, None
            elif stat.S_ISDIR(entry.stat().st_mode):  # unlike `is_dir`, this raises for a broken link
                yield from _entries(path, above | {real, *real.parents})
        except OSError as error:
            yield path, f'the {"link" if entry.is_symlink() else "folder"} cannot be opened ({error.strerror})'
