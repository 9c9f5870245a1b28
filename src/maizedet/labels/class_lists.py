"""The list that gives class indices their names: ``data.yaml``, ``classes.txt``, or another tool's equivalent."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from maizedet.core.errors import brief
from maizedet.core.parsing import LabelError, expecting, number, read_json, read_lines

from .findings import Findings
from .layout import ROLE_FOLDER, fold, posix, split_word
from .split_files import YAML_SUFFIXES, DataYaml, read_yamls

# In order of preference. Any other file with one of the suffixes, such as `maize.names`, comes last.
NAME_FILES = (
    'classes.txt',
    'obj.names',  # CVAT's YOLO
    'classes.names',
    '_darknet.labels',  # Roboflow's Darknet
    '_classes.txt',  # Roboflow's Keras and YOLOv4
    'labels.txt',
    'labelmap.txt',  # CVAT's Pascal VOC
    'notes.json',  # Label Studio's YOLO
    'obj.data',
    'predefined_classes.txt',  # LabelImg's suggestions
)
NAME_SUFFIXES = ('.names', '.labels')
MAX_CLASSES = 10_000
# How far above a folder its class list may lie, as for `DATASET/valid/images`.
LEVELS_UP = 2


class ClassList(NamedTuple):
    file: Path
    names: list[str]
    pose_values: int = 0


def class_name(field: str, classes: ClassList | None) -> str:
    """The name for an index as a label file spells it."""
    index = number(field, 'the class')
    if index < 0 or not index.is_integer():
        raise LabelError(f'class {field} is not a whole number from 0')
    if classes is None:
        if index >= MAX_CLASSES:
            raise LabelError(f'class {field} is past the limit of {MAX_CLASSES} classes')
        return f'class_{index:.0f}'
    if index >= len(classes.names) or not classes.names[int(index)]:
        names = [name for name in classes.names if name]
        raise LabelError(
            f'class {index:.0f} is not in {classes.file.name}, which names {len(names)} ({brief(names, 10)})'
        )
    return classes.names[int(index)]


def is_class_file(path: Path) -> bool:
    return fold(path.name) in NAME_FILES or path.suffix.lower() in NAME_SUFFIXES


def from_file(path: Path) -> ClassList | None:
    """None for a file that only has such a list's name."""
    if path.suffix.lower() == '.json':
        return _from_label_studio_notes(path)
    lines = read_lines(path)
    if path.suffix.lower() == '.data':
        return _from_darknet_settings(path, lines)
    if fold(path.name) == 'labelmap.txt' and any(line.count(':') == 3 for line in lines):  # name:colour:parts:actions
        names = [line.split(':')[0] for line in lines if line and not line.startswith('#')]
        return ClassList(path, [name for name in names if name != 'background'])
    return _from_lines(path, lines)


def _from_lines(path: Path, names: list[str]) -> ClassList:
    while names and not names[-1]:
        names.pop()
    if '' in names:
        raise LabelError(
            'a blank line would shift the classes after it; remove it or name that class', f'line {names.index("") + 1}'
        )
    return ClassList(path, names)


def _from_label_studio_notes(path: Path) -> ClassList | None:
    """A project may number its classes with gaps, which stay as empty names."""
    document = read_json(path)
    if not (isinstance(document, dict) and 'categories' in document):
        return None
    with expecting('list of categories'):
        names = {int(number(item['id'], 'a class id')): str(item['name']) for item in document['categories']}
    if len(names) < len(document['categories']) or not all(0 <= index < MAX_CLASSES for index in names):
        raise LabelError(f'the ids of its categories must be distinct, and from 0 to {MAX_CLASSES - 1}')
    return ClassList(path, [names.get(index, '') for index in range(max(names, default=-1) + 1)])


def _from_darknet_settings(path: Path, lines: list[str]) -> ClassList | None:
    """Its ``names = data/obj.names`` is a path on another computer, so the list is sought beside it."""
    for key, _, value in (line.partition('=') for line in lines):
        listed = path.parent / posix(value).name
        if key.strip() == 'names' and os.path.isfile(listed):  # noqa: PTH113  (never raises, whatever the text)
            return _from_lines(listed, read_lines(listed))
    return None


def from_yaml(path: Path, settings: dict[str, Any]) -> ClassList:
    names, count = settings.get('names'), int(number(settings['nc'], 'nc')) if settings.get('nc') else None
    if count and count > MAX_CLASSES:
        raise LabelError(f'nc is past the limit of {MAX_CLASSES} classes')
    if isinstance(names, dict):
        by_index = {number(key, 'a class index'): name for key, name in names.items()}
        if sorted(by_index) != list(range(len(names))):
            raise LabelError(f'the indices under names must be 0 to {len(names) - 1}, each once')
        names = [by_index[index] for index in range(len(names))]
    names = names or [f'class_{index}' for index in range(count or 0)]
    if not (isinstance(names, list) and all(isinstance(name, str) and name.strip() for name in names)):
        raise LabelError('names must be a list of class names, or a mapping from index to name')
    if count is not None and count != len(names):
        raise LabelError(f'nc is {count}, but there are {len(names)} names')
    with expecting('kpt_shape'):
        points, values = settings.get('kpt_shape') or (0, 0)
        return ClassList(path, names, int(points) * int(values))


class ClassLists:
    """Finds the list nearest to each folder of labels. ``yaml_named`` says that the user gave the YAML file itself."""

    def __init__(self, root: Path, yamls: dict[Path, DataYaml], yaml_named: bool, findings: Findings) -> None:
        self.root, self.yamls, self.yaml_named, self.findings = root, dict(yamls), yaml_named, findings
        self.files_read: set[Path] = set()
        self._nearest: dict[Path, ClassList | None] = {}
        self._label_maps: dict[Path, list[str]] = {}
        self._files: dict[Path, list[Path]] = {}

    def nearest(self, folder: Path) -> ClassList | None:
        if folder not in self._nearest:
            folders = [above for above in (folder, *folder.parents) if self._may_describe_dataset(above)]
            for above in set(self.root.parents).intersection(folders) if not self.yamls else ():
                paths = [path for path in self._files_in(above) if path.suffix.lower() in YAML_SUFFIXES]
                self.yamls.update(read_yamls(paths, self.findings))
            yaml = next((self.yamls[above] for above in (*folders, self.root) if above in self.yamls), None)
            self._nearest[folder] = self._choose(yaml, folders)
        return self._nearest[folder]

    @property
    def came_up_empty(self) -> bool:
        return None in self._nearest.values()

    def label_map(self, folder: Path) -> list[str]:
        """The classes that CVAT lists beside a VOC export's ``Annotations``, including those without objects."""
        if folder not in self._label_maps:
            paths = self._files_in(folder.parent) if self._may_describe_dataset(folder.parent) else []
            lists = self._read([path for path in paths if fold(path.name) == 'labelmap.txt'])
            self._label_maps[folder] = lists[0].names if lists else []
        return self._label_maps[folder]

    def _may_describe_dataset(self, folder: Path) -> bool:
        if folder not in self.root.parents:
            return True
        below = self.root.relative_to(folder).parts
        return len(below) <= LEVELS_UP and all(ROLE_FOLDER.fullmatch(fold(part)) or split_word(part) for part in below)

    def _files_in(self, folder: Path) -> list[Path]:
        """Those that may name classes, the preferred first."""
        if folder not in self._files:
            paths = [
                path
                for path in sorted(folder.glob('[!.]*'))
                if (is_class_file(path) or path.suffix.lower() in YAML_SUFFIXES) and not os.path.isdir(path)  # noqa: PTH112
            ]
            self._files[folder] = sorted(paths, key=lambda path: (*NAME_FILES, fold(path.name)).index(fold(path.name)))
        return self._files[folder]

    def _read(self, paths: list[Path]) -> list[ClassList]:
        lists = []
        for path in paths:
            with self.findings.catching(path):
                if found := from_file(path):
                    lists.append(found)
                    self.files_read |= {path, found.file}
        return lists

    def _choose(self, yaml: DataYaml | None, folders: list[Path]) -> ClassList | None:
        found, has_names = None, bool(yaml and yaml.settings.get('names'))
        if yaml:
            with self.findings.catching(yaml.path):
                found = from_yaml(yaml.path, yaml.settings)
        listed = None if has_names and self.yaml_named else next(filter(None, map(self._listed_in, folders)), None)
        if not (found and has_names):
            return listed or found
        if listed and any(a and a != b.strip() for a, b in zip(listed.names, found.names, strict=False)):
            self.findings.fault(
                listed.file,
                '',
                f'its classes differ from those in {found.file.name}; remove one, or give the YAML file as the dataset',
            )
        return found

    def _listed_in(self, folder: Path) -> ClassList | None:
        paths = list(filter(is_class_file, self._files_in(folder)))
        lists = self._read([path for path in paths if fold(path.name) != 'predefined_classes.txt'] or paths)
        if not lists:
            return None
        chosen = lists[0]
        for other in lists[1:]:
            indices = {name: index for index, name in enumerate(other.names)}
            if [name for name in other.names if name] == chosen.names:
                chosen = other  # the same names, perhaps with the gaps in their numbers that a plain list cannot show
            elif any(indices.get(name, index) != index for index, name in enumerate(chosen.names)):
                self.findings.fault(other.file, '', f'it numbers the classes unlike {chosen.file.name}; remove one')
            else:
                self.findings.skip(other.file, '', f'not read: the class names come from {chosen.file.name}')
        return chosen
