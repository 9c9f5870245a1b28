"""What prediction asks of a checkpoint's or an export's network."""

from typing import Protocol

import numpy as np

from .model_info import ModelInfo


class Network(Protocol):
    info: ModelInfo
    threads: int

    def __call__(self, pixels: np.ndarray, score_thr: float) -> tuple[np.ndarray, ...]:
        """Boxes and class scores for one letterboxed RGB image, of at least the cells that reach ``score_thr``.

        The image's pooled features follow them as one vector, if ``info`` has a feature summary.
        """
