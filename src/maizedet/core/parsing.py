"""Bytes to text, tables, JSON, XML and YAML, within stated limits. Nothing in a file is ever run or expanded."""

import csv
import io
import json
import math
import reprlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, NoReturn
from xml.etree import ElementTree
from xml.parsers import expat

import yaml

from .errors import UserError

MAX_MEGABYTES = {'JSON': 256, 'XML': 128, 'CSV': 128, 'text': 32, 'YAML': 1}
MAX_XML_DEPTH = 64
MAX_COORDINATE = 1e7
# Commas come last, as they also stand within the cells of the others.
DELIMITERS = '\t;|,'


class Row(NamedTuple):
    line: int
    cells: list[str]


class LabelError(UserError):
    """What is wrong with a label file. Whoever catches it adds the file's name."""

    def __init__(self, cause: str, place: str = '') -> None:
        super().__init__(cause)
        self.place = place


@contextmanager
def naming(file: Path | str) -> Iterator[None]:
    """Puts the file, and the place in it where that is known, before any user error."""
    try:
        yield
    except UserError as error:
        place = f', {error.place}' if isinstance(error, LabelError) and error.place else ''
        raise UserError(f'{file}{place}: {error}') from None


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """Turns the errors of a document with missing keys or wrong types into ours."""
    try:
        yield
    except KeyError as error:
        raise LabelError(f'{what} lacks {error}') from None
    except (TypeError, AttributeError, ValueError, IndexError, csv.Error) as error:
        raise LabelError(f'not a valid {what} ({error})') from None


def number(value: Any, what: str = 'a coordinate') -> float:
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        if value is None:
            raise LabelError(f'{what} is missing') from None
        hint = (
            '; use a decimal point, and spaces between values'
            if isinstance(value, str) and {',', ';'} & set(value)
            else ''
        )
        raise LabelError(f'{what} is {reprlib.repr(value)}, which is not a number{hint}') from None
    if not abs(result) < MAX_COORDINATE:
        raise LabelError(
            f'{what} is {result:g}, which is {"too large" if math.isfinite(result) else "not a finite number"}'
        )
    return result


def flag(value: Any) -> bool:
    return str(value).strip().lower() not in ('', '0', '0.0', 'false', 'none', 'no', 'unspecified')


def _read_bytes(path: Path, kind: str) -> bytes:
    try:
        if path.stat().st_size > MAX_MEGABYTES[kind] << 20:
            raise LabelError(f'larger than the limit of {MAX_MEGABYTES[kind]} MB for a {kind} file')
        return path.read_bytes()
    except OSError as error:
        raise LabelError(f'cannot be read ({error.strerror})') from None


def _read_text(path: Path, kind: str) -> str:
    try:
        text = _read_bytes(path, kind).decode('utf-8-sig')
    except UnicodeDecodeError:
        raise LabelError('not UTF-8 text; save it as UTF-8') from None
    if '\0' in text:
        raise LabelError('not UTF-8 text; save it as UTF-8')
    return text


def _stripped(text: str) -> str:
    return text.strip(' \t\ufeff\x1a\u00a0\u3000')


def read_lines(path: Path) -> list[str]:
    return [_stripped(line) for line in _read_text(path, 'text').splitlines()]


def read_table(path: Path) -> list[Row]:
    """The rows of a CSV file that are not blank. Its delimiter is the one that cuts most rows into equal numbers."""
    text = io.StringIO(_read_text(path, 'CSV'), newline='')

    def rows(delimiter: str) -> Iterator[Row]:
        text.seek(0)
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            if any(cells := [_stripped(cell) for cell in cells]):
                yield Row(reader.line_num, cells)

    def regular_rows(delimiter: str) -> int:
        widths = Counter(len(row.cells) for row in islice(rows(delimiter), 50) if len(row.cells) > 1)
        return max(widths.values(), default=0)

    earlier = csv.field_size_limit(MAX_MEGABYTES['CSV'] << 20)  # one cell may hold all of a photo's boxes
    try:
        with expecting('CSV table'):
            return list(rows(max(DELIMITERS, key=regular_rows)))
    finally:
        csv.field_size_limit(earlier)


def read_json(path: Path) -> Any:
    try:
        return json.loads(_read_bytes(path, 'JSON'))
    except UnicodeDecodeError:
        raise LabelError('not UTF-8 text; save it as UTF-8') from None
    except RecursionError:
        raise LabelError('nested past the limit of what JSON labels may be') from None
    except ValueError as error:
        raise LabelError(f'not valid JSON, perhaps cut short ({error})') from None


def read_yaml(path: Path, typed: bool = False) -> Any:
    """Unless ``typed``, every scalar stays text, so that classes called ``no`` or ``001`` keep their names."""
    try:
        return yaml.load(_read_bytes(path, 'YAML'), yaml.SafeLoader if typed else yaml.BaseLoader)
    except yaml.reader.ReaderError:
        raise LabelError('not UTF-8 text; save it as UTF-8') from None
    except RecursionError:
        raise LabelError('nested past the limit of what YAML settings may be') from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        hint = '; write Windows paths with / or in single quotes' if 'double-quoted' in str(error) else ''
        mark = getattr(error, 'problem_mark', None)
        raise LabelError(
            f'not valid YAML ({getattr(error, "problem", error)}){hint}', f'line {mark.line + 1}' if mark else ''
        ) from None


def read_xml(path: Path) -> ElementTree.Element:
    builder, parser, depth = ElementTree.TreeBuilder(), expat.ParserCreate(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_XML_DEPTH:
            raise LabelError(f'nested past the limit of {MAX_XML_DEPTH} levels')
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse_entity(*declaration: Any) -> NoReturn:
        raise LabelError('declares an XML entity, which is never expanded; remove the DOCTYPE')

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    try:
        parser.Parse(_read_bytes(path, 'XML').lstrip(b' \t\r\n'), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise LabelError(f'not valid XML ({error}); it may be cut short, or need saving as UTF-8') from None
    return builder.close()
