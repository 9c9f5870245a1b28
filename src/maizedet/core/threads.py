"""Threads for work that decodes, encodes or hashes photos, all of which release the interpreter's lock."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from .errors import UserError
from .progress import track

WORKERS = 4


def prefetched[Item, Output](
    function: Callable[[Item], Output], items: Sequence[Item], ahead: int = 1
) -> Iterator[Output]:
    """Each item's output in turn. The next few are made while the caller uses this one, and no more are held."""
    if len(items) < 2:
        yield from map(function, items)
        return
    pending: deque[Future[Output]] = deque()
    with ThreadPoolExecutor(ahead) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def in_background() -> Iterator[Callable[[Callable[[], object]], None]]:
    """Runs each job while the caller goes on to make the next. A job's error is raised at the next call, or the end."""
    pending: list[Future[object]] = []

    def finish() -> None:
        if pending:
            pending.pop().result()

    def start(job: Callable[[], object]) -> None:
        finish()
        pending.append(pool.submit(job))

    with ThreadPoolExecutor(1) as pool:
        yield start
        finish()


def map_in_threads[Item, Output](
    function: Callable[[Item], Output], items: Sequence[Item], description: str
) -> list[Output]:
    return list(track(prefetched(function, items, WORKERS), description, len(items)))


def faults_in_threads[Item](function: Callable[[Item], object], items: Sequence[Item], description: str) -> list[str]:
    """Runs the function on every item, whichever of them fail, and gives the message of each user error."""

    def attempt(item: Item) -> str | None:
        try:
            function(item)
        except UserError as error:
            return str(error)
        return None

    return [fault for fault in map_in_threads(attempt, items, description) if fault]
