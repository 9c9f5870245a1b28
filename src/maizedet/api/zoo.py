"""``maizedet zoo``."""

from pathlib import Path

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike, atomic_write
from maizedet.zoo import Entry, entries


def zoo_list(*, index: PathLike | None = None) -> list[Entry]:
    """The shipped models, and those of a lab's own index.

    Args:
        index: A file, an HTTP address or an ``hf://`` one. By default, the one that ``MAIZEDET_ZOO`` names.
    """
    return list(entries(index).values())


def zoo_get(name: str, *, out: PathLike | None = None, index: PathLike | None = None) -> Path:
    """The path of a model's weights, downloaded if need be.

    Args:
        name: The model's name in the zoo.
        out: A folder to copy the weights into.
        index: A lab's own index, as for ``zoo_list``.
    """
    known = entries(index)
    if name not in known:
        raise UserError(f'the zoo has no model called {name}; it has {", ".join(known)}')
    path = known[name].fetch()
    if out is None:
        return path
    copy, content = Path(out, known[name].file_name), path.read_bytes()
    if copy.exists() and copy.read_bytes() != content:
        raise UserError(f'{copy} exists and is another file; choose another folder')
    with atomic_write(copy) as file:
        file.write(content)
    return copy
