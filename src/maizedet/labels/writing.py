"""Writing labels in another format, never over anything that is there."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath
from uuid import uuid4

from maizedet.core.errors import UserError
from maizedet.core.files import absolute
from maizedet.core.progress import log, track

from .dataset import SYNTHETIC_MARKER, LabelledSet, Photo
from .formats import READERS
from .layout import ROLE_FOLDER, fold, split_word

FORMATS = {name: writer for format in READERS.values() for name, writer in format.writers.items()}


def known_format(name: str, known: list[str]) -> str:
    if name not in known:
        raise UserError(f'there is no format called {name}; choose {", ".join(known)}')
    return name


def lossless_format(dataset: LabelledSet) -> str:
    """X-AnyLabeling's, which holds everything but crowd regions."""
    return 'coco' if any(shape.crowd for photo in dataset.photos for shape in photo.shapes) else 'x-anylabeling'


def report_losses(dataset: LabelledSet, name: str, holds: set[str]) -> None:
    """Say what the target format cannot hold."""
    shapes = [shape for photo in dataset.photos for shape in photo.shapes]
    kinds, box = (
        Counter(shape.kind for shape in shapes),
        'smallest boxes' if 'oriented' in holds else 'axis-aligned envelopes',
    )
    losses = {
        'oriented': (kinds['oriented'], 'oriented boxes become their axis-aligned envelopes'),
        'polygon': (kinds['polygon'], f'polygons become their {box}'),
        'difficult': (sum(shape.difficult for shape in shapes), 'objects lose their "difficult" mark'),
        'crowd': (sum(shape.crowd for shape in shapes), 'crowd regions are left out'),
        'unused classes': (
            len(set(dataset.classes) - {shape.name for shape in shapes}),
            'classes without objects are left out',
        ),
    }
    for feature, (count, effect) in losses.items():
        if count and feature not in holds:
            log.warning(f'{name} cannot hold everything: {count} {effect}')
    if name in FORMATS and FORMATS[name].only_oriented and (note := dataset.conversion_note(oriented=True)):
        log.warning(note)


def with_distinct_stems(photos: list[Photo]) -> list[Photo]:
    """A label file takes its photo's stem, so photos that share one get longer names."""
    used, renamed = set(), []
    for photo in photos:
        path = PurePosixPath(photo.name)
        while (photo.split, fold(str(path.with_suffix('')))) in used:
            path = path.with_stem(f'{path.stem}_{path.suffix[1:]}')
        used.add((photo.split, fold(str(path.with_suffix('')))))
        if str(path) != photo.name:
            log.warning(f'{photo.name} is written as {path}, as another photo has its stem')
        renamed.append(photo if str(path) == photo.name else replace(photo, name=str(path)))
    return renamed


def _relaid(photos: list[Photo]) -> list[Photo]:
    """Without the old layout's folders, such as ``images`` and ``train``, which would mislead in the new one."""
    relaid = []
    for photo in photos:
        *folders, name = PurePosixPath(photo.name).parts
        kept = [folder for folder in folders if not (split_word(folder) or ROLE_FOLDER.fullmatch(fold(folder)))]
        relaid.append(replace(photo, name='/'.join([*kept, name])))
    return with_distinct_stems(relaid)


def check_outside(path: Path, dataset_folders: list[Path]) -> None:
    """``work_dirs`` is ours wherever it lies: a user may well work from inside the dataset, and no reader enters it."""
    place = path.resolve()
    for folder in map(Path.resolve, dataset_folders):
        if place.is_relative_to(folder) and 'work_dirs' not in place.relative_to(folder).parts:
            raise UserError(f'{path} is inside the dataset, which is never written to; name a place outside {folder}')


def check_new_folder(folder: Path) -> None:
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise UserError(f'{folder} exists and is not an empty folder; name a new one')


def write_dataset(dataset: LabelledSet, name: str, folder: Path) -> None:
    """A complete dataset with copies of the photos. The folder appears only once it is whole."""
    check_new_folder(folder)
    layout, folder = FORMATS[name], absolute(folder)
    report_losses(dataset, name, layout.holds)
    staging = folder.with_name(f'.{folder.name}.{uuid4().hex[:8]}.partial')
    try:
        photos = _relaid(dataset.photos)
        for position, photo in enumerate(track(photos, 'copying photos')):
            if photo.path:
                copy = staging / layout.photo_path(photo)
                _create(copy, photo.content())
                photos[position] = replace(photo, path=copy)
        for path, text in layout.write(replace(dataset, photos=photos), staging):
            _create(staging / path, text.encode('utf-8', 'backslashreplace'))
        if dataset.synthetic:
            _create(staging / SYNTHETIC_MARKER, b'These pictures are generated, not photographed.\n')
        if folder.exists():  # empty, and perhaps someone's working directory, so it is filled and not replaced
            for entry in staging.iterdir():
                shutil.move(entry, folder)
        else:
            staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_labels(dataset: LabelledSet, name: str, folder: Path) -> None:
    """Label files alone, for photos that stay where they are."""
    layout = FORMATS[name]
    report_losses(dataset, name, layout.holds | {'unused classes'})
    stems = {fold(str(PurePosixPath(photo.name).with_suffix(''))) for photo in dataset.photos}
    if len(stems) < len(dataset.photos) and any(name in one.writers and one.file_per_photo for one in READERS.values()):
        raise UserError(f'some photos differ only in their extension, so their {name} files would collide; rename them')
    written = []
    try:
        for path, text in layout.write(dataset, absolute(folder)):
            _create(folder / path, text.encode('utf-8', 'backslashreplace'))
            written.append(folder / path)
    except FileExistsError as error:
        for made in written:
            made.unlink()
        raise UserError(f'{error.filename} exists, and labels are never overwritten; name a new folder') from None


def _create(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open('xb') as file:
        file.write(content)
