"""Keeping MMEngine's listings out of a run's log."""

from collections.abc import Iterator
from contextlib import contextmanager

from mmengine.logging import MMLogger


@contextmanager
def mmengine_silenced() -> Iterator[None]:
    """Raising the level is not enough: initialisation writes each weight's name straight to the log file."""
    logger = MMLogger.get_current_instance()
    handlers, logger.handlers = logger.handlers, []
    try:
        yield
    finally:
        logger.handlers = handlers
