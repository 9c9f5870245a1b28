"""The list that gives YOLO's class indices their names: ``data.yaml`` or ``classes.txt``."""

from pathlib import Path
from typing import Any, NamedTuple

from ..parsing import LabelError, expecting, number, read_lines

NAME_FILES = ('classes.txt', 'obj.names', 'classes.names', 'labels.txt', 'predefined_classes.txt')
MAX_CLASSES = 10_000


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
