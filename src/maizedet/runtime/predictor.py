"""From a photo to its result."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from maizedet.core.boxes import to_corners
from maizedet.core.errors import UnreadablePhotos, UserError, check_all_read
from maizedet.core.postprocess import Placement, best_class_mask, check_threshold, select_boxes
from maizedet.core.results import Result
from maizedet.core.threads import prefetched

from .model_info import ModelInfo
from .sources import Frame, Source, frames

Loaded = tuple[np.ndarray, tuple[int, int]]


class Network(Protocol):
    info: ModelInfo
    threads: int

    def __call__(self, pixels: np.ndarray, score_thr: float) -> tuple[np.ndarray, ...]:
        """Boxes and class scores for one letterboxed RGB image, of at least the cells that reach ``score_thr``.

        The image's pooled features follow them as one vector, if ``info`` has a feature summary.
        """


class Predictor:
    """Runs any network on photos.

    Args:
        network: A checkpoint's or an export's network.
        score_thr: The lowest score that is reported. By default, the model's own.
        all_classes: Reports every class that passes the threshold on an object, as mAP needs, and not only the best.
        max_detections: Keeps only so many of a photo's best detections. By default, all.
    """

    def __init__(
        self,
        network: Network,
        score_thr: float | None = None,
        all_classes: bool = False,
        max_detections: int | None = None,
    ) -> None:
        self.network, self.info = network, network.info
        self.all_classes, self.max_detections = all_classes, max_detections
        self.score_thr = self.info.score_thr if score_thr is None else score_thr
        check_threshold(self.score_thr)

    def __call__(self, source: Source) -> list[Result]:
        """One result for each image.

        Args:
            source: A photo, folder, video, BGR array, Pillow image, or series of those.
        """
        results: list[Result] = []
        try:
            results.extend(self.stream(source))
        except UnreadablePhotos as error:
            error.results = results
            raise
        return results

    def stream(self, source: Source) -> Iterator[Result]:
        """The same results one at a time, in constant memory.

        Args:
            source: A photo, folder, video, camera, BGR array, Pillow image, or series of those.
        """
        return (result for result, _, _ in self.run(frames(source)))

    def run(self, series: Iterator[Frame] | list[Frame]) -> Iterator[tuple[Result, Frame, np.ndarray]]:
        """Each readable frame's result, with the frame and the pixels that were decoded for it.

        Args:
            series: The frames. Those of a list are decoded ahead of the network.
        """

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
        """The result for one decoded photo.

        Args:
            name: What the result calls the photo.
            pixels: (H, W, 3) RGB bytes, which may be a reduced copy of the photo.
            size: The full photo's width and height.
        """
        letterbox = self.info.letterbox(size)
        return self.finish(name, self.network(letterbox.apply(pixels), self.score_thr), letterbox)

    def finish(self, name: str, candidates: tuple[np.ndarray, ...], letterbox: Placement) -> Result:
        """The result for a network's raw output.

        Args:
            name: What the result calls the photo.
            candidates: The network's boxes and class scores, and any pooled features.
            letterbox: How the photo lay on the network's input.
        """
        boxes, scores, labels = select_boxes(
            candidates[0], candidates[1], letterbox, self.score_thr, self.info.nms_iou, self.max_detections
        )
        if not self.all_classes:
            best = best_class_mask(boxes, scores, labels)
            boxes, scores, labels = boxes[best], scores[best], labels[best]
        names = [self.info.classes[label] for label in labels]
        size, corners = (letterbox.width, letterbox.height), to_corners(boxes)
        summary, features = self.info.feature_summary, candidates[2:]
        unfamiliar = summary.is_unfamiliar(features[0], size[0] / size[1]) if summary and features else None
        return Result(
            name,
            *size,
            names,
            scores,
            corners,
            self.info.oriented,
            model_score_thr=self.info.score_thr,
            unfamiliar=unfamiliar,
        )
