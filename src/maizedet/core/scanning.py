"""Finding the files in a user's folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from .images import SUFFIXES, UNSUPPORTED_SUFFIXES

# Copies and by-products that tools leave beside a dataset.
PASSED_OVER = {'__MACOSX', '__pycache__', '@eaDir', 'x-anylabeling-exif-backup', 'work_dirs'}


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES + UNSUPPORTED_SUFFIXES


def walk(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every visible file below ``folder``, in a fixed order. Links are followed, but not in circles."""
    real = folder.resolve()
    if real in ancestors:
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith('.') or entry.name in PASSED_OVER:
            continue
        if entry.is_dir():
            yield from walk(folder / entry.name, ancestors | {real})
        elif entry.is_file() or not Path(entry.path).exists():  # a broken link is reported by whoever opens it
            yield folder / entry.name
