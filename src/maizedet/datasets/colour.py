"""Random changes of colour."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform

from maizedet.registry import TRANSFORMS

HUE_STEPS = 180  # OpenCV's circle, in bytes


@TRANSFORMS.register_module()
class ColourJitter(BaseTransform):
    """Shifts hue by up to a fraction of the circle, and scales saturation and value by up to a fraction."""

    def __init__(self, hue: float = 0.015, saturation: float = 0.7, value: float = 0.4) -> None:
        self.limits = np.array([hue, saturation, value])

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        hue, saturation, value = results['rng'].uniform(-1, 1, 3) * self.limits
        levels = np.arange(256)
        columns = (levels + round(hue * HUE_STEPS)) % HUE_STEPS, levels * (1 + saturation), levels * (1 + value)
        table = np.stack(columns, axis=1).round().clip(0, 255).astype(np.uint8)[None]
        pixels = cv2.cvtColor(results['img'], cv2.COLOR_RGB2HSV)
        return {**results, 'img': cv2.cvtColor(cv2.LUT(pixels, table, dst=pixels), cv2.COLOR_HSV2RGB, dst=pixels)}
