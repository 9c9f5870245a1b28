"""What a user can ask for predictions on."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from maizedet.core.errors import UserError, brief
from maizedet.core.files import PathLike, absolute
from maizedet.core.images import SUFFIXES, read_image
from maizedet.core.progress import log
from maizedet.core.scanning import is_photo, walk
from maizedet.zoo import SUFFIXES as MODEL_SUFFIXES

from . import video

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


def frames(source: Source, leave_out: Path | None = None) -> list[Frame] | Iterator[Frame]:
    """A photo, every photo below a folder, a video, a camera, a BGR array, a Pillow image, or a series of images."""
    if isinstance(source, int | str | os.PathLike):
        if video.is_camera(source):
            return _moving('camera', video.read_camera(source))
        path = Path(str(source))
        return _moving(path.name, video.read_video(path)) if video.is_video(path) else files(path, leave_out)
    several = (
        [source] if isinstance(source, Image.Image) or (isinstance(source, np.ndarray) and source.ndim != 4) else source
    )
    return (frame for position, one in enumerate(several) for frame in _frames_in_series(one, position))


def _moving(name: str, shots: Iterator[video.Shot]) -> Iterator[Frame]:
    for number, seconds, pixels in shots:
        yield Frame(f'{name}/{number:06}', pixels=cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), time=seconds)


def files(source: Path, leave_out: Path | None = None) -> list[Frame]:
    """Named relative to the folder. ``leave_out`` is a folder of outputs that may lie inside it."""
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
    if leave_out and root in absolute(leave_out).parents:
        paths = [path for path in paths if not path.is_relative_to(absolute(leave_out))]
    if not paths:
        raise UserError(f'{source} has no photos; the kinds read are {", ".join(SUFFIXES)}')
    return [Frame(path.relative_to(root).as_posix(), path) for path in paths]


def _frames_in_series(one: One, position: int) -> list[Frame]:
    if isinstance(one, str | os.PathLike):
        folder = Path(one) if Path(one).is_dir() else Path(one).parent  # in a series, bare names could collide
        return [Frame((folder / frame.name).as_posix(), frame.path) for frame in files(Path(one))]
    if isinstance(one, Image.Image):
        return [Frame(f'image_{position}', pixels=np.asarray(ImageOps.exif_transpose(one).convert('RGB')))]
    conversions = {(): cv2.COLOR_GRAY2RGB, (1,): cv2.COLOR_GRAY2RGB, (3,): cv2.COLOR_BGR2RGB, (4,): cv2.COLOR_BGRA2RGB}
    if not (
        isinstance(one, np.ndarray)
        and one.dtype == np.uint8
        and one.ndim > 1
        and one.size
        and one.shape[2:] in conversions
    ):
        found = f'{one.dtype} of shape {one.shape}' if isinstance(one, np.ndarray) else type(one).__name__
        raise UserError(f'an image array must be uint8 of shape (height, width, 3), in BGR order; got {found}')
    return [Frame(f'image_{position}', pixels=cv2.cvtColor(one, conversions[one.shape[2:]]))]
