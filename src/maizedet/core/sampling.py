"""A few of many."""

from collections.abc import Sequence
from typing import TypeVar

from .errors import UserError

Item = TypeVar('Item')


def evenly_spread(items: Sequence[Item], limit: int | None) -> list[Item]:
    """``limit`` of the items, or all where there are no more than that."""
    if limit is not None and limit < 1:
        raise UserError(f'the limit is {limit}; it must be at least 1')
    count = min(limit or len(items), len(items))
    return [items[position * len(items) // count] for position in range(count)]
