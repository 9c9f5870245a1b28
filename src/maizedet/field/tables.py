"""Columns of numbers from a CSV file, as a person or a spreadsheet saves it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from maizedet.core.parsing import LabelError, Row, number, read_table

# By a column's name, the headings that it may have, in letters alone, and the size of each one's unit.
Columns = Mapping[str, Mapping[str, float]]

MOST_TITLE_ROWS = 10


def read_columns(path: Path, columns: Columns) -> tuple[list[int], np.ndarray]:
    """Each row's line number, and an (N, columns) array. Without headings, the columns come in their given order."""
    rows = read_table(path)
    start, places = _find_headings(rows, columns)
    least, most = max(index for index, _ in places) + 1, len(rows[start - 1].cells) if start else len(columns)
    values = []
    for line, cells in rows[start:]:
        try:
            if len(cells) < least or any(cells[most:]):
                raise LabelError(f'it needs {" and ".join(columns)}, in columns of their own')
            # A comma within a cell is a spreadsheet's decimal mark.
            texts = [cells[index].replace(',', '.') for index, _ in places]
            values.append([number(text, name) for text, name in zip(texts, columns, strict=True)])
        except LabelError as error:
            raise LabelError(str(error), f'line {line}') from None
    return [row.line for row in rows[start:]], np.reshape(values, (-1, len(columns))) * [unit for _, unit in places]


def _find_headings(rows: list[Row], columns: Columns) -> tuple[int, list[tuple[int, float]]]:
    """The first row of numbers, and each column's index and unit. A heading in an unknown unit is refused."""
    for position, row in enumerate(rows[:MOST_TITLE_ROWS]):
        names = [''.join(filter(str.isalpha, cell.lower())) for cell in row.cells]
        found = [
            [(index, units[name]) for index, name in enumerate(names) if name in units] for units in columns.values()
        ]
        if all(found):
            return position + 1, [places[0] for places in found]
    if rows and any(cell[:1].isalpha() for cell in rows[0].cells):
        raise LabelError(f'the columns must be called {" and ".join(columns)}', f'line {rows[0].line}')
    return 0, [(index, 1) for index in range(len(columns))]
