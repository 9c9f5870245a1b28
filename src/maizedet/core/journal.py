"""An output that grows image by image, and that an interrupted ``predict`` goes on with.

Until it is complete, ``NAME.incomplete`` lies beside it. That note's first line has the run's settings, and each
further line describes the bytes that one image added.
"""

import json
import os
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .errors import UserError
from .files import append_whole, atomic_write, check_replaceable, naming_failed_write, stamp, written_by
from .progress import log


class Entry(NamedTuple):
    """``key`` identifies the input, and ``counts`` has its detections by class."""

    key: str
    counts: dict[str, int]
    length: int
    checksum: int

    def to_line(self) -> bytes:
        return json.dumps(self).encode() + b'\n'


def note_path(path: Path) -> Path:
    return path.with_name(f'{path.name}.incomplete')


def check_complete(path: Path) -> None:
    """Refuses the output of a ``predict`` that was interrupted or is still running."""
    if note_path(path).is_file():
        raise UserError(
            f'{path} is incomplete, as {note_path(path).name} says; run the same `maizedet predict` again to finish it'
        )


class Journal:
    """The caller holds the lock on ``path``, and may shorten ``entries`` before the first ``append``."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path, self.note, self.settings = path, note_path(path), settings
        check_replaceable(self.note, written_by('predict'))
        is_unfinished = all(file.is_file() and file.stat().st_size for file in (path, self.note))
        self.entries = list(self._intact_entries()) if is_unfinished else []
        self.is_started = False
        self.waiting: deque[tuple[Path, bytes]] = deque()  # while another program holds a file open

    def _intact_entries(self) -> Iterator[Entry]:
        with self.note.open('rb') as note, self.path.open('rb') as output:
            earlier = json.loads(note.readline())
            if changed := [name for name, value in self.settings.items() if earlier.get(name) != value]:
                raise UserError(
                    f'{self.path} is the incomplete output of a run with another {" and ".join(changed)}. '
                    'Run that command again to finish it, or delete the file, or choose another name'
                )
            with suppress(ValueError, TypeError):  # a line that was cut off
                for line in note:
                    entry = Entry(*json.loads(line))
                    if zlib.crc32(output.read(entry.length)) != entry.checksum:
                        return
                    yield entry

    def _start(self) -> None:
        """Waits for the first result, so that a false start costs no earlier output."""
        if not self.is_started:
            if self.path.exists():
                self.path.open('ab').close()  # fails if Excel has it open, before a note calls it incomplete
            with atomic_write(self.note) as note:
                note.write(json.dumps({**stamp('predict'), **self.settings}).encode() + b'\n')
                note.writelines(entry.to_line() for entry in self.entries)
            with self.path.open('ab') as output:
                output.truncate(sum(entry.length for entry in self.entries))
            self.is_started = True

    def append(self, key: str, counts: dict[str, int], content: bytes) -> None:
        self._start()
        was_held, entry = bool(self.waiting), Entry(key, counts, len(content), zlib.crc32(content))
        self.waiting += [(self.path, content), (self.note, entry.to_line())]
        try:
            self._write_waiting()
        except PermissionError:
            if not was_held:
                log.warning(f'{self.path} is open in another program; close it before the run ends')

    def _write_waiting(self) -> None:
        while self.waiting:
            path, content = self.waiting[0]
            append_whole(path, content)
            self.waiting.popleft()

    def flush(self) -> None:
        """Leaves exactly the kept and appended entries on disk."""
        self._start()
        self._write_waiting()
        with naming_failed_write(self.path), self.path.open('ab') as output:
            os.fsync(output.fileno())

    def mark_complete(self) -> None:
        self.note.unlink()
