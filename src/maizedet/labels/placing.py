"""Putting a sheet's shapes on its photo: the right frame, pixels, and no shape that is not a box."""

from functools import lru_cache
from math import dist

from maizedet.core.images import Header

from .dataset import Point, Shape, clean_name
from .exif_frames import in_stored_frame
from .findings import Findings
from .sheet import Sheet

_clean_name = lru_cache(maxsize=4096)(clean_name)


def place_shapes(sheet: Sheet, header: Header, exif_frame: str | None, findings: Findings) -> list[Shape]:
    placed, stored = sheet.shapes(), False
    if placed or sheet.declared_size:
        stored = in_stored_frame(sheet, [shape for _, shape in placed], header, exif_frame, findings)
    width, height = header.stored_size if stored else header.size
    shapes, seen = [], set()
    for place, shape in placed:
        name = _clean_name(shape.name)
        points = [(x * width, y * height) for x, y in shape.points] if sheet.normalised else shape.points
        if reason := _unusable(points, width, height) if name else 'the object has no class name':
            findings.skip(sheet.file, place, reason)
        else:
            if name != shape.name:
                findings.note(f'objects whose class {shape.name!r} was read as {name!r}', sheet.file)
            if shape.kind == 'polygon':
                findings.note('polygons read as the smallest box around them', sheet.file)
            elif shape.kind == 'oriented' and not _is_rectangle(points):
                findings.note(
                    'four-cornered shapes that are no rectangles, read as the smallest box around them', sheet.file
                )
            if (key := (name, *points)) in seen:
                findings.note('objects that repeat an earlier one exactly, and were kept', sheet.file)
            seen.add(key)
            points = [header.to_displayed(x, y) for x, y in points] if stored else points
            shapes.append(Shape(name, points, shape.kind, shape.difficult, shape.crowd))
    return shapes


def _unusable(points: list[Point], width: int, height: int) -> str | None:
    if len(points) < 3:
        return 'the shape has no area'
    xs, ys = zip(*points, strict=True)
    if max(xs) <= 0 or max(ys) <= 0 or min(xs) >= width or min(ys) >= height:
        return 'the shape lies wholly outside the photo'
    x0, y0 = points[0]
    dx, dy = next(((x - x0, y - y0) for x, y in points if (x, y) != points[0]), (0, 0))
    if all(abs(dx * (y - y0) - dy * (x - x0)) <= 1e-3 * (abs(dx) + abs(dy)) for x, y in points):
        return 'the shape has no area'
    return None


def _is_rectangle(points: list[Point]) -> bool:
    """In any order, a rectangle's corners are equally far from their centre and pair up across it."""
    (ax, ay), (bx, by), (cx, cy), (dx, dy) = points
    centre = (ax + bx + cx + dx) / 4, (ay + by + cy + dy) / 4
    radii = [dist(centre, point) for point in points]
    return max(radii) - min(radii) < 0.5 + 0.01 * max(radii)
