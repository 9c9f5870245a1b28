"""What prediction asks of a checkpoint's or an export's network."""

from typing import Protocol

import numpy as np

from maizedet.core.threads import WORKERS

from .model_info import ModelInfo

# For fewer, a second session costs more than it saves.
LEAST_IMAGES = 8


class Network(Protocol):
    info: ModelInfo
    threads: int

    def __call__(self, pixels: np.ndarray, score_thr: float) -> tuple[np.ndarray, ...]:
        """Boxes and class scores for one letterboxed RGB image, of at least the cells that reach ``score_thr``.

        The image's pooled features follow them as one vector, if ``info`` has a feature summary.
        """


def side_by_side(network: Network, images: int) -> tuple[Network, int]:
    """The network for a job of so many images, and how many of them to run at once.

    One image on each core beats all cores on one image. Only an export can divide its threads so.
    """
    callers = min(network.threads, WORKERS)
    if callers > 1 and images >= LEAST_IMAGES and hasattr(network, 'shared_by'):
        return network.shared_by(callers), callers
    return network, 1
