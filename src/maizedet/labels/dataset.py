"""A labelled dataset in memory, whatever format it came in."""

import base64
import hashlib
import io
import re
import unicodedata
from collections import Counter, defaultdict
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from maizedet.core.boxes import envelopes, fit_box, from_corners, from_xyxy, to_corners
from maizedet.core.errors import counted
from maizedet.core.images import Header, read_image
from maizedet.core.parsing import read_json
from maizedet.core.rasters import Raster, open_raster
from maizedet.core.results import Result
from maizedet.core.threads import map_in_threads

from .fingerprints import FINGERPRINT_SIDE, fingerprint

SPLITS = ('train', 'val', 'test')
SYNTHETIC_MARKER = 'SYNTHETIC.txt'

# Terminal colour codes, control characters other than white space, zero-width marks and broken surrogates.
UNSEEN = re.compile(r'\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff\ud800-\udfff]')

Point = tuple[float, float]


def clean_name(name: str) -> str:
    """A class name without differences that nobody can see."""
    return unicodedata.normalize('NFC', ' '.join(UNSEEN.sub('', name).split()))


def loose_name(name: str) -> str:
    """What names that differ only in case, width or punctuation have in common."""
    return re.sub(r'[\W_]', '', unicodedata.normalize('NFKC', name).casefold()) or name


class Shape(NamedTuple):
    """One object, as an outline. A ``crowd`` is a region that is neither learned nor scored."""

    name: str
    points: list[Point]
    kind: Literal['axis-aligned', 'oriented', 'polygon']
    difficult: bool = False
    crowd: bool = False
    score: float | None = None

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        xs, ys = zip(*self.points, strict=True)
        return min(xs), min(ys), max(xs), max(ys)


def boxes_of(shapes: list[Shape], oriented: bool) -> np.ndarray:
    """(N, 5) boxes: the smallest rectangle round each outline, or its axis-aligned envelope."""
    corners = np.empty((len(shapes), 4, 2))
    for index, shape in enumerate(shapes):
        if len(shape.points) == 4:
            corners[index] = shape.points
        else:
            outline = np.array(shape.points)
            corners[index] = to_corners(fit_box(outline)[None] if oriented else from_xyxy(envelopes(outline[None])))
    return from_corners(corners) if oriented else from_xyxy(envelopes(corners))


@dataclass(frozen=True, eq=False)
class Photo:
    """A photo and its shapes, in pixels with its EXIF orientation applied.

    ``name`` is its path within the dataset. ``path`` is the label file where the photo is embedded in it, and None
    where labels came without photos.
    """

    name: str
    path: Path | None
    header: Header
    shapes: list[Shape]
    split: str | None = None

    @property
    def objects(self) -> list[Shape]:
        return [shape for shape in self.shapes if not shape.crowd]

    @property
    def size(self) -> tuple[int, int]:
        return self.header.size

    @property
    def file(self) -> Path:
        if self.path is None:
            raise FileNotFoundError(f'the photo {self.name} is not in the dataset')
        return self.path

    def _embedded(self) -> bytes | None:
        return base64.b64decode(read_json(self.file)['imageData']) if self.file.suffix.lower() == '.json' else None

    def content(self) -> bytes:
        return self._embedded() or self.file.read_bytes()

    def pixels(self, long_side: int | None = None) -> np.ndarray:
        return read_image(self.file, long_side, self._embedded())[0]

    def raster(self, scale: float) -> AbstractContextManager[Raster]:
        return open_raster(self.file, self.size, scale, self._embedded())

    @cached_property
    def digest(self) -> str:
        """Knows the photo again after it was renamed or moved."""
        embedded = self._embedded()
        with io.BytesIO(embedded) if embedded else self.file.open('rb') as file:
            return hashlib.file_digest(file, 'sha256').hexdigest()[:20]

    @cached_property
    def fingerprint(self) -> np.ndarray:
        """Knows the picture again after it was re-encoded or resized."""
        return fingerprint(self.pixels(FINGERPRINT_SIDE))

    def in_split(self, split: str | None) -> 'Photo':
        moved = copy(self)  # unlike `replace`, this keeps a digest that is already known
        object.__setattr__(moved, 'split', split)
        return moved

    def as_result(self, oriented: bool = True) -> Result:
        objects = self.objects
        corners = to_corners(boxes_of(objects, oriented))
        return Result(self.name, *self.header.size, [shape.name for shape in objects], np.ones(len(objects)), corners)


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """``folders`` were searched for it, and ``notes`` say what was assumed or converted.

    ``skipped`` and ``orphans`` have the file, place and reason of every object and label file that was not read.
    """

    root: Path
    classes: list[str]
    photos: list[Photo]
    formats: Counter[str] = field(default_factory=Counter)
    folders: list[Path] = field(default_factory=list)
    unlabelled: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    orphans: list[str] = field(default_factory=list)

    def __deepcopy__(self, memo: dict[int, object]) -> 'LabelledSet':
        return self  # it never changes, and MMEngine copies every config that holds it

    @property
    def synthetic(self) -> bool:
        return any((folder / SYNTHETIC_MARKER).is_file() for folder in (self.root, self.root.parent))

    def split(self, name: str | None) -> list[Photo]:
        return [photo for photo in self.photos if photo.split == name]

    def hash_photos(self) -> None:
        """Finds every ``digest`` now, several at a time."""
        map_in_threads(lambda photo: photo.digest, self.photos, 'hashing photos')

    def similar_classes(self) -> list[list[str]]:
        """Groups of names that were probably meant as one class."""
        groups = defaultdict(list)
        for name in self.classes:
            groups[loose_name(name)].append(name)
        return [names for names in groups.values() if len(names) > 1]

    def conversion_note(self, oriented: bool) -> str | None:
        """What happens to these labels under a model or format with that kind of box."""
        kinds = Counter(shape.kind for photo in self.photos for shape in photo.objects)
        if oriented and kinds['axis-aligned']:
            note = f'{kinds["axis-aligned"]} axis-aligned boxes become oriented ones with no tilt'
            return note + (': no angle can be learned from these labels' if len(kinds) == 1 else '')
        if not oriented and (others := kinds['oriented'] + kinds['polygon']):
            return f'{others} oriented boxes and polygons become their axis-aligned envelopes'
        return None

    def summary(self) -> str:
        sizes = Counter(photo.split for photo in self.photos)
        splits = ', '.join(f'{sizes[name]} {name or "in no split"}' for name in (*SPLITS, None) if sizes[name])
        formats = ' and '.join(self.formats) or 'no'
        photos = counted(len(self.photos), 'photo')
        objects = counted(sum(len(photo.objects) for photo in self.photos), 'object')
        backgrounds = counted(sum(not photo.shapes for photo in self.photos), 'background photo')
        return (
            f'{self.root}: {"synthetic, " * self.synthetic}{formats} labels, {photos} ({splits}), {objects}, '
            f'{backgrounds}, {counted(len(self.unlabelled), "unlabelled photo")} left out\n'
            f'classes: {", ".join(self.classes) or "none"}'
        )
