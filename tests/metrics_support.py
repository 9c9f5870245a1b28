"""Results and photos for the tests of the evaluator."""

import numpy as np

from maizedet.core.boxes import to_corners
from maizedet.core.results import Result


def result_of(found, image='a.jpg', size=(640, 640)):
    corners = to_corners(np.array([row for _, _, row in found], float).reshape(-1, 5))
    return Result(image, *size, [name for name, _, _ in found], np.array([score for _, score, _ in found]), corners)
