"""The error for mistakes that a user can mend."""

from typing import Any


class UserError(Exception):
    """Bad input. The command line prints the message without a traceback."""


class Interrupted(KeyboardInterrupt):
    """The user stopped a command. The message says how to go on."""


class UnreadablePhotos(UserError):
    """Raised once all other photos are done. A detector leaves what it found in ``results``."""

    results: list[Any]


def check_all_read(faults: list[str], photos: int) -> None:
    if faults:
        raise UnreadablePhotos(f'{len(faults)} of {photos} photos could not be read:\n{listing(faults, 100)}')


def counted(number: int, noun: str) -> str:
    return f'{number} {noun}' + 's' * (number != 1)


def brief(items: list[str], limit: int = 5) -> str:
    """The first few items and a count of the rest, for a message."""
    rest = f' and {len(items) - limit} more' if len(items) > limit else ''
    return ', '.join(items[:limit]) + rest


def listing(lines: list[str], limit: int, hint: str = '') -> str:
    """The first lines, indented, and a count of the rest."""
    rest = [f'and {len(lines) - limit} more{hint}'] if len(lines) > limit else []
    return '\n'.join(f'  {line}' for line in [*lines[:limit], *rest])
