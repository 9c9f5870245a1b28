"""Results as a CSV file that Excel opens."""

import codecs
import csv
import io

import numpy as np

from maizedet.core.results import Result

COLUMNS = 'image,class,score,cx,cy,long_side,short_side,degrees_clockwise,x1,y1,x2,y2,x3,y3,x4,y4'
GROUND_COLUMNS = ',ground_x,ground_y,lean_deg'
# Excel takes a file without this mark to be in the system's own encoding.
START = codecs.BOM_UTF8 + COLUMNS.encode()
# Every first line that `predict` has written.
HEADERS = [START + ground + cut + b'\r\n' for ground in (b'', GROUND_COLUMNS.encode()) for cut in (b'', b',cut')]


def csv_header(ground_points: bool) -> bytes:
    return START + GROUND_COLUMNS.encode() * ground_points + b',cut\r\n'


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(('\t', '\r')) or cell.lstrip().startswith(('=', '+', '-', '@')) else cell


def csv_rows(result: Result, ground_points: bool) -> bytes:
    """One row for each detection, or one with the image's name alone where nothing was found."""
    text = io.StringIO()
    writer, image = csv.writer(text), as_text(result.image)
    feet = (result.ground_points, result.leans) if ground_points else ()
    columns = result.boxes[:, :4], np.degrees(result.boxes[:, 4]), result.corners.reshape(-1, 8), *feet
    numbers = np.column_stack(columns).round(2)
    rows = zip(result.names, result.scores.round(4).tolist(), numbers.tolist(), result.cut, strict=True)
    for name, score, row, cut in rows:
        writer.writerow([image, as_text(name), score, *row, 'true' if cut else 'false'])
    if not len(result):
        writer.writerow([image, *[''] * csv_header(ground_points).count(b',')])
    return text.getvalue().encode('utf-8', 'backslashreplace')
