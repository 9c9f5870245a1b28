"""What folder and file names say: which split a file is in, and which photo a label file is about."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath

from maizedet.core.errors import brief
from maizedet.core.parsing import LabelError
from maizedet.core.scanning import is_photo

from .findings import Findings
from .upload_names import as_uploaded, path_in_address, without_prefix

SPLIT_WORDS = {
    'train': re.compile(r'(train(ing)?|训练)([ _-]?(set|集|\d{4}))?'),
    'val': re.compile(r'(val(id(ation)?)?|验证)([ _-]?(set|集|\d{4}))?'),
    'test': re.compile(r'(test(ing)?|测试)([ _-]?(set|集|\d{4}))?'),
}
# Folders that tell photos from labels, and say nothing about which photo is meant.
ROLE_FOLDER = re.compile(r'images?|imgs?|photos?|jpegimages|labels?|labeltxt|annfiles|annotations?|jsons?|xmls?|txts?')
BACKGROUND_FOLDERS = ('background', 'backgrounds', 'negatives')


def fold(name: str) -> str:
    """A file name as Windows and macOS compare it."""
    return unicodedata.normalize('NFC', name).casefold()


def posix(text: str) -> PurePosixPath:
    """A path as a label file wrote it, with either kind of slash."""
    return PurePosixPath(text.strip().replace('\\', '/'))


@cache
def split_word(name: str) -> str | None:
    word = re.sub(r'^obj_(.+)_data$', r'\1', fold(name))  # as CVAT calls a split's folder
    return next((split for split, pattern in SPLIT_WORDS.items() if pattern.fullmatch(word)), None)


def split_of_file(path: Path) -> str | None:
    """The split in a name like ``instances_train2017.json``."""
    return next(filter(None, map(split_word, reversed(re.split(r'[ _.-]', path.stem)))), None)


def yolo_label_folder(photo_folder: Path) -> Path | None:
    """The folder with the last ``images`` in its path replaced by ``labels``."""
    parts = photo_folder.parts
    last = max((index for index, part in enumerate(parts) if fold(part) == 'images'), default=None)
    return None if last is None else Path(*parts[:last], 'labels', *parts[last + 1 :])


def _shared(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """The length of their common start."""
    return next(
        (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )


class PhotoIndex:
    """Pairs label files with photos. A folder's *place* is its path without role folders, which partners share.

    ``drawings`` are our own pictures among the files. They are no photos, but a label may be about one.
    """

    def __init__(self, root: Path, photos: list[Path], drawings: set[Path], findings: Findings) -> None:
        self.root, self.drawings, self.findings = root, drawings, findings
        self.photos = [photo for photo in photos if photo not in drawings]
        self._places: dict[Path, tuple[str, ...]] = {}
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_place: dict[tuple[tuple[str, ...], str], list[Path]] = defaultdict(list)
        for photo in photos:
            stem = fold(photo.stem)
            self._by_stem[stem].append(photo)
            self._by_place[self.place(photo.parent), stem].append(photo)
        self._photo_places = set(self._places.values())

    def place(self, folder: Path) -> tuple[str, ...]:
        if folder not in self._places:
            parts = (fold(part) for part in folder.parts if not ROLE_FOLDER.fullmatch(fold(part)))
            self._places[folder] = tuple(split_word(part) or part for part in parts)
        return self._places[folder]

    def split(self, folder: Path) -> str | None:
        """The split that a folder's name, or a parent's within the dataset, puts it in."""
        inside = self.place(folder)[_shared(self.place(folder), self.place(self.root)) :]
        return next((part for part in reversed(inside) if part in SPLIT_WORDS), None)

    def has_stem(self, stem: str) -> bool:
        return fold(stem) in self._by_stem

    def partners(self, label: Path, stem: str) -> list[Path]:
        """The photos with this stem that a label file may be about; several only if nothing tells them apart."""
        return self._partners(label, stem) or self._before_upload(label, stem, partial(self._partners, label))

    def _partners(self, label: Path, stem: str) -> list[Path]:
        place = self.place(label.parent)
        found = self._by_place.get((place, fold(stem)), [])
        if not found and place not in self._photo_places:  # else its own photo is gone, and a namesake is another photo
            split = self.split(label.parent)
            found = [
                photo
                for photo in self._by_stem.get(fold(stem), [])
                if not split or self.split(photo.parent) in (split, None)
            ]
        return self._closest(found, label, place, PurePosixPath(stem))

    def named(self, listing: Path, name: str, split: str | None) -> Path | None:
        """The photo that a many-photo file calls ``name``: perhaps a bare stem, or a path from another computer."""
        written = posix(path_in_address(name))
        suffix = written.suffix if is_photo(Path(written.name)) else ''
        stem = written.name.removesuffix(suffix)
        find = partial(self._named, listing, written.parent, suffix, split)
        return only(find(stem) or self._before_upload(listing, stem, find))

    def _named(self, listing: Path, folder: PurePosixPath, suffix: str, split: str | None, stem: str) -> list[Path]:
        def has_suffix(photos: list[Path]) -> list[Path]:
            return [photo for photo in photos if suffix.lower() in ('', photo.suffix.lower())]

        place, namesakes = self.place(listing.parent), self._by_stem.get(fold(stem), [])
        found = has_suffix(self._by_place.get((self.place(listing.parent / str(folder)), fold(stem)), []))
        found = found or [
            photo
            for photo in has_suffix(namesakes)
            if not split or self.split(photo.parent) in (split, None) or len(namesakes) == 1
        ]
        return self._closest(found, listing, (*place, split) if split else place, folder / (stem + suffix))

    def _before_upload(self, label: Path, stem: str, find: Callable[[str], list[Path]]) -> list[Path]:
        """The user's originals, for labels that go by the names which Label Studio gave to its copies."""
        if (bare := without_prefix(stem)) == stem:
            return []
        uploaded = self._stems_as_uploaded.get(fold(as_uploaded(bare)), [])
        found = find(bare) or [photo for original in uploaded for photo in find(original)]
        if found:
            self.findings.note("labels matched to their photos once Label Studio's prefix was dropped", label)
        return found

    @cached_property
    def _stems_as_uploaded(self) -> dict[str, list[str]]:
        stems = defaultdict(list)
        for stem in self._by_stem:
            stems[as_uploaded(stem)].append(stem)
        return stems

    def _closest(self, photos: list[Path], label: Path, place: tuple[str, ...], written: PurePosixPath) -> list[Path]:
        photos = [photo for photo in photos if photo not in self.drawings] or photos[:1]
        if len(photos) < 2:
            return photos
        written_folders = tuple(map(fold, written.parts[-2::-1]))

        def closeness(photo: Path) -> tuple[int, ...]:
            other = self.place(photo.parent)
            return (
                _shared(tuple(map(fold, photo.parts[-2::-1])), written_folders),
                photo.parent == label.parent,
                _shared(place, other) + _shared(place[::-1], other[::-1]),
                written.name in (photo.name, photo.stem),
                set(other[len(self.place(self.root)) :]).isdisjoint(BACKGROUND_FOLDERS),
            )

        ranks = [closeness(photo) for photo in photos]
        best = max(ranks)
        return [photo for photo, rank in zip(photos, ranks, strict=True) if rank == best]


def only(photos: list[Path]) -> Path | None:
    if len(photos) > 1:
        names = brief(['/'.join(photo.parts[-2:]) for photo in photos])
        raise LabelError(f'ambiguous: it could be about any of {names}; rename or move all but one')
    return photos[0] if photos else None
