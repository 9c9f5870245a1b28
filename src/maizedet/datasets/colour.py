"""Random changes of colour."""

import cv2
import numpy as np

from maizedet.registry import TRANSFORMS

from .base_transform import PureTransform, Results

HUE_STEPS = 180  # OpenCV's circle, in bytes


@TRANSFORMS.register_module()
class ColourJitter(PureTransform):
    """YOLO's change of colour, as one look-up table. ``YOLOXHSVRandomAug`` adds where this multiplies.

    Args:
        hue: The largest shift, as a fraction of the circle.
        saturation: The largest change, as a fraction.
        value: The same for brightness.
    """

    def __init__(self, hue: float = 0.015, saturation: float = 0.7, value: float = 0.4) -> None:
        self.limits = np.array([hue, saturation, value])

    def transform(self, results: Results) -> Results:
        hue, saturation, value = self.rng(results).uniform(-1, 1, 3) * self.limits
        levels = np.arange(256)
        columns = (levels + round(hue * HUE_STEPS)) % HUE_STEPS, levels * (1 + saturation), levels * (1 + value)
        table = np.stack(columns, axis=1).round().clip(0, 255).astype(np.uint8)[None]
        pixels = cv2.cvtColor(results['img'].astype(np.uint8, copy=False), cv2.COLOR_BGR2HSV)
        return {**results, 'img': cv2.cvtColor(cv2.LUT(pixels, table, dst=pixels), cv2.COLOR_HSV2BGR, dst=pixels)}
