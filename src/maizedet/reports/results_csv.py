"""Results as a CSV file that Excel opens."""

import codecs
import csv
import io

import numpy as np

from maizedet.core.results import Result

COLUMNS = 'image,class,score,cx,cy,long_side,short_side,degrees_clockwise,x1,y1,x2,y2,x3,y3,x4,y4'
# Excel takes a file without this mark to be in the system's own encoding.
HEADER = codecs.BOM_UTF8 + COLUMNS.encode() + b'\r\n'


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(('\t', '\r')) or cell.lstrip().startswith(('=', '+', '-', '@')) else cell


def csv_rows(result: Result) -> bytes:
    """One row for each detection, or one with the image's name alone where nothing was found."""
    text = io.StringIO()
    writer, image = csv.writer(text), as_text(result.image)
    numbers = np.column_stack(
        (result.boxes[:, :4], np.degrees(result.boxes[:, 4]), result.corners.reshape(-1, 8))
    ).round(2)
    for name, score, row in zip(result.names, result.scores.round(4).tolist(), numbers.tolist(), strict=True):
        writer.writerow([image, as_text(name), score, *row])
    if not len(result):
        writer.writerow([image, *[''] * COLUMNS.count(',')])
    return text.getvalue().encode('utf-8', 'backslashreplace')
