"""Everything that reading a dataset has to tell the user, gathered so that one pass lists it all."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from maizedet.core.errors import UserError
from maizedet.core.parsing import LabelError


def path_from(folder: Path, path: Path) -> str:
    """Relative, unless the two lie on different Windows drives."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return path.as_posix()


class Findings:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.faults: list[str] = []
        self.skipped: list[str] = []
        self.orphans: list[str] = []
        self.unreadable: set[Path] = set()
        self._notes: dict[str, list[Path]] = defaultdict(list)

    def where(self, path: Path, place: str = '') -> str:
        name = path_from(self.root, path)
        return f'{name}, {place}' if place else name

    def fault(self, path: Path, place: str, cause: str) -> None:
        """Something that stops the dataset from being used."""
        self.faults.append(f'{self.where(path, place)}: {cause}')

    def skip(self, path: Path, place: str, reason: str) -> None:
        self.skipped.append(f'{self.where(path, place)}: {reason}')

    def skip_unreadable(self, path: Path, cause: str) -> None:
        """A link or folder that cannot be opened, however many walks come across it."""
        if path not in self.unreadable:
            self.unreadable.add(path)
            self.skip(path, '', cause)

    def note(self, text: str, path: Path) -> None:
        """One more case of something assumed or converted. Equal texts are counted together."""
        self._notes[text].append(path)

    @property
    def notes(self) -> list[str]:
        lines = []
        for text, paths in self._notes.items():
            files = list(dict.fromkeys(paths))
            examples = ', '.join([*map(self.where, files[:3]), *['...'] * (len(files) > 3)])
            lines.append(f'{text}: {len(paths)} ({examples})')
        return lines

    @contextmanager
    def catching(self, path: Path, place: str = '') -> Iterator[None]:
        """Record an error as a fault, and carry on with the next object or file."""
        try:
            yield
        except LabelError as error:
            self.fault(path, error.place or place, str(error))
        except UserError as error:
            self.faults.append(str(error))
