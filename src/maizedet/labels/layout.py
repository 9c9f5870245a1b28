"""What folder and file names say: which split a file is in, and which photo a label file is about."""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from pathlib import Path, PurePosixPath

from maizedet.core.errors import brief
from maizedet.core.parsing import LabelError

SPLIT_WORDS = {
    'train': re.compile(r'(train(ing)?|训练)([ _-]?(set|集|\d{4}))?'),
    'val': re.compile(r'(val(id(ation)?)?|验证)([ _-]?(set|集|\d{4}))?'),
    'test': re.compile(r'(test(ing)?|测试)([ _-]?(set|集|\d{4}))?'),
}
# Folders that tell photos from labels, and say nothing about which photo is meant.
ROLE_FOLDER = re.compile(r'images?|imgs?|photos?|jpegimages|labels?|labeltxt|annfiles|annotations?|jsons?|xmls?|txts?')


def fold(name: str) -> str:
    """A file name as Windows and macOS compare it."""
    return unicodedata.normalize('NFC', name).casefold()


def posix(text: str) -> PurePosixPath:
    return PurePosixPath(text.strip().replace('\\', '/'))


@cache
def split_word(name: str) -> str | None:
    return next((split for split, pattern in SPLIT_WORDS.items() if pattern.fullmatch(fold(name))), None)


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
    """Pairs label files with photos. A folder's *place* is its path without role folders, which partners share."""

    def __init__(self, root: Path, photos: list[Path]) -> None:
        self.root, self.photos = root, photos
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

    def named(self, listing: Path, name: str, split: str | None, with_suffix: bool = True) -> Path | None:
        """The photo that a many-photo file calls ``name``, which may be a path from another computer."""
        written = posix(name)
        stem, place = written.stem if with_suffix else written.name, self.place(listing.parent)

        def has_name(photos: list[Path]) -> list[Path]:
            return [photo for photo in photos if not with_suffix or fold(photo.name) == fold(written.name)]

        found = has_name(self._by_place.get((self.place(listing.parent / written.parent), fold(stem)), []))
        found = found or [
            photo
            for photo in has_name(self._by_stem.get(fold(stem), []))
            if not split or self.split(photo.parent) in (split, None) or len(self._by_stem[fold(stem)]) == 1
        ]
        return only(self._closest(found, listing, (*place, split) if split else place, written))

    def _closest(self, photos: list[Path], label: Path, place: tuple[str, ...], written: PurePosixPath) -> list[Path]:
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
            )

        ranks = [closeness(photo) for photo in photos]
        best = max(ranks)
        return [photo for photo, rank in zip(photos, ranks, strict=True) if rank == best]


def only(photos: list[Path]) -> Path | None:
    if len(photos) > 1:
        names = brief(['/'.join(photo.parts[-2:]) for photo in photos])
        raise LabelError(f'ambiguous: it could be about any of {names}; rename or move all but one')
    return photos[0] if photos else None
