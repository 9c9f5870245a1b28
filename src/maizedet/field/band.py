"""Runs the network on the rows' band of a frame, where the plants are."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from maizedet.core.boxes import envelopes
from maizedet.core.letterbox import SIZE_MULTIPLE, Letterbox
from maizedet.core.results import Result
from maizedet.runtime import Predictor
from maizedet.runtime.sources import Frame

# Every so many frames are searched whole, so that a plant outside the band is still seen as it crosses the view.
WHOLE_EVERY = 4
# The band holds the boxes of so many recent frames, and this padding in pixels of the network's input.
RECENT_FRAMES, PADDING = 12, 24


@dataclass(frozen=True)
class _Crop(Letterbox):
    """A part of the letterboxed frame, from this corner on."""

    corner: tuple[int, int] = (0, 0)

    @property
    def offset(self) -> tuple[int, int]:
        left, top = super().offset
        return left - self.corner[0], top - self.corner[1]


class BandDetector:
    """The band is cut from the network's usual input, so plants keep the size at which the model knows them.

    A model that was trained on crops needs a frame's full pixels, and searches all of them in tiles. No other is tiled.
    """

    def __init__(self, predictor: Predictor, whole_frames: bool) -> None:
        self.predictor, self.whole_frames = predictor, whole_frames or predictor.info.square
        self._frames = 0
        self._recent: deque[np.ndarray] = deque(maxlen=RECENT_FRAMES)

    def detect(self, name: str, pixels: np.ndarray, size: tuple[int, int], along_y: bool) -> Result:
        """``along_y`` says whether the rows run up the frame, or across it."""
        predictor, letterbox = self.predictor, self.predictor.info.letterbox(size)
        if predictor.info.tile:
            return predictor.detect_prepared(predictor.prepare(Frame(name, pixels=pixels)))[0]
        image, axis = letterbox.apply(pixels), 0 if along_y else 1
        start, end = self._band(letterbox, axis)
        is_whole = end - start == letterbox.input_size[axis]
        part = np.ascontiguousarray(image[:, start:end] if along_y else image[start:end])
        crop = _Crop(**vars(letterbox), corner=(start, 0) if along_y else (0, start))
        result = predictor.finish(name, predictor.network(part, predictor.score_thr), crop)
        self._frames += 1
        return result if is_whole else replace(result, unfamiliar=None)

    def warm_up(self) -> None:
        """A network's first call is slow, and ground would pass a live camera meanwhile."""
        size = self.predictor.info.img_size
        self.predictor.detect('', np.zeros((size, size, 3), np.uint8), (size, size))

    def note(self, plants: Result) -> None:
        """Takes the plants among the last frame's detections."""
        self._recent.append(envelopes(plants.corners))

    def _band(self, letterbox: Letterbox, axis: int) -> tuple[int, int]:
        side = letterbox.input_size[axis]
        is_learning = len(self._recent) < RECENT_FRAMES or not sum(map(len, self._recent))
        if self.whole_frames or is_learning or self._frames % WHOLE_EVERY == 0:
            return 0, side
        edges = np.concatenate(self._recent)[:, axis::2] * letterbox.scale + letterbox.offset[axis]
        low, high = edges.min() - PADDING, edges.max() + PADDING
        width = min(side, max(2, int(np.ceil((high - low) / SIZE_MULTIPLE))) * SIZE_MULTIPLE)
        start = int(np.clip(round((low + high - width) / 2), 0, side - width))
        return start, start + width
