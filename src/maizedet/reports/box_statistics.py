"""A picture of a dataset's box sizes and angles."""

from pathlib import Path

import numpy as np

from maizedet.labels import LabelledSet
from maizedet.labels.dataset import boxes_of

from .curves import MOST_LABELLED_CLASSES
from .figures import figure

MOST_POINTS = 5000


def draw_box_statistics(dataset: LabelledSet, path: Path, img_size: int) -> None:
    """Sizes are those that a network sees at an input size of ``img_size``."""
    shapes = [shape for photo in dataset.photos for shape in photo.objects]
    scales = np.array([img_size / max(photo.header.size) for photo in dataset.photos for _ in photo.objects])
    boxes, names = boxes_of(shapes, oriented=True), np.array([shape.name for shape in shapes], object)
    with figure(path, 1, 3, (14, 4.5)) as (sizes, angles, counts):
        present = [name for name in dataset.classes if name in names]
        dots = []
        for name in present:
            rows = np.flatnonzero(names == name)
            shown = rows[:: len(rows) // MOST_POINTS + 1]
            dots.append(sizes.scatter(boxes[shown, 2] * scales[shown], boxes[shown, 3] * scales[shown], s=8, alpha=0.5))
            # Bins are centred on 0 and on 90 degrees, where all axis-aligned boxes are.
            angles.hist((np.degrees(boxes[rows, 4]) + 92.5) % 180 - 92.5, np.arange(-92.5, 88, 5), histtype='step')
        sizes.set(
            title=f"Box sizes with the photo's long side at {img_size}",
            xlabel='long side, pixels',
            ylabel='short side, pixels',
        )
        sizes.set(xlim=(0, None), ylim=(0, None))
        angles.set(
            title='Angle of the long side, clockwise from level',
            xlabel='degrees',
            ylabel='objects',
            xticks=range(-90, 91, 30),
        )
        counts.bar(*np.unique([len(photo.objects) for photo in dataset.photos], return_counts=True))
        counts.set(title='Objects in a photo', xlabel='objects', ylabel='photos')
        if 0 < len(present) <= MOST_LABELLED_CLASSES:
            sizes.legend(dots, [name[:40] for name in present])
