"""A few of many."""

from collections.abc import Sequence

from .errors import UserError


def evenly_spread[Item](items: Sequence[Item], limit: int | None) -> list[Item]:
    """``limit`` of the items, or all where there are no more than that."""
    if limit is not None and limit < 1:
        raise UserError(f'the limit is {limit}; it must be at least 1')
    count = min(limit or len(items), len(items))
    return [items[position * len(items) // count] for position in range(count)]
