"""Random changes of the kinds that another camera, light or speed would make."""

import cv2
import numpy as np

from maizedet.registry import TRANSFORMS

from .base_transform import PureTransform, Results

# Takes a BGR colour to the grey of the same brightness.
TO_GREY = np.tile([0.114, 0.587, 0.299], (3, 1))
GREY_AXIS = np.full(3, 3**-0.5)


@TRANSFORMS.register_module()
class LightingJitter(PureTransform):
    """Changes colour with one 3 x 3 matrix, in a tenth of the time that a trip through HSV takes.

    Args:
        hue: The largest shift, as a fraction of the circle.
        saturation: The largest change, as a fraction.
        exposure: The same for brightness.
        white_balance: The same for the gain of each channel.
    """

    def __init__(
        self, hue: float = 0.015, saturation: float = 0.4, exposure: float = 0.4, white_balance: float = 0.2
    ) -> None:
        self.limits = np.array([hue, saturation, exposure, *[white_balance] * 3])

    def transform(self, results: Results) -> Results:
        hue, saturation, exposure, *gains = self.rng(results).uniform(-1, 1, 6) * self.limits
        rotation = cv2.Rodrigues(2 * np.pi * hue * GREY_AXIS)[0]
        colour = TO_GREY + (1 + saturation) * rotation @ (np.eye(3) - TO_GREY)
        matrix = (1 + exposure) * (1 + np.array(gains))[:, None] * colour
        return {**results, 'img': cv2.transform(results['img'], matrix.astype(np.float32))}


@TRANSFORMS.register_module()
class MotionBlur(PureTransform):
    """Smears the image along its rows or its columns, evenly to both sides, so that the boxes stay.

    Args:
        prob: How often.
        length: The longest smear, as a fraction of the image's long side.
    """

    def __init__(self, prob: float = 0.2, length: float = 0.02) -> None:
        self.prob, self.length = prob, length

    def transform(self, results: Results) -> Results:
        chance, share, direction = self.rng(results).random(3)
        if chance >= self.prob:
            return results
        pixels = 1 + 2 * round(share * self.length * max(results['img'].shape[:2]) / 2)
        return {**results, 'img': cv2.blur(results['img'], (pixels, 1) if direction < 0.5 else (1, pixels))}
