"""Progress bars, and the console that log lines share with them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from .errors import UserError

Item = TypeVar('Item')
Output = TypeVar('Output')

log = logging.getLogger('maizedet')
# Users' names stay text: no markup, emoji codes or highlighting.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class ConsoleHandler(logging.Handler):
    """Prints through the console of the progress bars, so that a line never cuts through one."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(('warning: ' if record.levelno >= logging.WARNING else '') + record.getMessage())


# What was read, assumed or skipped reaches Python users too. They can quiet it by raising the logger's level.
log.addHandler(ConsoleHandler())
log.setLevel(log.level or logging.INFO)
log.propagate = False


def progress_bar() -> Progress:
    columns = TextColumn('{task.description}', markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    shown = console.is_terminal and log.isEnabledFor(logging.INFO)
    return Progress(
        *columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=2, disable=not shown
    )


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    with progress_bar() as bar:
        yield from bar.track(items, total=total, description=description)


def map_in_threads(function: Callable[[Item], Output], items: Sequence[Item], description: str) -> list[Output]:
    """For work that decodes or hashes photos, which releases the interpreter's lock."""
    pool = ThreadPoolExecutor(max_workers=4)
    try:
        return list(track(pool.map(function, items), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


def faults_in_threads(function: Callable[[Item], object], items: Sequence[Item], description: str) -> list[str]:
    """Runs the function on every item, whichever of them fail, and gives the message of each user error."""

    def attempt(item: Item) -> str | None:
        try:
            function(item)
        except UserError as error:
            return str(error)
        return None

    return [fault for fault in map_in_threads(attempt, items, description) if fault]
