"""Mirrored and brightened copies of the training photos, as the YOLOv11-MPD paper made."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from maizedet.core.images import Header, encode_jpeg
from maizedet.core.threads import map_in_threads

from .dataset import LabelledSet, Photo

BRIGHTNESS_GAIN = 1.25


def with_training_copies(dataset: LabelledSet, scratch: Path) -> LabelledSet:
    """Two more photos for each in the training split. Their files go to ``scratch``."""
    originals = dataset.split('train')

    def copies(index: int) -> list[Photo]:
        photo = originals[index]
        pixels, (width, _) = photo.pixels(), photo.header.size
        mirrored = [shape._replace(points=[(width - x, y) for x, y in shape.points]) for shape in photo.shapes]

        def save(kind: str, changed: np.ndarray) -> Photo:
            path, name = scratch / f'{index}_{kind}.jpg', PurePosixPath(photo.name)
            path.write_bytes(encode_jpeg(changed))
            return replace(
                photo, name=str(name.with_name(f'{name.stem}_{kind}.jpg')), path=path, header=Header(photo.header.size)
            )

        return [
            replace(save('mirrored', cv2.flip(pixels, 1)), shapes=mirrored),
            save('brightened', cv2.convertScaleAbs(pixels, alpha=BRIGHTNESS_GAIN)),
        ]

    made = map_in_threads(copies, range(len(originals)), 'making copies')
    return replace(dataset, photos=[*dataset.photos, *(photo for pair in made for photo in pair)])
