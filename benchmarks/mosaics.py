"""Large labelled photos, made by laying real frames side by side."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from maizedet.core.boxes import to_corners
from maizedet.labels import Photo
from maizedet.labels.dataset import boxes_of

# A black border of these odd sizes, so that no frame lines up with a tile.
LEFT, TOP = 91, 37

Labels = list[tuple[str, np.ndarray]]


def labels_of(photo: Photo, offset: Sequence[float] = (0, 0), scale: float = 1) -> Labels:
    corners = to_corners(boxes_of(photo.objects, oriented=True)) * scale + offset
    return list(zip([shape.name for shape in photo.objects], corners, strict=True))


def mosaic(frames: Sequence[Photo], columns: int) -> tuple[np.ndarray, Labels]:
    """The frames have one size."""
    (width, height), rows = frames[0].size, -(-len(frames) // columns)
    pixels, labels = np.zeros((TOP + rows * height, LEFT + columns * width, 3), np.uint8), []
    decoded = {photo: photo.pixels() for photo in set(frames)}
    for index, photo in enumerate(frames):
        left, top = LEFT + index % columns * width, TOP + index // columns * height
        pixels[top : top + height, left : left + width] = decoded[photo]
        labels += labels_of(photo, (left, top))
    return pixels, labels


def write_labelled(path: Path, pixels: np.ndarray, labels: Labels) -> None:
    """With DOTA labels, which serve both kinds of box."""
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 98])
    rows = [' '.join(f'{value:.2f}' for value in corners.ravel()) + f' {name} 0\n' for name, corners in labels]
    path.with_suffix('.txt').write_text(''.join(rows), encoding='utf-8')


def write_mosaics(frames: Sequence[Photo], folder: Path, side: int = 4) -> None:
    """Each of ``side`` x ``side`` frames. Those that are left over make a last, partly black one."""
    for start in range(0, len(frames), side**2):
        pixels, labels = mosaic(frames[start : start + side**2], side)
        missing = TOP + side * frames[0].size[1] - len(pixels)
        write_labelled(folder / f'{folder.name}_{start:04}.jpg', np.pad(pixels, ((0, missing), (0, 0), (0, 0))), labels)


def write_enlarged(photos: Sequence[Photo], folder: Path, factor: int = 6) -> None:
    for number, photo in enumerate(photos):
        pixels = cv2.resize(photo.pixels(), None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
        write_labelled(folder / f'{number:04}.jpg', pixels, labels_of(photo, scale=factor))
