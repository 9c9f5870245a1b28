"""Which file holds each photo's labels."""

from pathlib import Path

from maizedet.core.files import PathLike, absolute

from .collecting import collect
from .reading import ReadOptions
from .survey import survey


def label_files(source: PathLike, options: ReadOptions | None = None) -> dict[Path, Path]:
    """By ``Photo.path``. A background photo may have none."""
    sheets = collect(survey(absolute(source)), (options or ReadOptions()).label_format)
    return {sheet.photo or sheet.file: sheet.file for sheet in sheets}
