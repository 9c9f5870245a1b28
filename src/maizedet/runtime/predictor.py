"""From a photo to its result."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from maizedet.core.boxes import to_corners
from maizedet.core.errors import UnreadablePhotos, UserError, check_all_read
from maizedet.core.letterbox import Letterbox
from maizedet.core.postprocess import check_threshold, select_boxes
from maizedet.core.results import Result
from maizedet.core.threads import prefetched

from .model_info import ModelInfo
from .sources import Frame, Source, frames

Loaded = tuple[np.ndarray, tuple[int, int]]


class Network(Protocol):
    info: ModelInfo
    threads: int

    def __call__(self, pixels: np.ndarray, score_thr: float) -> tuple[np.ndarray, np.ndarray]:
        """Boxes and class scores for one letterboxed RGB image, of at least the cells that reach ``score_thr``."""


class Predictor:
    def __init__(self, network: Network, score_thr: float | None = None) -> None:
        self.network, self.info = network, network.info
        self.score_thr = self.info.score_thr if score_thr is None else score_thr
        check_threshold(self.score_thr)

    def __call__(self, source: Source) -> list[Result]:
        """One result for each image of a photo, folder, video, BGR array, Pillow image, or series of those."""
        results: list[Result] = []
        try:
            results.extend(self.stream(source))
        except UnreadablePhotos as error:
            error.results = results
            raise
        return results

    def stream(self, source: Source) -> Iterator[Result]:
        """The same results one at a time, in constant memory. The source may also be a camera."""
        return (result for result, _, _ in self.run(frames(source)))

    def run(self, series: Iterator[Frame] | list[Frame]) -> Iterator[tuple[Result, Frame, np.ndarray]]:
        """Each readable frame's result, with the frame and the pixels that were decoded for it."""

        def load(frame: Frame) -> tuple[Frame, Loaded | UserError]:
            try:
                return frame, frame.load(self.info.img_size)
            except UserError as error:
                return frame, error

        failures, total = [], 0
        # A live frame must not wait for the one after it.
        for frame, loaded in prefetched(load, series) if isinstance(series, list) else map(load, series):
            total += 1
            if isinstance(loaded, UserError):
                failures.append(str(loaded))
            else:
                yield replace(self.detect(frame.name, *loaded), time=frame.time), frame, loaded[0]
        check_all_read(failures, total)

    def detect(self, name: str, pixels: np.ndarray, size: tuple[int, int]) -> Result:
        """``pixels`` are RGB, and may be a reduced copy of a photo whose width and height are ``size``."""
        letterbox = self.info.letterbox(size)
        return self.finish(name, self.network(letterbox.apply(pixels), self.score_thr), letterbox)

    def finish(self, name: str, candidates: tuple[np.ndarray, np.ndarray], letterbox: Letterbox) -> Result:
        boxes, scores, labels = select_boxes(*candidates, letterbox, self.score_thr, self.info.nms_iou)
        names = [self.info.classes[label] for label in labels]
        return Result(name, letterbox.width, letterbox.height, names, scores, to_corners(boxes), self.info.oriented)
