"""What a user can ask for predictions on."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from maizedet.core.errors import UserError, brief
from maizedet.core.files import PathLike, absolute
from maizedet.core.images import SUFFIXES, from_array, from_pillow, read_header, read_image
from maizedet.core.progress import log
from maizedet.core.rasters import Decoded, Raster, open_raster
from maizedet.core.scanning import is_photo, walk
from maizedet.zoo import SUFFIXES as MODEL_SUFFIXES

from . import cameras, video

One = PathLike | np.ndarray | Image.Image
Source = int | One | Iterable[One]


@dataclass(frozen=True)
class Frame:
    """A named photo: a file that has not been read yet, or else RGB pixels. A video's frame has a ``time``."""

    name: str
    path: Path = Path()
    pixels: np.ndarray | None = None
    time: float | None = None

    def load(self, long_side: int | None = None) -> tuple[np.ndarray, tuple[int, int]]:
        """Pixels, perhaps reduced towards ``long_side``, and the photo's full width and height."""
        if self.pixels is not None:
            return self.pixels, (self.pixels.shape[1], self.pixels.shape[0])
        pixels, header = read_image(self.path, long_side)
        return pixels, header.size

    @cached_property
    def size(self) -> tuple[int, int]:
        return read_header(self.path).size if self.pixels is None else (self.pixels.shape[1], self.pixels.shape[0])

    def raster(self, scale: float) -> AbstractContextManager[Raster]:
        """For reading windows at up to this scale."""
        if self.pixels is None:
            return open_raster(self.path, self.size, scale)
        return nullcontext(Decoded(self.pixels, self.size))

    def is_readable(self) -> bool:
        try:
            self.load(long_side=1)
        except UserError:
            return False
        return True

    @property
    def identity(self) -> str:
        """Changes when the photo's file does. A video's frame has only its name."""
        return file_identity(self.name, self.path) if self.path.is_file() else self.name


Series = list[Frame] | Iterator[Frame]


def file_identity(name: str, path: Path) -> str:
    status = path.stat()
    return f'{name} {status.st_size} {status.st_mtime_ns}'


def frames(source: Source, fps: float | None = None) -> Series:
    """A photo, every photo below a folder, a video, a camera, a BGR array, a Pillow image, or a series of images.

    ``fps`` takes the place of a video file's own timestamps.
    """
    if fps is not None and not video.is_video(source):
        raise UserError('--fps gives the frame rate of a video file, and the source is none')
    video.check_fps(fps)
    if isinstance(source, int | str | os.PathLike):
        if cameras.is_camera(source):
            return _moving('camera', cameras.read_camera(source))
        path = Path(str(source))
        return _moving(path.name, video.read_video(path, fps)) if video.is_video(path) else files(path)
    several = (
        [source] if isinstance(source, Image.Image) or (isinstance(source, np.ndarray) and source.ndim != 4) else source
    )
    series = (frame for position, one in enumerate(several) for frame in _frames_in_series(one, position))
    are_paths = isinstance(source, list | tuple) and all(isinstance(one, str | os.PathLike) for one in source)
    return list(series) if are_paths else series  # a list is worked on ahead, and holds no pixels


def _moving(name: str, shots: Iterator[video.Shot]) -> Iterator[Frame]:
    for number, seconds, pixels in shots:
        yield Frame(f'{name}/{number:06}', pixels=pixels, time=seconds)


def files(source: Path) -> list[Frame]:
    """Named relative to the folder. Pictures that maizedet drew are left out of it."""
    if source.is_file():
        if source.suffix.lower() in MODEL_SUFFIXES:
            raise UserError(f'{source} is a model; it comes first, and the photos after it')
        if not is_photo(source):
            raise UserError(
                f'{source} is not a photo or video; the kinds read are {", ".join(SUFFIXES + video.SUFFIXES)}'
            )
        return [Frame(source.name, absolute(source))]
    if not source.is_dir():
        raise UserError(f'{source}: no such photo or folder')
    root = absolute(source)
    found = list(walk(root))
    if videos := [path.name for path in found if path.suffix.lower() in video.SUFFIXES]:
        log.warning(f'videos in a folder are not read, so name each on its own: {brief(videos, 3)}')
    paths = list(filter(is_photo, found))
    if drawings := set(filter(_is_drawing, paths)):
        names = sorted(path.relative_to(root).as_posix() for path in drawings)
        log.info(f'pictures drawn by maizedet, left out: {len(names)} ({brief(names, 3)})')
        paths = [path for path in paths if path not in drawings]
    if not paths:
        raise UserError(f'{source} has no photos; the kinds read are {", ".join(SUFFIXES)}')
    return [Frame(path.relative_to(root).as_posix(), path) for path in paths]


def _is_drawing(path: Path) -> bool:
    try:
        return path.suffix.lower() in ('.jpg', '.jpeg', '.png') and read_header(path).is_drawing
    except UserError:  # it is reported when its turn comes
        return False


def _frames_in_series(one: One, position: int) -> list[Frame]:
    if isinstance(one, str | os.PathLike):
        folder = Path(one) if Path(one).is_dir() else Path(one).parent  # in a series, bare names could collide
        return [Frame((folder / frame.name).as_posix(), frame.path) for frame in files(Path(one))]
    if not isinstance(one, Image.Image | np.ndarray):
        raise UserError(f'an image is a path, an array or a Pillow image; got {type(one).__name__}')
    return [Frame(f'image_{position}', pixels=from_pillow(one) if isinstance(one, Image.Image) else from_array(one))]
