"""What a module in ``formats`` declares, and the file that its reader is given."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from maizedet.core.parsing import LabelError, Row, read_json, read_lines, read_table, read_xml

from .class_lists import ClassLists
from .dataset import LabelledSet, Photo
from .findings import Findings
from .layout import PhotoIndex, split_of_file
from .sheet import Sheet

TABLE_SUFFIXES = ('.csv', '.tsv')
MOST_TITLE_ROWS = 10


@dataclass
class LabelFile:
    """A file that may hold labels, and the dataset around it. It is parsed once, however many formats look at it."""

    path: Path
    index: PhotoIndex
    class_lists: ClassLists
    findings: Findings

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def photos(self) -> list[Path]:
        """The photos that the file is named after."""
        return self.index.partners(self.path, self.path.stem)

    @cached_property
    def split(self) -> str | None:
        """The split in the file's name, or else in its folder's."""
        return split_of_file(self.path) or self.index.split(self.path.parent)

    @cached_property
    def lines(self) -> list[str]:
        return read_lines(self.path)

    @property
    def first_line(self) -> str:
        """The first that is neither blank nor a comment."""
        return next((line for line in self.lines if line and not line.startswith('#')), '')

    @cached_property
    def rows(self) -> list[Row]:
        return read_table(self.path)

    def header(self, columns: tuple[str, ...]) -> int | None:
        """The index of the first row with one of these column names. A title may stand above it."""
        rows = enumerate(self.rows[:MOST_TITLE_ROWS])
        return next((index for index, row in rows if set(columns) & set(map(str.lower, row.cells))), None)

    def records(self, columns: tuple[str, ...]) -> list[tuple[int, dict[str, str]]]:
        """The line and the cells, by lower-case column name, of each row under that header."""
        if (start := self.header(columns)) is None:
            raise LabelError(f'the table has no header with {" or ".join(columns)}')
        names = [cell.lower().lstrip('#') for cell in self.rows[start].cells]
        rows = [row for row in self.rows[start + 1 :] if row.cells != self.rows[start].cells]
        return [(row.line, dict(zip(names, row.cells, strict=False))) for row in rows]

    @cached_property
    def json(self) -> Any:
        return read_json(self.path)

    @cached_property
    def xml(self) -> Element:
        return read_xml(self.path)


class Writer(NamedTuple):
    """Where a format keeps a photo, and each label file's path and text.

    ``holds`` has what survives of ``oriented``, ``polygon``, ``difficult``, ``crowd`` and ``unused classes``.
    ``only_oriented`` says that it has no axis-aligned box.
    """

    photo_path: Callable[[Photo], PurePosixPath]
    write: Callable[[LabelledSet, Path], Iterator[tuple[PurePosixPath, str]]]
    holds: set[str]
    only_oriented: bool = False


@dataclass(frozen=True)
class Format:
    """A label format.

    Attributes:
        name: Its value for ``--label-format``.
        titles: What messages call it, with one name for each variety.
        rank: The lowest is tried first, and wins where a photo has labels in several formats. A labelling tool's own
            files come before exports, which lose shapes and go stale.
        suffixes: The extensions of its files.
        recognises: Whether a file with such an extension is in this format.
        read: A sheet for each photo that the file is about.
        writers: By their value for ``--to``.
        file_per_photo: Whether each photo has a label file of its own.
        unlabelled_is_background: Whether a photo without a label file shows nothing.
    """

    name: str
    titles: tuple[str, ...]
    rank: int
    suffixes: tuple[str, ...]
    recognises: Callable[[LabelFile], bool]
    read: Callable[[LabelFile], Iterable[Sheet]]
    writers: Mapping[str, Writer] = field(default_factory=dict)
    file_per_photo: bool = False
    unlabelled_is_background: bool = False
