"""CSV tables with a row for each box, as Roboflow, RetinaNet, makesense.ai, Kaggle's wheat sets and people write."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from maizedet.core.errors import brief
from maizedet.core.parsing import LabelError, Row, flag, number
from maizedet.core.scanning import is_photo

from ..class_lists import ClassList, class_name
from ..columns import IMAGE_KEYS, ONLY_CLASS, class_keys, key
from ..dataset import Shape
from ..format import MOST_TITLE_ROWS, TABLE_SUFFIXES, Format, LabelFile
from ..layout import posix, split_word
from ..sheet import Placed, Sheet, declared, pairs, rectangle

SIZES = [('w', 'h'), ('boxwidth', 'boxheight'), ('bboxwidth', 'bboxheight'), ('bboxw', 'bboxh'), ('width', 'height')]
ORIGINS = {
    'top left': [('xmin', 'ymin'), ('left', 'top'), ('x1', 'y1'), ('bboxx', 'bboxy'), ('bboxleft', 'bboxtop')],
    'centre': [
        *(('xcenter', 'ycenter'), ('xcentre', 'ycentre'), ('centerx', 'centery'), ('centrex', 'centrey')),
        *(('cx', 'cy'), ('xc', 'yc')),
    ],
    'unknown origin': [('x', 'y')],
}
# The columns that hold a box, and what they mean. The first that a header has is read.
BOX_COLUMNS: dict[tuple[str, ...], str] = {
    ('x1', 'y1', 'x2', 'y2', 'x3', 'y3', 'x4', 'y4'): 'outline',
    ('xmin', 'ymin', 'xmax', 'ymax'): 'corners',
    ('minx', 'miny', 'maxx', 'maxy'): 'corners',
    ('x1', 'y1', 'x2', 'y2'): 'corners',
    ('x0', 'y0', 'x1', 'y1'): 'corners',
    ('left', 'top', 'right', 'bottom'): 'corners',
    ('xtl', 'ytl', 'xbr', 'ybr'): 'corners',
    **{(*origin, *size): meaning for meaning, origins in ORIGINS.items() for origin in origins for size in SIZES},
    ('bbox',): 'list',
    ('boxesstring',): 'corners',
}
PHOTO_SIZES = [('imagewidth', 'imageheight'), ('imgwidth', 'imgheight'), ('imgw', 'imgh'), ('width', 'height')]
NOT_CLASS_KEYS = ('source', 'domain', 'split', 'subset', 'set', 'difficult', 'iscrowd')
SCORE_KEYS = ('score', 'confidence', 'conf', 'probability')
ANGLE_KEYS = re.compile(r'(angle|rotation|theta)(deg(rees)?|rad(ians)?)?')
THOUSANDS = re.compile(r'-?[1-9]\d?[.,]\d{3}')
RETINANET = ['path', 'x1', 'y1', 'x2', 'y2', 'class']
NO_VALUE = ('', 'no_box', '[]', 'na', 'n/a', 'nan', 'null')
# Fractions of the photo's size may pass 1 where a box crosses the edge.
LARGEST_FRACTION = 1.5

Record = defaultdict[str, str]  # a column that is not there reads as empty


def _box_columns(keys: list[str]) -> tuple[str, ...] | None:
    return next((columns for columns in BOX_COLUMNS if set(columns) <= set(keys)), None)


def _header(rows: list[Row]) -> tuple[list[str], int] | None:
    """The columns' keys, and the index of the first row under them."""
    for position, row in enumerate(rows[:MOST_TITLE_ROWS]):
        keys = [key(cell) for cell in row.cells]
        if _box_columns(keys):
            return keys, position + 1
        if len(keys) >= len(RETINANET) and is_photo(Path(posix(row.cells[0]).name)):
            return (RETINANET, position) if any(map(_is_retinanet_row, rows[position:])) else None
    return None


def _is_retinanet_row(row: Row) -> bool:
    numbers = [cell for cell in row.cells[1:5] if re.fullmatch(r'-?\d[-+.,\deE]*', cell)]
    return len(numbers) == 4 and not any(row.cells[len(RETINANET) :])


def recognises(file: LabelFile) -> bool:
    if _header(file.rows):
        return True
    if not file.rows:
        return False
    raise LabelError(
        f'no box columns among {brief(file.rows[0].cells, 8)}; a table of boxes needs a header such as '
        'image,class,xmin,ymin,xmax,ymax'
    )


def read(file: LabelFile) -> Iterator[Sheet]:
    table = BoxTable(file)
    if table.has_scores:
        file.findings.skip(file.path, '', 'not read: its boxes have scores, so they are predictions and not labels')
        return
    for (name, split), records in table.by_photo().items():
        line, first = records[0]
        with file.findings.catching(file.path, f'line {line}'):
            yield Sheet(
                'CSV',
                file.path,
                file.index.named(file.path, name, split),
                partial(table.shapes, records),
                photo_name=name,
                declared_size=table.photo_size(first),
                normalised=table.in_fractions,
                split=split,
            )


class BoxTable:
    """What is ambiguous about a table is raised only when its shapes are asked for, as a better format may win."""

    def __init__(self, file: LabelFile) -> None:
        self.file = file
        self.keys, start = _header(file.rows) or ([], 0)
        self.box_keys = _box_columns(self.keys) or ()
        self.records = [
            (row.line, defaultdict(str, zip(self.keys, row.cells, strict=False)))
            for row in file.rows[start:]
            if key(row.cells[0]) != self.keys[0] or list(map(key, row.cells)) != self.keys  # tables joined end to end
        ]
        self._overlong = [row.line for row in file.rows[start:] if any(row.cells[len(self.keys) :])]

    def _column(self, name: str) -> set[str]:
        return {record[name] for _, record in self.records} - {''} if name in self.keys else set()

    @property
    def has_scores(self) -> bool:
        return any(not re.fullmatch(r'1([.,]0*)?', cell) for name in SCORE_KEYS for cell in self._column(name))

    def by_photo(self) -> dict[tuple[str, str | None], list[tuple[int, Record]]]:
        if self._image_key is None:
            self.file.findings.skip(self.file.path, '', 'not read: no column names the photo; call it image')
            return {}
        photos = defaultdict(list)
        for line, record in self.records:
            if record[self._image_key]:
                split = split_word(record['split'] or record['subset'] or record['set']) or self.file.split
                photos[record[self._image_key], split].append((line, record))
            elif any(record[name] for name in self.box_keys):
                self.file.findings.fault(self.file.path, f'line {line}', 'the box has no photo name')
            else:
                self.file.findings.skip(self.file.path, f'line {line}', 'the row has no photo and no box')
        return photos

    @cached_property
    def _image_key(self) -> str | None:
        """A column of file names comes before one of bare stems."""
        known = [name for name in IMAGE_KEYS if name in self.keys]
        return next(filter(self._names_photos, [*known, *self.keys]), None) or next(iter(known), None)

    def _names_photos(self, name: str) -> bool:
        cells = self._column(name)
        return bool(cells) and all(is_photo(Path(posix(cell).name)) for cell in cells)

    def photo_size(self, record: Record) -> tuple[float, float] | None:
        sizes = (pair for pair in PHOTO_SIZES if set(pair) <= set(self.keys) - set(self.box_keys))
        return next((declared(record[width], record[height]) for width, height in sizes), None)

    def _boxes(self, record: Record) -> list[list[float]]:
        cells = [record[name] for name in self.box_keys]
        if all(cell.lower() in NO_VALUE for cell in cells):
            return []
        if len(cells) > 1:
            return [[number(_with_point(cell), name) for cell, name in zip(cells, self.box_keys, strict=True)]]
        parts = cells[0].split(';') if self.box_keys == ('boxesstring',) else cells
        boxes = [[number(value) for value in re.findall(r'[^][(),;\s]+', part)] for part in parts if part.strip()]
        if wrong := [len(box) for box in boxes if len(box) != 4]:
            raise LabelError(f'a box has {wrong[0]} numbers, not 4')
        return boxes

    @cached_property
    def _all_boxes(self) -> list[list[float]]:
        boxes = []
        for _, record in self.records:
            with suppress(LabelError):  # reported with its line, when that photo's shapes are read
                boxes += self._boxes(record)
        return boxes

    @cached_property
    def in_fractions(self) -> bool:
        return bool(self._all_boxes) and all(abs(value) <= LARGEST_FRACTION for box in self._all_boxes for value in box)

    @cached_property
    def _class_keys(self) -> list[str]:
        """Columns of names come before columns of numbers."""
        keys = class_keys(name for name in self.keys if not self._names_photos(name))
        return [name for name in keys if not all(map(_is_index, self._column(name)))] or keys

    def _other_text_columns(self) -> list[str]:
        known = {self._image_key, *IMAGE_KEYS, *self.box_keys, *NOT_CLASS_KEYS}
        return [
            name for name in self.keys if name not in known and any(cell[0].isalpha() for cell in self._column(name))
        ]

    def _dotted_thousand(self) -> str | None:
        """A value such as ``1.200``, where no other value shows that points mark decimals in this table."""
        cells = {cell for name in self.box_keys for cell in self._column(name)}
        dotted = sorted(cell for cell in cells if '.' in cell)
        has_plain_pixels = any(re.fullmatch(r'\d{2,}(,\d+)?', cell) for cell in cells)
        return dotted[0] if dotted and has_plain_pixels and all(map(THOUSANDS.fullmatch, dotted)) else None

    @cached_property
    def _problem(self) -> LabelError | None:
        """Why the table as a whole cannot be read without a guess."""
        meaning, names = BOX_COLUMNS[self.box_keys], ', '.join(self.box_keys)
        could_be_corners = all(box[2] >= box[0] and box[3] >= box[1] for box in self._all_boxes)
        used = {*self.box_keys, *self._class_keys, *IMAGE_KEYS}
        angles = [name for name in self.keys if ANGLE_KEYS.fullmatch(name) and any(map(flag, self._column(name)))]
        if self._overlong:
            return LabelError(
                'more cells than the table has columns; quote cells with commas', f'line {self._overlong[0]}'
            )
        if repeated := [name for name in self.keys if name in used and self.keys.count(name) > 1]:
            return LabelError(f'two columns are called {repeated[0]}; remove one')
        if cell := self._dotted_thousand():
            return LabelError(f'{cell} is ambiguous, as its point could mark thousands; save it without such marks')
        if meaning == 'unknown origin':
            return LabelError(
                f"ambiguous columns {names}: x and y could be a box's top left corner or its centre; "
                'call them xmin and ymin, or x_center and y_center'
            )
        if meaning == 'list' and could_be_corners and 'source' not in self.keys:  # the wheat set is known by `source`
            return LabelError(
                'ambiguous column bbox: it could end in a second corner, or in a width and height; '
                'split it into xmin, ymin, xmax, ymax, or into xmin, ymin, w, h'
            )
        if self.keys is RETINANET and not could_be_corners:
            return LabelError('it has no header, and its boxes are not x1, y1, x2, y2; add a header that names them')
        if angles and meaning != 'outline':
            return LabelError(
                f'ambiguous column {angles[0]}: tools disagree on the unit and sign of an angle; '
                'write four corners, as x1, y1 to x4, y4'
            )
        if not self._class_keys and (others := self._other_text_columns()):
            return LabelError(
                f'no column is called class, but {" or ".join(others)} could be it; rename or remove that'
            )
        if any(len({record[name] for name in self._class_keys}) > 1 for _, record in self.records):
            return LabelError(f'ambiguous columns {", ".join(self._class_keys)}: each could be the class; keep one')
        if self._class_list and min(self._indices) > 0 and max(self._indices) < len(self._class_list.names):
            return LabelError(
                f'its class numbers could count {self._class_list.file.name} from 0 or 1; write the names'
            )
        return None

    @cached_property
    def _indices(self) -> set[int]:
        """The values of the class column, if they are all numbers."""
        cells = self._column(self._class_keys[0]) if self._class_keys else set()
        return {int(float(cell)) for cell in cells} if all(map(_is_index, cells)) else set()

    @cached_property
    def _class_list(self) -> ClassList | None:
        """The list that names those numbers. Without one, the numbers are the names."""
        classes = self.file.class_lists.nearest(self.file.path.parent) if self._indices else None
        return None if classes and set(map(str, self._indices)) <= set(classes.names) else classes

    def _name(self, record: Record) -> str:
        cell = record[self._class_keys[0]] if self._class_keys else ONLY_CLASS
        if cell and self._class_list:
            return class_name(str(int(float(cell)) - (0 not in self._indices)), self._class_list)
        return cell

    def shapes(self, records: list[tuple[int, Record]]) -> Placed:
        if self._problem:
            raise LabelError(str(self._problem), self._problem.place)
        path, findings, shapes = self.file.path, self.file.findings, []
        for line, record in records:
            with findings.catching(path, f'line {line}'):
                for box in self._boxes(record):
                    shape = _shape(self._name(record), box, BOX_COLUMNS[self.box_keys])
                    shape = shape._replace(difficult=flag(record['difficult']), crowd=flag(record['iscrowd']))
                    shapes.append((f'line {line}', shape))
        if not self._class_keys:
            findings.note(f'photos in a table with no class column, whose objects are called {ONLY_CLASS!r}', path)
        if self.in_fractions:
            findings.note("photos in a table whose values were read as fractions of the photo's size", path)
        return shapes


def _is_index(cell: str) -> bool:
    return bool(re.fullmatch(r'\d{1,6}(\.0*)?', cell))


def _with_point(cell: str) -> str:
    """A decimal comma as a point. ``1,234`` could be a thousand, so it is left to be refused."""
    return cell if THOUSANDS.fullmatch(cell) else cell.replace(',', '.')


def _shape(name: str, values: list[float], meaning: str) -> Shape:
    if meaning == 'outline':
        return Shape(name, pairs(values), 'oriented')
    if meaning == 'corners':
        return Shape(name, rectangle(*values), 'axis-aligned')
    left, top, width, height = values
    if width < 0 or height < 0:
        raise LabelError('the width or height is negative')
    if meaning == 'centre':
        left, top = left - width / 2, top - height / 2
    return Shape(name, rectangle(left, top, left + width, top + height), 'axis-aligned')


FORMAT = Format(name='csv', titles=('CSV',), rank=80, suffixes=TABLE_SUFFIXES, recognises=recognises, read=read)
