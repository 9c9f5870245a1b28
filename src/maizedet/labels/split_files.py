"""Splits that files declare: the entries of ``data.yaml``, and lists of photos."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from maizedet.core.errors import brief
from maizedet.core.files import absolute
from maizedet.core.parsing import LabelError, read_lines, read_yaml
from maizedet.core.scanning import is_photo, walk

from .findings import Findings
from .layout import PhotoIndex, fold, posix, split_word

YAML_SUFFIXES = ('.yaml', '.yml')
NOTHING = ('', 'null', '~', 'none')


@dataclass
class DataYaml:
    path: Path
    settings: dict[str, Any]

    def locations(self, root: Path, findings: Findings) -> list[tuple[str, Path]]:
        """Each split's folders and list files. Its ``download`` key is never looked at.

        A file whose training and validation entries all lead nowhere is stale. If ``root`` has photos anyway, only
        its names count. One entry that is gone beside one that is not is more likely a typo, and is a fault.
        """
        found, missing = [], []
        for key, value in self.settings.items():
            if not (split := split_word(key)):
                continue
            for entry in value if isinstance(value, list) else [value]:
                with findings.catching(self.path, key):
                    if not isinstance(entry, str):
                        raise LabelError('must be a folder, a list file, or a list of those')
                    if entry.strip().lower() in NOTHING:
                        continue
                    tried = self._places(entry)
                    if location := next(filter(os.path.exists, tried), None):
                        found.append((split, entry, location))
                    elif split == 'test':  # exports name a test split whether or not there is one
                        findings.note(f'the test split {entry} does not exist', self.path)
                    else:
                        missing.append((key, entry, tried))
        essential = [(entry, location) for split, entry, location in found if split != 'test']
        gone = [entry for _, entry, _ in missing] + [entry for entry, _ in essential]
        if gone and not any(path.is_file() or has_photos(path) for _, path in essential) and has_photos(root):
            findings.note(
                f'stale YAML files, with no photos at {brief(gone)}, so their class names were used with the photos '
                'found around them',
                self.path,
            )
            return [(split, location) for split, _, location in found if split == 'test']
        for key, entry, tried in missing:
            findings.fault(self.path, key, f'{entry} was not found; tried {", ".join(map(str, tried))}')
        return [(split, location) for split, _, location in found]

    def _places(self, entry: str) -> list[Path]:
        """Where to look: beside the YAML file first, dropping leading folders such as ``../`` or another computer's."""
        if any(character < ' ' for character in entry):
            raise LabelError(
                f'{entry!r} had its backslashes read as escapes; write Windows paths with / or in single quotes'
            )
        folder, written, base = self.path.parent, posix(entry), self.settings.get('path')
        based = posix(base) / written if isinstance(base, str) else written
        parts = [part for part in written.parts if part not in ('..', '/')]
        literal = [folder / path for path in (based, written)]
        inside = [path for path in literal if absolute(path).is_relative_to(folder)]
        tails = [folder.joinpath(*parts[start:]) for start in range(len(parts))]
        if len(tails) > 1 and not split_word(tails[-1].stem):
            tails.pop()  # a lone last folder, such as `images`, would match every split
        return list(dict.fromkeys(map(absolute, [*inside, *tails[:1], *literal, *tails[1:]])))


def has_photos(folder: Path) -> bool:
    return any(map(is_photo, walk(folder, lambda path, cause: None)))


def read_yamls(paths: list[Path], findings: Findings) -> dict[Path, DataYaml]:
    """The dataset description of each folder that has one."""
    by_folder = defaultdict(list)
    for path in paths:
        try:
            settings = read_yaml(path)
        except LabelError as error:
            findings.fault(path, error.place, str(error))
            continue
        if not settings and fold(path.stem) == 'data':
            findings.fault(path, '', 'the file is empty')
        elif isinstance(settings, dict):
            settings = {key.strip().lower(): value for key, value in settings.items()}
            if ('names' in settings or 'nc' in settings) and 'backbone' not in settings:  # a model's file has nc too
                by_folder[path.parent].append(DataYaml(path, settings))
    chosen = {}
    for folder, found in by_folder.items():
        chosen[folder] = next((yaml for yaml in found if fold(yaml.path.stem) == 'data'), found[0])
        if fold(chosen[folder].path.stem) != 'data' and len({yaml.path.read_bytes() for yaml in found}) > 1:
            findings.fault(
                found[0].path,
                '',
                f'{brief([yaml.path.name for yaml in found])} differ; give the one you mean as the dataset',
            )
    return chosen


def is_split_list(path: Path) -> bool:
    return path.suffix.lower() == '.txt' and bool(split_word(path.stem) or fold(path.stem) == 'trainval')


def photos_listed_elsewhere(listing: Path) -> list[Path]:
    """The lines of a list file that lead to a photo as they stand."""
    paths = (absolute(listing.parent / posix(line)) for line in read_lines(listing) if line)
    return [path for path in paths if is_photo(path) and os.path.isfile(path)]  # noqa: PTH113


def photos_of(split: str, location: Path, index: PhotoIndex, findings: Findings) -> list[Path]:
    """The photos in a split's folder or list file."""
    if location.is_dir():
        return [path for path in walk(location, findings.skip_unreadable) if is_photo(path)]
    photos = []
    for position, line in enumerate(read_lines(location), start=1):
        if line and not line.startswith('#'):
            with findings.catching(location, f'line {position}'):
                if photo := index.named(location, line, split):
                    photos.append(photo)
                else:
                    findings.orphans.append(
                        f'{findings.where(location, f"line {position}")}: the photo {line} was not found'
                    )
    return photos
