"""What a format's reader hands over: one photo's labels, before they have been checked against the photo."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import cos, sin
from pathlib import Path

from .dataset import Point, Shape

Placed = list[tuple[str, Shape]]


@dataclass
class Sheet:
    """``shapes`` gives each shape with its place in the file. It is called only if no better format has the photo.

    ``stored_frame`` is the writing tool's habit with EXIF orientation, for when the declared size does not decide.
    ``written_boxes`` has the ``(x1, y1, x2, y2)`` of the boxes as we wrote them, where the file records that.
    ``format`` is the title of the file's variety, and ``family`` the name of the ``Format`` that read it.
    """

    format: str
    file: Path
    photo: Path | None
    shapes: Callable[[], Placed]
    photo_name: str
    declared_size: tuple[float, float] | None = None
    stored_frame: bool = False
    normalised: bool = False
    split: str | None = None
    classes: Callable[[], list[str]] = field(default=list)
    states_displayed: bool = False
    embedded: Callable[[], bytes] | None = None
    empty: bool = False
    written_boxes: list[list[float]] | None = None
    family: str = ''


def rectangle(x1: float, y1: float, x2: float, y2: float) -> list[Point]:
    left, right, top, bottom = min(x1, x2), max(x1, x2), min(y1, y2), max(y1, y2)
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def rotated_box(
    name: str, cx: float, cy: float, width: float, height: float, angle: float, difficult: bool = False
) -> Shape:
    """An oriented box. Plain arithmetic, as NumPy is slow on one box at a time."""
    x, y, across_x, across_y = (
        cos(angle) * width / 2,
        sin(angle) * width / 2,
        -sin(angle) * height / 2,
        cos(angle) * height / 2,
    )
    points = [(cx + a * x + b * across_x, cy + a * y + b * across_y) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    return Shape(name, points, 'oriented', difficult)


def pairs(values: list[float]) -> list[Point]:
    return list(zip(values[::2], values[1::2], strict=True))


def declared(width: object, height: object) -> tuple[float, float] | None:
    """The size that a file states. Tools write 0, -1 or nothing where they did not know it."""
    try:
        size = float(width), float(height)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
    return size if all(1 <= side < 1e7 for side in size) else None
