"""From a photo to its result."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from maizedet.core.boxes import to_corners
from maizedet.core.letterbox import Letterbox
from maizedet.core.postprocess import check_threshold, select_boxes
from maizedet.core.results import Result

from .model_info import ModelInfo
from .sources import Source, frames


class Network(Protocol):
    info: ModelInfo

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every cell's box and class scores for one letterboxed RGB image."""


class Predictor:
    def __init__(self, network: Network, score_thr: float | None = None) -> None:
        self.network, self.info = network, network.info
        self.score_thr = self.info.score_thr if score_thr is None else score_thr
        check_threshold(self.score_thr)

    def __call__(self, source: Source) -> list[Result]:
        """One result for each image of a photo, folder, BGR array, Pillow image, or series of those."""
        return list(self.stream(source))

    def stream(self, source: Source) -> Iterator[Result]:
        """The same results one at a time, in constant memory."""
        for frame in frames(source):
            yield self.detect(frame.name, *frame.load(self.info.img_size))

    def detect(self, name: str, pixels: np.ndarray, size: tuple[int, int]) -> Result:
        """``pixels`` are RGB, and may be a reduced copy of a photo whose width and height are ``size``."""
        letterbox = Letterbox(*size, self.info.img_size, self.info.margin)
        dense = self.network(letterbox.apply(pixels))
        boxes, scores, labels = select_boxes(*dense, letterbox, self.score_thr, self.info.nms_iou)
        names = [self.info.classes[label] for label in labels]
        return Result(name, *size, names, scores, to_corners(boxes), self.info.oriented)
