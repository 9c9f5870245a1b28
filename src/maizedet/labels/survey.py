"""Which files make up a dataset, given a folder, a ``data.yaml`` or an annotation file."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from maizedet.core.errors import UserError
from maizedet.core.images import Header, read_header
from maizedet.core.progress import track
from maizedet.core.scanning import is_photo, walk

from .class_lists import LEVELS_UP, ClassLists, is_class_file
from .dataset import SPLITS
from .findings import Findings
from .formats import LABEL_SUFFIXES
from .layout import BACKGROUND_FOLDERS, ROLE_FOLDER, PhotoIndex, fold, split_word, yolo_label_folder
from .split_files import YAML_SUFFIXES, has_photos, is_split_list, photos_listed_elsewhere, photos_of, read_yamls

# Other tools keep labels in these. No format reads them, but each such file is named.
FOREIGN_SUFFIXES = {
    *('.xlsx', '.xls', '.ods', '.parquet', '.mat', '.pkl'),
    *('.jsonl', '.ndjson', '.manifest', '.tfrecord', '.record', '.pbtxt'),
    *('.geojson', '.shp', '.gpkg', '.zip'),
}


@dataclass
class Survey:
    """``folders`` are those that were searched. ``declared_splits`` has the photos that a file puts in a split."""

    folders: list[Path]
    index: PhotoIndex
    headers: dict[Path, Header]
    label_files: list[Path]
    class_files: list[Path]
    class_lists: ClassLists
    declared_splits: dict[Path, str]
    findings: Findings

    @cached_property
    def declared(self) -> set[str]:
        return set(self.declared_splits.values())


def survey(source: Path) -> Survey:
    if not source.exists():
        raise UserError(f'{source}: no such folder or file')
    suffix = '' if source.is_dir() else source.suffix.lower()
    if source.is_file() and suffix not in (*YAML_SUFFIXES, *LABEL_SUFFIXES):
        raise UserError(
            f'{source}: a dataset is a folder, a data.yaml, or an annotation file ({", ".join(sorted(LABEL_SUFFIXES))})'
        )
    root = source if source.is_dir() else source.parent
    names_yaml, names_one_file = suffix in YAML_SUFFIXES, suffix in LABEL_SUFFIXES and not is_split_list(source)
    if names_one_file and ROLE_FOLDER.fullmatch(fold(root.name)) and not has_photos(root):
        root = root.parent
    findings = Findings(root)

    files = [source] if names_yaml else list(walk(root, findings.skip_unreadable))
    yamls = read_yamls(
        [path for path in files if path.suffix.lower() in YAML_SUFFIXES and not names_one_file], findings
    )
    if names_yaml and not yamls and not findings.faults:
        raise UserError(f'{source}: a dataset\'s YAML file needs "names" or "nc"')
    locations = [location for yaml in yamls.values() for location in yaml.locations(root, findings)]
    if names_yaml:
        says_where = findings.faults or any(split != 'test' for split, _ in locations)
        files = [] if says_where else list(walk(root, findings.skip_unreadable))
    entries = [path for _, path in locations]
    entries += _background_folders(root, entries) if entries else []
    files, folders = _with_outside_files(files, [root] if files else [], entries, findings)

    pictures = [path for path in files if is_photo(path)]
    headers = _headers(pictures)
    drawings = [path for path, header in headers.items() if header.is_drawing]
    for path in drawings:
        findings.note('pictures that maizedet drew, which are not photos and were left out', path)
    index = PhotoIndex(root, pictures, set(drawings), findings)

    lists = [path for path in files if is_split_list(path) and not index.has_stem(path.stem)]
    class_files = [path for path in files if is_class_file(path) and not index.has_stem(path.stem)]
    voc_lists = [path for path in files if 'ImageSets' in path.parts[-3:] and not index.has_stem(path.stem)]
    not_labels = {*lists, *voc_lists, *class_files, *(path for _, path in locations)}
    suffixes = LABEL_SUFFIXES | FOREIGN_SUFFIXES
    label_files = [
        path
        for path in ([source] if names_one_file else files)
        if path.suffix.lower() in suffixes and path not in not_labels
    ]
    splits = _declared_splits(locations or _list_locations(lists), index, findings)
    class_lists = ClassLists(root, yamls, names_yaml, findings)
    return Survey(folders, index, headers, label_files, class_files, class_lists, splits, findings)


def _headers(pictures: list[Path]) -> dict[Path, Header]:
    headers = {}
    for path in track(pictures, 'reading photo sizes'):
        with suppress(UserError):  # a fault only if the photo turns out to be used, when it is read again
            headers[path] = read_header(path)
    return headers


def _background_folders(root: Path, locations: list[Path]) -> list[Path]:
    """Those in the root or beside a split's folders, which a YAML file need not list."""
    parents = [root]
    for folder in locations:
        while folder.is_dir() and (split_word(folder.name) or ROLE_FOLDER.fullmatch(fold(folder.name))):
            parents.append(folder := folder.parent)
    children = (child for parent in dict.fromkeys(parents) for child in sorted(parent.glob('*')))
    return [child for child in children if fold(child.name) in BACKGROUND_FOLDERS and child.is_dir()]


def _with_outside_files(
    files: list[Path], walked: list[Path], locations: list[Path], findings: Findings
) -> tuple[list[Path], list[Path]]:
    """Adds what a split's entry leads to, and the ``labels`` folder that YOLO keeps beside ``images``."""
    files, walked = list(files), list(walked)

    def include(folder: Path | None) -> None:
        if folder and os.path.isdir(folder) and not any(folder.is_relative_to(done) for done in walked):  # noqa: PTH112
            files.extend(walk(folder, findings.skip_unreadable))
            walked.append(folder)

    folders = [path for path in locations if path.is_dir()]
    for listing in (path for path in locations if not path.is_dir()):
        include(listing.parent)
        with findings.catching(listing):
            folders += dict.fromkeys(photo.parent for photo in photos_listed_elsewhere(listing))
    for folder in folders:
        include(folder)
    for folder in (*walked[:1], *folders):
        if folder in folders or 'images' in map(fold, folder.parts[-LEVELS_UP:]):
            include(yolo_label_folder(folder))
    return list(dict.fromkeys(files)), walked


def _list_locations(lists: list[Path]) -> list[tuple[str, Path]]:
    lists = [path for path in lists if fold(path.parent.name) == 'main'] or lists  # VOC has lists for other tasks too
    named = [(split, path) for path in lists if (split := split_word(path.stem))]
    if all(split != 'train' for split, _ in named):
        named += [('train', path) for path in lists if not split_word(path.stem)]
    return named


def _declared_splits(locations: list[tuple[str, Path]], index: PhotoIndex, findings: Findings) -> dict[Path, str]:
    splits: dict[Path, str] = {}
    for split, location in sorted(locations, key=lambda pair: SPLITS.index(pair[0])):
        with findings.catching(location):
            for photo in photos_of(split, location, index, findings):
                first = splits.setdefault(photo, split)
                if first != split and fold(location.stem) != 'trainval':
                    findings.note(f'photos listed for both {first} and {split}, which count as {first} only', photo)
    return splits
