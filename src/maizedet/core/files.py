"""Writing files so that nothing is lost: whole or not at all, and never over a user's own."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

from .errors import UserError

PathLike = str | os.PathLike[str]


def absolute(path: PathLike) -> Path:
    """Absolute and free of ``..``, but with links kept: a linked ``images`` folder still belongs to its dataset."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of ``path`` only once it is complete and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'.{path.name}.partial')
    try:
        with partial.open('wb') as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # a failed write does not say which file it was
            error.filename = os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def line_output(path: Path | None, live: bool) -> Iterator[Callable[[bytes], None]]:
    """Writes to a file, or else to standard output. What is ``live`` cannot be made again, so it is never held back."""
    with ExitStack() as stack:

        @cache  # a live file is opened late, so that a false start costs no earlier output
        def file() -> BinaryIO:
            if not path:
                return sys.stdout.buffer
            path.parent.mkdir(parents=True, exist_ok=True)
            return stack.enter_context(path.open('wb') if live else atomic_write(path))

        def write(line: bytes) -> None:
            file().write(line)
            file().flush()

        yield write
        file()


def check_size(path: PathLike, size: int, limit: int) -> None:
    if size > limit:
        shown = f'{limit >> 30} GB' if limit >> 30 else f'{limit >> 20} MB'
        raise UserError(f'{path}: larger than the limit of {shown}')


def check_replaceable(path: Path, signature: bytes) -> None:
    """Refuse to write over anything but an earlier output of the same kind, known by its first bytes."""
    if path.is_dir():
        raise UserError(f'{path} is a folder; name a file to write')
    if path.is_file():
        with path.open('rb') as file:
            start = file.read(8192)
        if start and signature not in start:
            raise UserError(f'{path} exists and is not an earlier output of this command; choose another name')
    elif path.exists():
        raise UserError(f'{path} is not a plain file; name a file to write')
