"""Photos as heavy as a phone's, made from smaller ones."""

import json
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from maizedet.core.images import Header, encode_jpeg
from maizedet.core.threads import map_in_threads
from maizedet.labels import Photo, Shape
from maizedet.labels.dataset import SYNTHETIC_MARKER
from maizedet.synthetic.rows import render_rows

SIZE = (4000, 3000)
# Each EXIF orientation that phones write, and the quarter turns, anticlockwise, that make the stored pixels.
QUARTER_TURNS = {1: 0, 6: 1, 3: 2, 8: 3}


def enlarged(pixels: np.ndarray, shapes: list[Shape], rng: np.random.Generator) -> tuple[np.ndarray, list[Shape]]:
    """At 12 megapixels, with sensor-like noise so that the file is as heavy to decode as a phone's."""
    across, down = np.divide(SIZE, pixels.shape[1::-1])
    noise = rng.integers(0, 8, (*SIZE[::-1], 3), np.uint8)
    moved = [shape._replace(points=[(x * across, y * down) for x, y in shape.points]) for shape in shapes]
    return cv2.add(cv2.resize(pixels, SIZE), noise), moved


def as_phone_photo(photo: Photo, folder: Path, rng: np.random.Generator) -> Photo:
    pixels, shapes = enlarged(photo.pixels(), photo.shapes, rng)
    path = folder / f'{photo.digest}.jpg'
    path.write_bytes(encode_jpeg(pixels))
    return Photo(path.name, path, Header(SIZE), shapes, photo.split)


def write_field_photos(folder: Path, count: int, seed: int) -> None:
    """Synthetic rows as users bring them: X-AnyLabeling files, no splits, Chinese names and every way up."""

    def write(index: int) -> None:
        rng, path = np.random.default_rng([seed, index]), folder / f'地块 {index % 3}' / f'玉米 {index:04}.jpg'
        pixels, shapes = enlarged(*render_rows(rng), rng)
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation = list(QUARTER_TURNS)[index % 4]
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.rot90(pixels, QUARTER_TURNS[orientation])).save(path, quality=95, exif=exif)
        items = [
            {'label': shape.name, 'points': shape.points, 'shape_type': 'rotation', 'difficult': False}
            for shape in shapes
        ]
        label = {'version': '2.5.4', 'shapes': items, 'imagePath': path.name}
        text = json.dumps({**label, 'imageWidth': SIZE[0], 'imageHeight': SIZE[1]}, ensure_ascii=False)
        path.with_suffix('.json').write_text(text, encoding='utf-8')

    map_in_threads(write, range(count), 'generating photos')
    (folder / SYNTHETIC_MARKER).write_text('These pictures are generated, not photographed.\n')
