"""The list that gives YOLO's class indices their names: ``data.yaml`` or ``classes.txt``."""

from pathlib import Path
from typing import Any, NamedTuple

from maizedet.core.parsing import LabelError, expecting, number, read_lines

from .findings import Findings
from .layout import ROLE_FOLDER, fold, split_word
from .split_files import YAML_SUFFIXES, DataYaml, read_yamls

NAME_FILES = ('classes.txt', 'obj.names', 'classes.names', 'labels.txt', 'predefined_classes.txt')
MAX_CLASSES = 10_000
# How far above a folder its class list may lie, as for `DATASET/valid/images`.
LEVELS_UP = 2


class ClassList(NamedTuple):
    file: Path
    names: list[str]
    pose_values: int = 0


def from_text(path: Path) -> ClassList:
    names = read_lines(path)
    while names and not names[-1]:
        names.pop()
    if '' in names:
        raise LabelError(
            'a blank line would shift the classes after it; remove it or name that class', f'line {names.index("") + 1}'
        )
    return ClassList(path, names)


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
        self._found: dict[Path, ClassList | None] = {}

    def nearest(self, folder: Path) -> ClassList | None:
        if folder not in self._found:
            folders = [above for above in (folder, *folder.parents) if self._may_describe_dataset(above)]
            files = {above: sorted(path for path in above.glob('[!.]*') if path.is_file()) for above in folders}
            for above in set(self.root.parents).intersection(folders) if not self.yamls else ():
                self.yamls.update(
                    read_yamls([path for path in files[above] if path.suffix.lower() in YAML_SUFFIXES], self.findings)
                )
            yaml = next((self.yamls[above] for above in (*folders, self.root) if above in self.yamls), None)
            texts = (
                path for above in folders for name in NAME_FILES for path in files[above] if fold(path.name) == name
            )
            self._found[folder] = self._read(yaml, next(texts, None))
        return self._found[folder]

    def _may_describe_dataset(self, folder: Path) -> bool:
        if folder not in self.root.parents:
            return True
        below = self.root.relative_to(folder).parts
        return len(below) <= LEVELS_UP and all(ROLE_FOLDER.fullmatch(fold(part)) or split_word(part) for part in below)

    def _read(self, yaml: DataYaml | None, text: Path | None) -> ClassList | None:
        found, has_names = None, bool(yaml and yaml.settings.get('names'))
        if yaml:
            with self.findings.catching(yaml.path):
                found = from_yaml(yaml.path, yaml.settings)
        if text and not (has_names and self.yaml_named):
            with self.findings.catching(text):
                listed = from_text(text)
                if not (found and has_names):
                    return listed
                if any(a != b.strip() for a, b in zip(listed.names, found.names, strict=False)):
                    raise LabelError(
                        f'its classes differ from those in {found.file.name}; '
                        'remove one, or give the YAML file as the dataset'
                    )
        return found
