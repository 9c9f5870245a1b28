"""Boxes drawn on photos."""

import colorsys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from math import ceil, sqrt
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
from noto_cjk_sans_jp_regular import FONT_PATH
from PIL import Image, ImageDraw, ImageFont

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike, atomic_write, check_replaceable, naming_failed_write
from maizedet.core.held_files import despite_held_files, discard_pending
from maizedet.core.images import DRAWING_SIGNATURE, encode_jpeg, is_drawing
from maizedet.core.letterbox import Letterbox
from maizedet.core.progress import log
from maizedet.core.results import Result
from maizedet.core.threads import in_background

LONG_SIDE = 1920
# Past this many boxes, a caption on each would hide the photo, so a key names the colours instead.
MOST_CAPTIONS = 12
GROUND_POINT = (255, 255, 255)

# Gives a photo's pixels, with a long side of at least this length where it has that.
Decoder = Callable[[int], np.ndarray]
# Gives a scaled copy of a photo with its result drawn on it.
Drawer = Callable[[np.ndarray, Result], np.ndarray]
Colour = tuple[int, ...]


class Painter(Protocol):
    def __call__(self, result: Result, decode: Decoder, draw: Drawer | None = None) -> None:
        """Without ``draw``, each box is in its class's colour."""


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(FONT_PATH), size)


def class_colour(position: int) -> Colour:
    """Bright, and far apart for the first classes, starting with one that neither leaves nor soil have."""
    return tuple(round(255 * value) for value in colorsys.hsv_to_rgb((0.52 + position * 0.382) % 1, 0.75, 1))


@lru_cache(maxsize=1024)
def _caption(text: str, colour: Colour, size: int) -> Image.Image:
    tag = Image.new('RGB', (ceil(_font(size).getlength(text)) + 4, size + 4), colour)
    ImageDraw.Draw(tag).text((2, tag.height / 2), text, fill='black', font=_font(size), anchor='lm')
    return tag


def outline(canvas: np.ndarray, ring: np.ndarray, colour: Colour, thickness: int | None = None) -> None:
    fixed_point = ((ring - 0.5) * 16).round().astype(np.int32)
    thickness = thickness or max(1, round(max(canvas.shape) / 450))
    cv2.polylines(canvas, [fixed_point], True, colour, thickness, cv2.LINE_AA, shift=4)


def captioned(pixels: np.ndarray, lines: list[str], size: int = 16) -> np.ndarray:
    """Under a white band with these lines."""
    band = Image.new('RGB', (pixels.shape[1], len(lines) * (size + 4)), 'white')
    for row, line in enumerate(lines):
        band.paste(_caption(line[:80], (255, 255, 255), size), (0, row * (size + 4)))
    return np.vstack((np.asarray(band), pixels))


def draw_boxes(
    pixels: np.ndarray,
    corners: np.ndarray,
    names: Sequence[str],
    classes: Sequence[str],
    scores: np.ndarray | None = None,
) -> np.ndarray:
    """A copy of the RGB pixels with each box in its class's colour."""
    canvas = np.array(pixels, order='C')
    colours = {name: class_colour(position) for position, name in enumerate(classes)}
    for ring, name in zip(corners, names, strict=True):
        outline(canvas, ring, colours[name])
    if len(names) > MOST_CAPTIONS:
        return with_captions(canvas, {name[:60]: colours[name] for name in classes if name in names}, [])
    texts = [name[:60] + ('' if scores is None else f' {scores[index]:.2f}') for index, name in enumerate(names)]
    return with_captions(canvas, {}, list(zip(corners, texts, map(colours.__getitem__, names), strict=True)))


def with_captions(
    canvas: np.ndarray, key: dict[str, Colour], captions: list[tuple[np.ndarray, str, Colour]]
) -> np.ndarray:
    """With a key in the top left corner, and each caption above its box's corners."""
    picture, size = Image.fromarray(canvas), max(11, max(canvas.shape) // 55)
    taken: list[tuple[int, int, int]] = []
    in_key = [(np.array([(0, row * (size + 4) + size + 4)]), *entry) for row, entry in enumerate(key.items())]
    for corners, text, colour in (*in_key, *captions):
        tag = _caption(text, colour, size)
        left, top = corners[(corners @ (1, 4)).argmin()]  # the top corner, or the left one of two
        left, top = int(max(0, min(left, picture.width - tag.width))), int(max(0, top - tag.height))
        while any(left < right and start < left + tag.width and abs(top - y) < tag.height for start, right, y in taken):
            top += 1  # boxes may share a corner
        taken.append((left, left + tag.width, top))
        picture.paste(tag, (left, top))
    return np.asarray(picture)


def draw_result(
    pixels: np.ndarray, result: Result, classes: Sequence[str], with_scores: bool = True, ground_points: bool = False
) -> np.ndarray:
    """``pixels`` may be a scaled copy of the photo."""
    scale = np.divide(pixels.shape[1::-1], (result.width, result.height))
    canvas = draw_boxes(pixels, result.corners * scale, result.names, classes, result.scores if with_scores else None)
    if ground_points:
        canvas, radius = canvas.copy(), max(3, round(max(canvas.shape) / 200))
        for point in ((result.ground_points * scale - 0.5) * 16).round().astype(int).tolist():
            for size, colour in ((radius + 1, (0, 0, 0)), (radius, GROUND_POINT)):
                cv2.circle(canvas, point, 16 * size, colour, cv2.FILLED, cv2.LINE_AA, shift=4)
    return canvas


def save_on_photo(result: Result, pixels: np.ndarray, draw: Drawer, folder: Path) -> Path:
    """Draws at a size that suits a screen. ``pixels`` may be a reduced copy of the photo."""
    size = result.width, result.height
    letterbox, path = Letterbox(*size, min(max(*size, 640), LONG_SIDE)), drawing_path(folder, result.image)
    save_drawing(draw(letterbox.resize(pixels), result), path)
    return path


@contextmanager
def painter(folder: PathLike | None, classes: Sequence[str], ground_points: bool = False) -> Iterator[Painter]:
    """Draws each result on its photo in the background, or without a folder does nothing.

    A failure, such as a full disk, ends the drawing but not the caller's work, and is raised once that is done.
    """
    failures: list[str] = []
    by_class = partial(draw_result, classes=classes, ground_points=ground_points)

    def save(result: Result, decode: Decoder, draw: Drawer, into: Path) -> None:
        try:
            if not failures:
                with despite_held_files():
                    save_on_photo(result, decode(LONG_SIDE), draw, into)
        except (OSError, UserError) as error:
            cause = f'{error.filename}: {error.strerror}' if isinstance(error, OSError) else error
            failures.append(f'no pictures were drawn from {result.image} on ({cause})')
            log.warning(f'{failures[0]}; the results go on')

    def paint(result: Result, decode: Decoder, draw: Drawer | None = None) -> None:
        if folder:
            start(lambda: save(result, decode, draw or by_class, Path(folder)))

    with in_background() as start:
        yield paint
    if failures:
        raise UserError(failures[0])


def contact_sheet(tiles: list[np.ndarray]) -> np.ndarray:
    """Tiles of one size in a grid, with white lines between them."""
    columns = ceil(sqrt(len(tiles)))
    tiles = [np.pad(tile, ((2, 2), (2, 2), (0, 0)), constant_values=255) for tile in tiles]
    tiles += [np.full_like(tiles[0], 255)] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)])


def drawing_path(folder: Path, photo_name: str) -> Path:
    """``a.png`` becomes ``a.png.jpg``, so that it cannot collide with the drawing of ``a.jpg``."""
    return folder / (photo_name if photo_name.lower().endswith(('.jpg', '.jpeg')) else f'{photo_name}.jpg')


def save_drawing(pixels: np.ndarray, path: Path) -> None:
    """Replaces an earlier drawing, but never a photo."""
    check_replaceable(path, is_drawing)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = encode_jpeg(pixels, DRAWING_SIGNATURE.encode())
    try:
        _write_in_place(content, path)
        discard_pending(path)
    except PermissionError:  # a viewer has the earlier drawing open
        with atomic_write(path) as file:
            file.write(content)


def _write_in_place(content: bytes, path: Path) -> None:
    """Quicker than ``atomic_write``, which waits for the disk. A picture can be drawn again."""
    with naming_failed_write(path), path.open('wb') as file:
        try:
            file.write(content)
            file.flush()
        except OSError:
            with suppress(OSError):
                file.close()
            path.unlink()
            raise
