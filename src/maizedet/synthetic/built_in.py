"""The sample that a command uses when it is given no data."""

from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from .rows import write_sample

# Raise it when the generator changes, so that a model is never tested on a sample other than its own.
SAMPLE_VERSION = 1


def built_in_sample() -> Path:
    """The default sample, generated on first use in the user's cache folder."""
    cache = user_cache_path('maizedet', ensure_exists=True)
    folder = cache / f'synthetic-rows-{SAMPLE_VERSION}'
    with FileLock(cache / 'sample.lock'):
        if not folder.exists():
            write_sample(folder)
    return folder
