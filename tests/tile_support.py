"""A network that needs no training, and large photos with known objects."""

import warnings

import cv2
import numpy as np
import rasterio

from maizedet.core.boxes import to_corners
from maizedet.runtime import ModelInfo
from maizedet.runtime.working_scale import WorkingScale

SOIL = 60


class ShapeFinder:
    """Boxes each patch in which a channel is bright. With ``best_size``, it is sure only of those near that size."""

    threads = 1

    def __init__(self, oriented=False, best_size=None, longest=np.inf, **working_scale):
        working = WorkingScale(**{'scale': 1, 'photo_size': [128, 128], 'long_sides': [128, 128], **working_scale})
        self.info = ModelInfo(['plant'], oriented, 128, 0.7, 0.4, working_scale=working)
        self.best_size, self.longest, self.calls = best_size, longest, []

    def __call__(self, pixels, score_thr):
        self.calls.append(pixels.shape)
        boxes = []
        for channel in range(3):
            count, patches = cv2.connectedComponents((pixels[..., channel] > 160).astype(np.uint8))
            for patch in range(1, count):
                points = np.argwhere(patches == patch)[:, ::-1].astype(np.float32)
                if self.info.oriented:
                    (x, y), (width, height), degrees = cv2.minAreaRect(points)
                    boxes.append([x + 0.5, y + 0.5, width + 1, height + 1, np.radians(degrees)])
                else:
                    low, high = points.min(axis=0), points.max(axis=0) + 1
                    boxes.append([*(low + high) / 2, *(high - low)])
        boxes = np.array(boxes).reshape(-1, 4 + self.info.oriented)
        sizes = np.sqrt(boxes[:, 2] * boxes[:, 3])
        scores = 0.9 * np.exp(-(np.log(sizes / (self.best_size or sizes)) ** 2))
        return boxes, (scores * (boxes[:, 2:4].max(axis=1) <= self.longest))[:, None]


def scene(size, boxes, channels=None):
    """BGR soil with a gentle ripple, and each (cx, cy, w, h, angle) box bright in one channel."""
    planes = [np.tile((SOIL + np.arange(size[0]) % 7).astype(np.uint8), (size[1], 1)) for _ in range(3)]
    for corners, channel in zip(to_corners(np.array(boxes, float)), channels or [1] * len(boxes), strict=True):
        cv2.fillConvexPoly(planes[channel], np.round((corners - 0.5) * 16).astype(np.int32), 255, shift=4)
    return cv2.merge(planes)


def lattice(size, step=32, side=12):
    return [
        [x, y, side, side, 0]
        for y in range(step // 2, size[1] - side, step)
        for x in range(step // 2, size[0] - side, step)
    ]


def write_geotiff(path, bands, transform=None, crs='EPSG:32633', **options):
    """``bands`` is (height, width, bands). By default 1 cm a pixel, with north up."""
    transform = transform or rasterio.Affine(0.01, 0, 500_000, 0, -0.01, 5_000_000)
    height, width, count = bands.shape
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')
        with rasterio.open(path, 'w', 'GTiff', width, height, count, crs, transform, bands.dtype, **options) as file:
            file.write(np.moveaxis(bands, 2, 0))
    return path
