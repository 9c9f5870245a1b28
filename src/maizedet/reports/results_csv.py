"""Results as a CSV file that Excel opens."""

import codecs
import csv
import io

import numpy as np

from maizedet.core.results import Result

COLUMNS = 'image,class,score,cx,cy,long_side,short_side,degrees_clockwise,x1,y1,x2,y2,x3,y3,x4,y4'
GROUND_COLUMNS = ',ground_x,ground_y,lean_deg'
FLAG_COLUMNS = b',unfamiliar,cut'
FLAG_CELLS = {True: 'true', False: 'false', None: ''}
# Excel takes a file without this mark to be in the system's own encoding.
START = codecs.BOM_UTF8 + COLUMNS.encode()
# Every first line that `predict` has written.
HEADERS = [
    START + ground + flags + b'\r\n' for ground in (b'', GROUND_COLUMNS.encode()) for flags in (b'', FLAG_COLUMNS)
]


def csv_header(ground_points: bool) -> bytes:
    return START + GROUND_COLUMNS.encode() * ground_points + FLAG_COLUMNS + b'\r\n'


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(('\t', '\r')) or cell.lstrip().startswith(('=', '+', '-', '@')) else cell


def csv_rows(result: Result, ground_points: bool) -> bytes:
    """One row for each detection, or one with the image's name and flag alone where nothing was found."""
    text = io.StringIO()
    writer, image = csv.writer(text), as_text(result.image)
    feet = (result.ground_points, result.leans) if ground_points else ()
    columns = result.boxes[:, :4], np.degrees(result.boxes[:, 4]), result.corners.reshape(-1, 8), *feet
    numbers = np.column_stack(columns).round(2)
    rows = zip(result.names, result.scores.round(4).tolist(), numbers.tolist(), result.cut, strict=True)
    unfamiliar = FLAG_CELLS[result.unfamiliar]
    for name, score, row, cut in rows:
        writer.writerow([image, as_text(name), score, *row, unfamiliar, FLAG_CELLS[cut]])
    if not len(result):
        writer.writerow([image, *[''] * (csv_header(ground_points).count(b',') - 2), unfamiliar, ''])
    return text.getvalue().encode('utf-8', 'backslashreplace')
