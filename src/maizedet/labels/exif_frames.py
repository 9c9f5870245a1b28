"""Whether labels were drawn on a photo as it is stored, or with its EXIF orientation applied."""

from math import dist, inf

from maizedet.core.images import Header
from maizedet.core.parsing import LabelError

from .dataset import Point, Shape
from .findings import Findings
from .sheet import Sheet


def in_stored_frame(
    sheet: Sheet, shapes: list[Shape], header: Header, exif_frame: str | None, findings: Findings
) -> bool:
    size = sheet.declared_size and (round(sheet.declared_size[0]), round(sheet.declared_size[1]))
    if size and size not in (header.size, header.stored_size):
        cause = 'rotated' if size == header.size[::-1] else 'resized or replaced'
        name = sheet.photo.name if sheet.photo else sheet.photo_name
        raise LabelError(
            f'labelled at {size[0]} x {size[1]}, but {name} is {header.size[0]} x {header.size[1]}: '
            f'it was {cause} after labelling'
        )
    if header.orientation == 1 or sheet.states_displayed:
        return False
    inferred = _frame_of_written_boxes(shapes, sheet.written_boxes or [], header)
    # A tool that reopens our file shows the stored frame and saves that size, though no box may have moved.
    if size and header.size != header.stored_size and (size == header.size or inferred != 'upright'):
        return size == header.stored_size
    if inferred and not exif_frame:
        frame, basis = inferred, 'were matched with the boxes that maizedet wrote, and so'
    else:
        frame, basis = exif_frame or ('stored' if sheet.stored_frame else 'upright'), 'do not say their frame,'
    findings.note(
        f'EXIF-rotated photos whose {sheet.format} labels {basis} taken as {frame} '
        '(look with `maizedet data show`; change with --exif-frame)',
        sheet.photo or sheet.file,
    )
    return frame == 'stored'


def _frame_of_written_boxes(shapes: list[Shape], written: list[list[float]], header: Header) -> str | None:
    """The frame in which more of the shapes are nearest to a box that we wrote, and inside it."""

    def gap(centre: Point) -> float:
        x, y = centre
        around = ((x1, y1, x2, y2) for x1, y1, x2, y2 in written if x1 <= x <= x2 and y1 <= y <= y2)
        return min((dist(centre, ((x1 + x2) / 2, (y1 + y2) / 2)) for x1, y1, x2, y2 in around), default=inf)

    lead = 0
    for shape in shapes if written else ():
        if shape.points:
            x1, y1, x2, y2 = shape.bounds
            centre = (x1 + x2) / 2, (y1 + y2) / 2
            displayed, stored = gap(centre), gap(header.to_displayed(*centre))
            lead += (displayed < stored) - (stored < displayed)
    return 'upright' if lead > 0 else 'stored' if lead < 0 else None
