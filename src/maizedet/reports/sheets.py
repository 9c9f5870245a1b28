"""One table as Markdown, CSV, LaTeX and HTML. In each, users' names stay text."""

import csv
import html
import io
import re
from collections.abc import Sequence
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import BinaryIO

from maizedet.core.files import atomic_write, check_replaceable

from .results_csv import as_text

Rows = list[list[str]]

LATEX = {
    **{mark: f'\\{mark}' for mark in '&%$#_{}'},
    **{mark: f'{{{mark}}}' for mark in '[]*'},  # at the start of a row, the line break before would take them
    '\\': r'\textbackslash{}',
    '~': r'\textasciitilde{}',
    '^': r'\textasciicircum{}',
    '<': r'\textless{}',
    '>': r'\textgreater{}',
    '|': r'\textbar{}',
    '±': r'$\pm$',
}
# The heading row of a saved table, in each kind of file. It runs from the model's name to its costs.
HEADING_ROWS = {
    '.md': r'\| model \| .+ \| M params \| GFLOPs \| MB \| ms \|\n',
    '.csv': r'\ufeffmodel,.+,M params,GFLOPs,MB,ms\r\n',
    '.tex': r'(% .*\n)*\\begin\{tabular\}\{lr+\}\n\\hline\nmodel & .+ & M params & GFLOPs & MB & ms \\\\\n',
}


def as_markdown(rows: Rows, notes: list[str]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r'([\\`*_\[\]<>|&$~])', r'\\\1', ' '.join(text.split()))

    lines = [f'| {" | ".join(map(escaped, row))} |' for row in rows]
    return (
        '\n'.join([lines[0], '|---' * len(rows[0]) + '|', *lines[1:], *(f'\n{escaped(note)}' for note in notes)]) + '\n'
    )


def as_csv(rows: Rows, notes: list[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [[cell if re.fullmatch(r'[+-][\d.]*', cell) else as_text(cell) for cell in row] for row in rows]
    )
    return '\ufeff' + text.getvalue()


def as_latex(rows: Rows, notes: list[str]) -> str:
    lines = [
        ' & '.join(' '.join(cell.split()).translate(str.maketrans(LATEX)) for cell in row) + r' \\' for row in rows
    ]  # type: ignore[arg-type]
    body = [r'\hline', lines[0], r'\hline', *lines[1:], r'\hline']
    comments = [f'% {" ".join(note.split())}' for note in notes]
    return '\n'.join([*comments, rf'\begin{{tabular}}{{l{"r" * (len(rows[0]) - 1)}}}', *body, r'\end{tabular}']) + '\n'


def as_html(rows: Rows, row_tags: Sequence[list[str]] = ()) -> str:
    """``row_tags`` are for a page's filters, one list for each row under the headings."""
    marks = ['', *(f' data-tags="{" ".join(tags)}"' for tags in row_tags)]
    lines = [
        f'<tr{mark}>' + ''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in row) + '</tr>'
        for row, tag, mark in zip(rows, chain(['th'], repeat('td')), chain(marks, repeat('')), strict=False)
    ]
    return f'<div class="wide"><table>{"".join(lines)}</table></div>'


def save_csv(rows: Rows, path: Path) -> None:
    with atomic_write(path) as file:
        file.write(as_csv(rows, []).encode('utf-8', 'backslashreplace'))


def check_sheets(prefix: Path) -> None:
    for suffix, heading in HEADING_ROWS.items():
        check_replaceable(Path(f'{prefix}{suffix}'), partial(_starts_with_heading, heading))


def _starts_with_heading(heading: str, file: BinaryIO) -> bool:
    return bool(re.match(heading, file.read(2**16).decode('utf-8', 'replace')))


def save_sheets(rows: Rows, notes: list[str], prefix: Path) -> None:
    check_sheets(prefix)
    for suffix, write in zip(HEADING_ROWS, (as_markdown, as_csv, as_latex), strict=True):
        with atomic_write(Path(f'{prefix}{suffix}')) as file:
            file.write(write(rows, notes).encode('utf-8', 'backslashreplace'))
