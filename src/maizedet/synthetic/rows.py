"""A synthetic dataset of maize rows, for trying the tools. It says nothing about accuracy in a field."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from maizedet.core.errors import UserError
from maizedet.core.images import Header, encode_jpeg
from maizedet.core.progress import track
from maizedet.labels.dataset import SYNTHETIC_MARKER, LabelledSet, Photo, Shape
from maizedet.labels.sheet import rotated_box
from maizedet.labels.writing import write_dataset

WIDTH, HEIGHT = 512, 384
DEFAULT_PHOTOS = 200
SUBPIXEL_BITS = 4


def write_sample(folder: Path, photos: int = DEFAULT_PHOTOS, seed: int = 0) -> None:
    """X-AnyLabeling files with one oriented box on each root-stem junction, split 8:1:1."""
    if photos < 3 or seed < 0:
        raise UserError('the sample needs at least 3 photos, and a seed from 0')
    held_out = max(1, photos // 10)
    splits = ['train'] * (photos - 2 * held_out) + ['val'] * held_out + ['test'] * held_out
    with TemporaryDirectory() as name:
        scratch, made = Path(name), []
        (scratch / SYNTHETIC_MARKER).touch()
        for index, split in enumerate(track(splits, 'generating photos')):
            pixels, shapes = render_rows(np.random.default_rng([seed, index]))
            path = scratch / f'synthetic_{index:04}.jpg'
            path.write_bytes(encode_jpeg(pixels))
            made.append(Photo(path.name, path, Header((WIDTH, HEIGHT)), shapes, split))
        write_dataset(LabelledSet(scratch, ['rsj'], made, Counter()), 'x-anylabeling', folder)


def render_rows(rng: np.random.Generator) -> tuple[np.ndarray, list[Shape]]:
    """Two rows of seedlings on soil with straw and weeds. The far row is smaller."""
    pixels, shapes = render_soil(rng), []
    for line, size in ((0.42, 0.8), (0.88, 1.1)):
        x, slope = rng.uniform(30, 100), rng.uniform(-0.06, 0.06)
        while x < WIDTH - 30:
            root = np.array([x, line * HEIGHT + slope * (x - WIDTH / 2) + rng.uniform(-12, 12)])
            shapes.append(draw_plant(pixels, rng, root, size * rng.uniform(0.85, 1.15)))
            x += size * rng.uniform(105, 150)
    light = cv2.resize(rng.uniform(0.75, 1.2, (3, 4)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)[..., None]
    return (pixels * light + rng.normal(0, 3, (HEIGHT, WIDTH, 1))).clip(0, 255).astype(np.uint8), shapes


def render_soil(rng: np.random.Generator) -> np.ndarray:
    pixels = _bare_soil(rng)
    for _ in range(rng.integers(10, 25)):
        straw = np.array([190, 170, 120]) * rng.uniform(0.7, 1.1)
        start, angle = rng.uniform(0, (WIDTH, HEIGHT)), rng.uniform(0, 2 * np.pi)
        _stroke(pixels, start, angle, rng.uniform(15, 60), rng.uniform(2, 5), straw)
    for _ in range(rng.integers(4, 12)):
        centre, green = rng.uniform(0, (WIDTH, HEIGHT)), np.array([60, 120, 55]) * rng.uniform(0.8, 1.2)
        for angle in rng.uniform(0, 2 * np.pi, 6):
            _stroke(pixels, centre, angle, rng.uniform(6, 16), 3, green)
    return pixels


def _bare_soil(rng: np.random.Generator) -> np.ndarray:
    octaves = (
        cv2.resize(rng.normal(size=(HEIGHT // grain, WIDTH // grain)), (WIDTH, HEIGHT)) for grain in (64, 16, 4, 2)
    )
    colour = np.array([125, 98, 72]) * rng.uniform(0.75, 1.2) * rng.uniform(0.95, 1.05, 3)
    return (colour * (1 + 0.08 * sum(octaves, np.zeros((HEIGHT, WIDTH))))[..., None]).clip(0, 255).astype(np.uint8)


def _stroke(
    pixels: np.ndarray,
    start: np.ndarray,
    angle: float,
    length: float,
    width: float,
    colour: np.ndarray,
    bend: float = 0,
) -> np.ndarray:
    """Draws a bar, or with ``bend`` a curved and pointed leaf, and returns its far end."""
    along = np.linspace(0, 1, 12)
    heading = angle + bend * along**1.5
    direction = np.column_stack((np.cos(heading), np.sin(heading)))
    spine = start + (direction.cumsum(axis=0) - direction[0]) * length / (len(along) - 1)
    half = width / 2 * (np.sin(np.pi * (0.15 + 0.85 * along)) if bend else np.ones_like(along))
    side = direction[:, ::-1] * (-1, 1) * half[:, None]
    outline = (np.concatenate((spine + side, (spine - side)[::-1])) - 0.5) * 2**SUBPIXEL_BITS
    cv2.fillPoly(pixels, [outline.round().astype(np.int32)], colour.clip(0, 255).tolist(), cv2.LINE_AA, SUBPIXEL_BITS)
    return spine[-1]


def draw_plant(pixels: np.ndarray, rng: np.random.Generator, root: np.ndarray, size: float) -> Shape:
    """Draws a seedling, and returns the box round the pale sheath where it leaves the ground."""
    angle, length, width = -np.pi / 2 + rng.uniform(-0.45, 0.45), size * rng.uniform(44, 58), size * rng.uniform(16, 21)
    green = np.array([80, 150, 60]) * rng.uniform(0.8, 1.15)
    cv2.ellipse(pixels, (root.tolist(), (width * 2.2, width * 0.8), 0), (62, 48, 36), -1, cv2.LINE_AA)
    collar = _stroke(pixels, root, angle, length, width, np.array([175, 190, 120]) * rng.uniform(0.85, 1.1))
    _stroke(pixels, root, angle, length * 0.3, width, np.array([150, 95, 100]) * rng.uniform(0.85, 1.1))
    crown = _stroke(pixels, collar, angle, length * 0.5, width * 0.8, green)
    for side in (-1, 1, -1, 1)[: rng.integers(3, 5)]:
        spread, bend = side * rng.uniform(0.1, 0.7), side * rng.uniform(0.6, 1.6)
        _stroke(
            pixels, crown, angle + spread, size * rng.uniform(45, 75), width * 0.8, green * rng.uniform(0.8, 1.2), bend
        )
    cx, cy = ((root + collar) / 2).tolist()
    return rotated_box('rsj', cx, cy, length, width, angle)
