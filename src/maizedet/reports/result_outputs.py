"""Where ``predict`` puts its results: standard output, or a file that keeps what is finished."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from maizedet.core.errors import UnreadablePhotos, UserError
from maizedet.core.files import append_whole, stamp, starts_with, write_to_stdout, written_by
from maizedet.core.journal import Journal
from maizedet.core.progress import log
from maizedet.core.results import Result
from maizedet.runtime.sources import Frame, Series

from . import results_csv

# The first result of a camera, in JSON Lines or under a CSV heading.
CAMERA_RESULTS = re.compile(rb'\{"image": "camera/\d+"|.*\r\ncamera/\d+,')
MAP_HEADING = json.dumps({'type': 'FeatureCollection', **stamp('predict')}).encode().rstrip(b'}')


@dataclass(frozen=True)
class Layout:
    """How results become bytes. ``thresholds`` go into each JSON line."""

    as_csv: bool
    ground_points: bool
    thresholds: dict[str, float]

    @property
    def heading(self) -> bytes:
        return results_csv.csv_header(self.ground_points) if self.as_csv else b''

    def encode(self, result: Result, is_last: bool | None) -> bytes:
        if self.as_csv:
            return results_csv.csv_rows(result, self.ground_points)
        ending = {} if is_last is None else {'last': is_last}
        return result.to_line(self.ground_points, **self.thresholds, **ending, **stamp('predict'))


def is_predict_output(file: BinaryIO) -> bool:
    if starts_with(*results_csv.HEADERS, MAP_HEADING)(file):
        return True
    file.seek(0)
    return written_by('predict')(file)


def _with_last_marked[Item](items: Iterable[Item]) -> Iterator[tuple[Item, bool]]:
    """Holds each item back until the next is there. An error that ends them early leaves none marked as the last."""
    held: list[Item] = []
    try:
        for item in items:
            earlier, held = held, [item]
            yield from ((one, False) for one in earlier)
    except (Exception, KeyboardInterrupt) as error:
        yield from ((one, isinstance(error, UnreadablePhotos)) for one in held)
        raise
    yield from ((one, True) for one in held)


class Output:
    """Standard output, or with a ``path`` a camera's file. Neither can be resumed."""

    def __init__(self, layout: Layout, path: Path | None = None) -> None:
        self.layout, self.path = layout, path
        self.counts, self.images = Counter[str](), 0

    def remaining(self, series: Series, is_drawn: Callable[[str], bool]) -> Series:
        """The frames that an earlier run has not finished."""
        return series

    def take(self, results: Iterable[tuple[Result, Frame]], live: bool) -> UserError | None:
        """Writes them all. If their source fails after some, those are kept, and its error is returned."""
        marked = ((pair, None) for pair in results) if live else _with_last_marked(results)
        failure = None
        try:
            for (result, frame), is_last in marked:
                self._add(result, frame, is_last)
        except UserError as error:
            if not (self.images or isinstance(error, UnreadablePhotos)):
                raise
            failure = error
        self.finish()
        return failure

    def _add(self, result: Result, frame: Frame, is_last: bool | None) -> None:
        heading = b'' if self.images else self.layout.heading
        self._write(frame, Counter(result.names), heading + self.layout.encode(result, is_last))
        self.counts.update(result.names)
        self.images += 1

    def finish(self) -> None:
        """Called once the source has given all that it can."""

    def how_to_go_on(self) -> str:
        """The end of the message about an early stop."""
        return ''

    def _write(self, frame: Frame, counts: dict[str, int], content: bytes) -> None:
        if not self.path:
            write_to_stdout(content)
            return
        if not self.images:
            _check_not_from_camera(self.path)
            self.path.write_bytes(b'')
        append_whole(self.path, content)


class ResumableOutput(Output):
    """A file that a run with the same ``settings`` goes on with."""

    def __init__(self, layout: Layout, path: Path, settings: dict[str, Any]) -> None:
        super().__init__(layout, path)
        _check_not_from_camera(path)
        self.journal = Journal(path, settings)

    def remaining(self, series: Series, is_drawn: Callable[[str], bool]) -> Series:
        entries = self.journal.entries
        finished = _unchanged(series, [entry.key for entry in entries]) if isinstance(series, list) else None
        names = [entry.key for entry in entries] if finished is None else [frame.name for frame in finished]
        drawn = next((position for position, name in enumerate(names) if not is_drawn(name)), len(names))
        self.images = max(0, drawn - 1)  # the latest one's picture may have been cut off
        del entries[self.images :]
        for entry in entries:
            self.counts.update(entry.counts)
        if self.images:
            log.info(f'going on after the {self.images} images that an earlier run finished')
        if not isinstance(series, list):
            return islice(series, self.images, None)
        kept = set(names[: self.images])
        return [frame for frame in series if frame.name not in kept]

    def finish(self) -> None:
        self.journal.flush()
        if not self.images:
            append_whole(self.journal.path, self.layout.heading)
        self.journal.mark_complete()

    def how_to_go_on(self) -> str:
        if not (self.images and self.journal.note.exists()):
            return ''
        return f'. The output is incomplete, with {self.images} images kept; run the same command again to go on'

    def _write(self, frame: Frame, counts: dict[str, int], content: bytes) -> None:
        self.journal.append(frame.identity, counts, content)


def _unchanged(photos: list[Frame], keys: list[str]) -> list[Frame]:
    """The photos of an earlier run, up to the first that was added, changed or removed since."""
    same: list[Frame] = []
    for photo in photos:
        if len(same) == len(keys):
            break
        if photo.identity == keys[len(same)]:
            same.append(photo)
        elif photo.is_readable():  # one that is not has no result in any run
            break
    return same


def _check_not_from_camera(path: Path) -> None:
    if path.is_file():
        with path.open('rb') as file:
            if CAMERA_RESULTS.match(file.read(1024)):
                raise UserError(f"{path} holds a camera's results, which cannot be made again; choose another name")
