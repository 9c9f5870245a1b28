"""An oriented model's mAP50-95 on a split as another height, light or speed would show it.

python benchmarks/shifted_scores.py MODEL DATA [--split val]

The photos have one size, and the objects are small: one stays in the nearer view, uncut, if its centre does.
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import maizedet
from maizedet.labels import Photo, read_dataset
from mosaics import LEFT, TOP, Labels, labels_of, mosaic, write_labelled

Views = Iterator[tuple[np.ndarray, Labels]]


def from_twice_the_height(photos: list[Photo], random: np.random.Generator) -> Views:
    for start in range(0, len(photos) - 3, 4):
        pixels, labels = mosaic(photos[start : start + 4], columns=2)
        halved = cv2.resize(pixels[TOP:, LEFT:], photos[0].size, interpolation=cv2.INTER_AREA)
        yield halved, [(name, (corners - (LEFT, TOP)) / 2) for name, corners in labels]


def from_half_the_height(photos: list[Photo], random: np.random.Generator) -> Views:
    for photo in photos:
        size = np.array(photo.size)
        origin = random.integers(0, size // 2)
        (left, top), (right, bottom) = origin, origin + size // 2
        doubled = cv2.resize(photo.pixels()[top:bottom, left:right], photo.size, interpolation=cv2.INTER_CUBIC)
        labels = labels_of(photo, (-2 * left, -2 * top), scale=2)
        yield doubled, [label for label in labels if (abs(label[1].mean(axis=0) / size - 0.5) < 0.5).all()]


def at_dusk(photos: list[Photo], random: np.random.Generator) -> Views:
    for photo in photos:
        yield random.normal(photo.pixels() * random.uniform(0.25, 0.4), 4), labels_of(photo)


def tinted(photos: list[Photo], random: np.random.Generator) -> Views:
    for number, photo in enumerate(photos):
        red = (-1) ** number * random.uniform(0.15, 0.3)
        yield photo.pixels() * np.array([1 + red, random.uniform(0.95, 1.1), 1 - red]), labels_of(photo)


def blurred(photos: list[Photo], random: np.random.Generator) -> Views:
    for photo in photos:
        streak = round(photo.size[1] * random.uniform(0.016, 0.028)) | 1
        yield cv2.blur(photo.pixels(), (1, streak)), labels_of(photo)


SHIFTS = {'far': from_twice_the_height, 'near': from_half_the_height, 'dusk': at_dusk, 'tint': tinted, 'blur': blurred}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('model')
    parser.add_argument('data', type=Path)
    parser.add_argument('--split', default='val')
    parser.add_argument('--threads', type=int)
    options = parser.parse_args()
    logging.getLogger('maizedet').setLevel(logging.ERROR)
    photos, scores = read_dataset(options.data).split(options.split), []
    for name, shift in SHIFTS.items():
        with TemporaryDirectory() as folder:
            for number, (pixels, labels) in enumerate(shift(photos, np.random.default_rng(0))):
                write_labelled(Path(folder, f'{number:04}.jpg'), pixels.clip(0, 255).astype(np.uint8), labels)
            report = maizedet.test(options.model, folder, split='all', threads=options.threads)
        scores.append(100 * report['mAP50-95'])
        print(f'{name:5} {scores[-1]:.1f}', flush=True)
    print(f'mean  {np.mean(scores):.1f}')


if __name__ == '__main__':
    main()
