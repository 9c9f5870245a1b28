"""Progress bars, and the console that log lines share with them."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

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


def progress_bar(counted: bool = True) -> Progress:
    counters = (MofNCompleteColumn(), TimeRemainingColumn()) if counted else (TimeElapsedColumn(),)
    columns = TextColumn('{task.description}', markup=False), BarColumn(), *counters
    shown = console.is_terminal and log.isEnabledFor(logging.INFO)
    return Progress(
        *columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=2, disable=not shown
    )


def track[Item](items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    with progress_bar() as bar:
        yield from bar.track(items, total=total, description=description)


@contextmanager
def waiting(description: str) -> Iterator[None]:
    """A moving bar, for a step that cannot be counted."""
    with progress_bar(counted=False) as bar:
        bar.add_task(description, total=None)
        yield
