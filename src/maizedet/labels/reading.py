"""From a path that a user gave to a ``LabelledSet``, with every object accounted for."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from maizedet.core.errors import UserError, counted, listing
from maizedet.core.files import PathLike, absolute
from maizedet.core.images import Header, read_header
from maizedet.core.progress import log, track

from .backgrounds import in_background_folders, share_out
from .collecting import collect
from .dataset import LabelledSet, Photo, clean_name
from .formats import LABEL_SUFFIXES, READERS
from .grouping import natural_order
from .layout import posix
from .placing import place_shapes
from .sheet import Sheet
from .survey import Survey, survey


@dataclass(frozen=True)
class ReadOptions:
    """How to read labels where the files leave a choice.

    Args:
        exif_frame: How EXIF-rotated photos were shown when labelled, where the labels do not say: ``upright``, with
            their EXIF orientation applied, or ``stored``. By default, as the labelling tool usually shows them.
        label_format: Reads only this format, such as ``yolo``. By default, the most faithful one that a photo has.
    """

    exif_frame: str | None = None
    label_format: str | None = None

    def __post_init__(self) -> None:
        for name, choices in (('exif_frame', ('upright', 'stored')), ('label_format', READERS)):
            if getattr(self, name) not in (None, *choices):
                raise UserError(f'{name} is {getattr(self, name)!r}; it must be one of {", ".join(choices)}')


def read_dataset(source: PathLike, options: ReadOptions | None = None, need_photos: bool = True) -> LabelledSet:
    """Reads a dataset, logs what it found, and raises one error with all its faults.

    Args:
        source: A folder of labelled photos in any supported format, a ``data.yaml`` or an annotation file.
        options: How to read labels where the files leave a choice.
        need_photos: If false, labels that came with no photos at all are read at the sizes they declare.
    """
    dataset, faults = read_leniently(source, options, need_photos)
    if faults:
        raise UserError(
            faults[0] if len(faults) == 1 else f'{len(faults)} faults in {dataset.root}:\n{listing(faults, 100)}'
        )
    log.info(dataset.summary())
    for note in dataset.notes:
        log.warning(note)
    if skipped := dataset.skipped + dataset.orphans:
        log.warning(f'skipped:\n{listing(skipped, 20, " (`maizedet data check` lists them all)")}')
    return dataset


def read_leniently(
    source: PathLike, options: ReadOptions | None = None, need_photos: bool = True
) -> tuple[LabelledSet, list[str]]:
    """Whatever can be read, and the faults in the rest."""
    options = options or ReadOptions()
    found = survey(absolute(source))
    findings, sheets = found.findings, collect(found, options.label_format)
    labels_only = not need_photos and not found.index.photos and not any(sheet.photo for sheet in sheets)
    root = _common_root(found.index.root, sheets)

    photos, formats = [], Counter[str]()
    class_lists: dict[tuple[str, ...], None] = {}
    for sheet in track([*sheets, *_backgrounds(sheets, found)], 'placing labels'):
        with findings.catching(sheet.file):
            if located := _locate(sheet, found, labels_only):
                path, header, shown_as = located
                shapes = place_shapes(sheet, header, options.exif_frame, findings)
                photos.append(Photo(_name(shown_as, root), path, header, shapes, _split(sheet, shown_as, found)))
                formats[sheet.format] += 1
                class_lists[tuple(sheet.classes())] = None
            else:
                findings.orphans.append(f'{findings.where(sheet.file)}: the photo {sheet.photo_name} was not found')

    labelled = {photo.path for photo in photos} | {sheet.photo for sheet in sheets}
    negatives = set(in_background_folders(found.index.photos, found.index.root, photos))
    for path in sorted(negatives - labelled - _with_unreadable_labels(found)):
        with findings.catching(path):
            labelled.add(path)
            header = found.headers.get(path) or read_header(path)
            photos.append(Photo(_name(path, root), path, header, [], found.declared_splits.get(path)))
    photos = [_in_split_of_folder(photo, found) if photo.path in negatives else photo for photo in photos]
    unlabelled = [findings.where(path) for path in found.index.photos if path not in labelled]
    if found.class_lists.came_up_empty or not photos:  # otherwise a spare list changes nothing
        _name_unread_class_lists(found)
    if not photos and not findings.faults:
        findings.faults.append(_why_nothing(found, unlabelled))
    classes = [name for names in class_lists for name in map(clean_name, names) if name]
    classes += sorted({shape.name for photo in photos for shape in photo.shapes}, key=natural_order)
    photos.sort(key=lambda photo: photo.name)
    said = findings.notes, list(dict.fromkeys(findings.skipped)), findings.orphans
    dataset = LabelledSet(root, list(dict.fromkeys(classes)), photos, formats, found.folders, unlabelled, *said)
    loose = [photo for photo in photos if photo.path in negatives and not (photo.shapes or photo.split)]
    return share_out(dataset, loose), list(dict.fromkeys(findings.faults))


def _name(photo: Path, root: Path) -> str:
    return photo.as_posix().removeprefix(root.as_posix()).removeprefix(photo.drive).lstrip('/')


def _in_split_of_folder(photo: Photo, found: Survey) -> Photo:
    """A folder of background photos within a split belongs to it, even if the split's file does not list it."""
    return photo.in_split(photo.split or found.index.split(photo.file.parent))


def _common_root(given: Path, sheets: list[Sheet]) -> Path:
    """What photos are named relative to: the folder given, unless a YAML file or a label leads out of it."""
    folders = {sheet.photo.parent for sheet in sheets if sheet.photo}
    if all(folder.is_relative_to(given) for folder in folders):
        return given
    try:
        return Path(os.path.commonpath(folders | {sheet.file.parent for sheet in sheets}))
    except ValueError:  # they lie on different Windows drives
        return given


def _locate(sheet: Sheet, found: Survey, labels_only: bool) -> tuple[Path | None, Header, Path] | None:
    """Where the pixels are, their header, and the path that the photo goes by."""
    if sheet.photo:
        return sheet.photo, found.headers.get(sheet.photo) or read_header(sheet.photo), sheet.photo
    # The name comes from the file, and later names outputs, so it may not climb out of its folder.
    safe_parts = [part for part in posix(sheet.photo_name).parts if part.strip('./') and ':' not in part]
    stand_in = sheet.file.parent.joinpath(*safe_parts or [f'{sheet.file.stem}.jpg'])
    if sheet.embedded:
        return sheet.file, read_header(sheet.file, sheet.embedded()), stand_in
    if labels_only and sheet.declared_size:
        return None, Header((round(sheet.declared_size[0]), round(sheet.declared_size[1]))), stand_in
    return None


def _split(sheet: Sheet, photo: Path, found: Survey) -> str | None:
    if photo in found.declared_splits:
        return found.declared_splits[photo]
    split = sheet.split or found.index.split(photo.parent) or found.index.split(sheet.file.parent)
    return None if split in found.declared else split  # a split that a file declares is only what that file lists


def _backgrounds(sheets: list[Sheet], found: Survey) -> list[Sheet]:
    """In some layouts, such as YOLO's, a photo without a label file shows nothing."""
    paired = [(sheet.photo, sheet) for sheet in sheets if sheet.photo]
    sparse = [(photo, sheet) for photo, sheet in paired if READERS[sheet.family].unlabelled_is_background]
    if 2 * len(sparse) <= len(paired):
        return []
    labelled = {photo for photo, _ in paired} | _with_unreadable_labels(found)
    folders = {photo.parent for photo, _ in sparse}
    splits = {found.declared_splits.get(photo) for photo, _ in sparse} - {None}
    backgrounds, title = [], sparse[0][1].format
    for photo in found.index.photos:
        # A split or folder with no label file at all has not been labelled yet.
        split = found.declared_splits.get(photo)
        if photo not in labelled and (split in splits if split else photo.parent in folders and not splits):
            found.findings.note(f'photos with no label file, which {title} counts as background', photo)
            backgrounds.append(Sheet(title, photo, photo, list, photo.name))
    return backgrounds


def _with_unreadable_labels(found: Survey) -> set[Path]:
    """The photos that have labels, though we cannot get at them."""
    labels = [path for path in found.findings.unreadable if path.suffix.lower() in LABEL_SUFFIXES]
    return {photo for path in labels for photo in found.index.partners(path, path.stem)}


def _name_unread_class_lists(found: Survey) -> None:
    for path in found.class_files:
        if path not in found.class_lists.files_read:
            found.findings.skip(path, '', 'not read: it is named like a class list, but lies beside or above no labels')


def _why_nothing(found: Survey, unlabelled: list[str]) -> str:
    root, findings = found.index.root, found.findings
    if findings.orphans:
        return f'{root}: no label has its photo:\n{listing(findings.orphans, 10)}'
    cause = f'{counted(len(unlabelled), "photo")}, but no labels for them' if unlabelled else 'no photos and no labels'
    formats = ', '.join(title for format in READERS.values() for title in format.titles)
    advice = '. Photos that show no object need none in a folder called negatives' * bool(unlabelled)
    return '\n'.join(
        [f'{root} has {cause}. The formats are {formats}{advice}', *findings.notes, *findings.skipped[:100]]
    )
