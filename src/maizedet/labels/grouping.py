"""Grouping and ordering photos by their paths."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from pathlib import PurePosixPath

from maizedet.core.errors import UserError

from .dataset import Photo
from .layout import split_word


def matched_names(paths: Iterable[str], pattern: str) -> list[str | None]:
    """The part of each path that the pattern matches or captures, if any."""
    try:
        matches = [re.search(pattern, path) for path in paths]
    except re.error as error:
        raise UserError(f'--group-by "{pattern}" is neither a known word nor a regular expression ({error})') from None
    return [(match and ' '.join(filter(None, match.groups() or [match[0]]))) or None for match in matches]


def own_folder(photo: Photo) -> str:
    """Without the folders of the layout, as ``train/images/north`` and ``val/images/north`` are one field."""
    parts = PurePosixPath(photo.name).parent.parts
    return '/'.join(part for part in parts if not split_word(part) and part.casefold() != 'images')


def natural_order(name: str) -> str:
    """A key that sorts plot 2 before plot 10."""
    return re.sub(r'\d+', lambda digits: digits[0].zfill(12), name)


def gathered[Key: Hashable, Item](keys: Iterable[Key], items: Iterable[Item]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for key, item in zip(keys, items, strict=True):
        groups[key].append(item)
    return dict(groups)
