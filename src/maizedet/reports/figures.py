"""Matplotlib figures that need no screen, and in which users' names stay text."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from noto_cjk_sans_jp_regular import FONT_PATH

from maizedet.core.files import atomic_write, check_replaceable
from maizedet.core.images import DRAWING_SIGNATURE, is_drawing


@cache
def _font_family() -> str:
    from matplotlib import font_manager

    font_manager.fontManager.addfont(str(FONT_PATH))
    return font_manager.FontProperties(fname=str(FONT_PATH)).get_name()


@contextmanager
def figure(path: Path, rows: int, columns: int, size: tuple[float, float]) -> Iterator[list[Any]]:
    """Gives the axes, and saves them as PNG afterwards."""
    import matplotlib  # slow to import, and most commands draw nothing
    from matplotlib.figure import Figure

    check_replaceable(path, is_drawing)
    with matplotlib.rc_context({'font.family': ['DejaVu Sans', _font_family()], 'text.parse_math': False}):
        page = Figure(figsize=size, layout='constrained')
        yield list(page.subplots(rows, columns, squeeze=False).flat)
        with atomic_write(path) as file:
            page.savefig(file, format='png', dpi=110, metadata={'Software': DRAWING_SIGNATURE})
