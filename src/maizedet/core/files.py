"""Writing files so that nothing is lost: whole or not at all, by one command at a time, and never over a user's own.

A command wraps its work in ``claim``, and puts ``stamp`` into the JSON that it writes::

    with claim(out, written_by('test')):
        figures = ...
        with atomic_write(out) as file:
            file.write(json.dumps({**figures, **stamp('test')}).encode())

In JSON Lines every line takes the stamp, as in ``result.to_line(**stamp('data convert'))``. Any other kind of file
needs a ``Recogniser`` of its own, which parses the file's start and compares it exactly.
"""

import errno
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from .errors import UserError
from .held_files import HeldOpen, replace_or_keep_beside

PathLike = str | os.PathLike[str]
# Says whether an open file is an earlier output of the command that is about to replace it.
Recogniser = Callable[[BinaryIO], bool]

MAX_JSON_BYTES = 64 * 2**20


def absolute(path: PathLike) -> Path:
    """Absolute and free of ``..``, but with links kept: a linked ``images`` folder still belongs to its dataset."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Refuses any other process that wants to write ``path`` meanwhile. The lock ends with its process, and nests."""
    path.parent.mkdir(parents=True, exist_ok=True)
    real = path.resolve()
    lock = FileLock(real.with_name(f'.{real.name}.lock'), timeout=0, is_singleton=True)
    try:
        with naming_failed_write(path):
            lock.acquire()
    except Timeout:
        raise UserError(f'another command is writing {path}; wait for it, or choose another name') from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # Windows may refuse while it is open
                Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def naming_failed_write(path: Path) -> Iterator[None]:
    """The error of a full disk does not say which file it was."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = os.fspath(path)
        raise


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of ``path`` only once it is complete and on disk. May raise ``HeldOpen``."""
    partial = path.with_name(f'.{path.name}.partial')
    with locked(path), naming_failed_write(path):
        try:
            with partial.open('wb') as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            replace_or_keep_beside(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def append_whole(path: Path, content: bytes) -> None:
    """Adds all of ``content`` to the file at once, or on a full disk none of it."""
    with naming_failed_write(path), path.open('ab', buffering=0) as file:
        start, rest = file.tell(), memoryview(content)
        try:
            while rest:
                rest = rest[file.write(rest) :]
        except OSError:
            file.truncate(start)
            raise


def write_to_stdout(content: bytes) -> None:
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except OSError as error:
        if error.errno == errno.EINVAL:  # how Windows says that the reader has closed the pipe
            raise BrokenPipeError from None
        raise


def check_size(path: PathLike, size: int, limit: int) -> None:
    if size > limit:
        shown = f'{limit >> 30} GB' if limit >> 30 else f'{limit >> 20} MB'
        raise UserError(f'{path}: larger than the limit of {shown}')


def stamp(command: str) -> dict[str, str]:
    """The key by which a JSON object says which command wrote it."""
    return {'written_by': f'maizedet {command}'}


def written_by(command: str) -> Recogniser:
    """Recognises a JSON file, or JSON Lines, whose first object carries this command's ``stamp``."""

    def recognise(file: BinaryIO) -> bool:
        try:
            first = json.JSONDecoder().raw_decode(file.read(MAX_JSON_BYTES).decode('utf-8', 'replace'))[0]
        except (ValueError, RecursionError):
            return False
        return isinstance(first, dict) and stamp(command).items() <= first.items()

    return recognise


def starts_with(*starts: bytes) -> Recogniser:
    """Recognises a file whose very first bytes are one of these."""
    return lambda file: file.read(max(map(len, starts))).startswith(starts)


def check_replaceable(path: Path, is_ours: Recogniser) -> None:
    """Refuses to write over anything but an empty file, or one that ``is_ours`` recognises."""
    if path.is_dir():
        raise UserError(f'{path} is a folder; name a file to write')
    if path.is_file():
        try:
            with path.open('rb') as file:
                ours = is_ours(file)
        except PermissionError:
            raise HeldOpen(f'{path} is open in another program or not readable, so it is left as it is') from None
        if path.stat().st_size and not ours:
            raise UserError(f'{path} exists and is not an earlier output of this command; choose another name')
    elif path.exists():
        raise UserError(f'{path} is not a plain file; name a file to write')


@contextmanager
def claim(path: PathLike | None, is_ours: Recogniser) -> Iterator[None]:
    """``check_replaceable``, and keeps other commands from ``path`` until the block ends. None claims nothing."""
    with ExitStack() as stack:
        if path:
            if not Path(path).is_file():
                check_replaceable(Path(path), is_ours)  # no lock is tried beside a folder or a device
            stack.enter_context(locked(Path(path)))
            check_replaceable(Path(path), is_ours)
        yield
