"""Which files make up a dataset, given a folder, a ``data.yaml`` or an annotation file."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from maizedet.core.errors import UserError, brief
from maizedet.core.scanning import is_photo, walk

from .dataset import SPLITS
from .findings import Findings
from .formats import yolo_names
from .formats.yolo_names import NAME_FILES, ClassList
from .layout import ROLE_FOLDER, PhotoIndex, fold, split_word, yolo_label_folder
from .parsing import LabelError, read_yaml
from .split_files import DataYaml, is_split_list, photos_listed_elsewhere, photos_of

YAML_SUFFIXES, LABEL_SUFFIXES = ('.yaml', '.yml'), ('.json', '.xml', '.txt')
# How far above a folder its class list may lie, as for `DATASET/valid/images`.
LEVELS_UP = 2


@dataclass
class Survey:
    """``declared_splits`` has the photos that a YAML or list file puts in a split."""

    index: PhotoIndex
    label_files: list[Path]
    yamls: dict[Path, DataYaml]
    declared_splits: dict[Path, str]
    findings: Findings

    def __post_init__(self) -> None:
        self.declared = set(self.declared_splits.values())
        self._class_lists: dict[Path, ClassList | None] = {}

    def class_list(self, folder: Path) -> ClassList | None:
        """The names for the YOLO labels in a folder: those of the nearest YAML file, or else of the nearest text list."""
        if folder not in self._class_lists:
            self._class_lists[folder] = None
            root = self.index.root
            folders = [above for above in (folder, *folder.parents) if above not in root.parents[LEVELS_UP:]]
            for above in folders:
                if (
                    above not in self.yamls
                    and above in root.parents
                    and _is_part_of_dataset(root.relative_to(above).parts)
                ):
                    self.yamls.update(_read_yamls(_files_in(above), self.findings))
            yaml = next((self.yamls[above] for above in folders if above in self.yamls), None) or self.yamls.get(root)
            near = [
                above
                for above in folders
                if above not in root.parents or _is_part_of_dataset(root.relative_to(above).parts)
            ]
            text = next((path for above in near for name in NAME_FILES for path in above.glob(_any_case(name))), None)
            self._class_lists[folder] = self._read_names(yaml, text)
        return self._class_lists[folder]

    def _read_names(self, yaml: DataYaml | None, text: Path | None) -> ClassList | None:
        lists = []
        if yaml:
            with self.findings.catching(yaml.path):
                lists.append(yolo_names.from_yaml(yaml.path, yaml.settings))
        if text and not (yaml and yaml.settings.get('names')):
            with self.findings.catching(text):
                lists.append(yolo_names.from_text(text))
        return lists[-1] if lists else None


def _is_part_of_dataset(parts: tuple[str, ...]) -> bool:
    return all(ROLE_FOLDER.fullmatch(fold(part)) or split_word(part) for part in parts)


def _any_case(name: str) -> str:
    return ''.join(f'[{letter.lower()}{letter.upper()}]' for letter in name)


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob('[!.]*') if path.suffix.lower() in YAML_SUFFIXES)


def survey(source: Path) -> Survey:
    if not source.exists():
        raise UserError(f'{source}: no such folder or file')
    suffix = '' if source.is_dir() else source.suffix.lower()
    if source.is_file() and suffix not in YAML_SUFFIXES + LABEL_SUFFIXES:
        raise UserError(f'{source}: a dataset is a folder, a data.yaml, or a JSON or XML annotation file')
    root = source if source.is_dir() else source.parent
    names_one_file = suffix in LABEL_SUFFIXES and not is_split_list(source)
    if names_one_file and ROLE_FOLDER.fullmatch(fold(root.name)) and not any(map(is_photo, walk(root))):
        root = root.parent
    findings = Findings(root)

    if suffix in YAML_SUFFIXES:
        yamls = _read_yamls([source], findings)
        if not yamls and not findings.faults:
            raise UserError(f'{source}: a dataset\'s YAML file needs "names" or "nc"')
        files = []
    else:
        files = list(walk(root))
        yamls = (
            {}
            if names_one_file
            else _read_yamls([path for path in files if path.suffix.lower() in YAML_SUFFIXES], findings)
        )
    locations = [location for yaml in yamls.values() for location in yaml.locations(findings)]
    if suffix in YAML_SUFFIXES and not locations and not findings.faults:
        files = list(walk(root))
    files = _with_outside_files(files, [root] if files else [], [path for _, path in locations], findings)
    index = PhotoIndex(root, [path for path in files if is_photo(path)])

    lists = [path for path in files if is_split_list(path) and not index.has_stem(path.stem)]
    not_labels = {*lists, *(path for _, path in locations)}
    label_files = [
        path
        for path in ([source] if names_one_file else files)
        if path.suffix.lower() in LABEL_SUFFIXES
        and path not in not_labels
        and (fold(path.name) not in NAME_FILES or index.has_stem(path.stem))
    ]
    return Survey(
        index, label_files, yamls, _declared_splits(locations or _list_locations(lists), index, findings), findings
    )


def _read_yamls(paths: list[Path], findings: Findings) -> dict[Path, DataYaml]:
    """The dataset description of each folder that has one."""
    by_folder = defaultdict(list)
    for path in paths:
        try:
            settings = read_yaml(path)
        except LabelError as error:
            findings.fault(path, error.place, str(error))
            continue
        if isinstance(settings, dict):
            settings = {key.strip().lower(): value for key, value in settings.items()}
            if ('names' in settings or 'nc' in settings) and 'backbone' not in settings:  # a model's file has nc too
                by_folder[path.parent].append(DataYaml(path, settings))
    chosen = {}
    for folder, found in by_folder.items():
        chosen[folder] = next((yaml for yaml in found if fold(yaml.path.stem) == 'data'), found[0])
        if fold(chosen[folder].path.stem) != 'data' and any(yaml.settings != found[0].settings for yaml in found):
            findings.fault(
                found[0].path,
                '',
                f'{brief([yaml.path.name for yaml in found])} differ; give the one you mean as the dataset',
            )
    return chosen


def _with_outside_files(files: list[Path], walked: list[Path], locations: list[Path], findings: Findings) -> list[Path]:
    """Adds what a split's entry leads to, and the ``labels`` folder that YOLO keeps beside ``images``."""
    files, walked = list(files), list(walked)

    def include(folder: Path | None) -> None:
        if folder and folder.is_dir() and not any(folder.is_relative_to(done) for done in walked):
            files.extend(walk(folder))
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
    return list(dict.fromkeys(files))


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
