import errno
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

SHARE_READ, OPEN_EXISTING = 1, 3


@contextmanager
def held_by_windows(path, readable=True):
    import _winapi

    handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, SHARE_READ * readable, 0, OPEN_EXISTING, 0, 0)
    try:
        yield
    finally:
        _winapi.CloseHandle(handle)


@contextmanager
def held_by_mock(path, readable=True):
    held, replace, unlink, open_file = path.absolute(), Path.replace, Path.unlink, Path.open

    def refuse(*paths):
        if held in [Path(one).absolute() for one in paths]:
            raise PermissionError(errno.EACCES, 'Permission denied', os.fspath(path))

    def guarded_open(self, mode='r', *arguments, **options):
        if not (readable and mode in ('r', 'rb')):
            refuse(self)
        return open_file(self, mode, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, 'replace', lambda self, target: refuse(self, target) or replace(self, target))
        patch.setattr(Path, 'unlink', lambda self, missing_ok=False: refuse(self) or unlink(self, missing_ok))
        patch.setattr(Path, 'open', guarded_open)
        yield


@pytest.fixture
def held():
    """Holds a file open as Excel does: others may read it at most. Only Windows has such locks."""
    return held_by_windows if sys.platform == 'win32' else held_by_mock
