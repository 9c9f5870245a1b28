"""Decoded photos, held once for all of a loader's processes."""

from collections.abc import Sequence

import numpy as np
import torch


class PhotoCache:
    """Room for the first photos that fit in ``budget`` bytes.

    They lie in one tensor, which torch moves to shared memory when it spawns a worker, where arrays would be copied.
    """

    def __init__(self, sizes: Sequence[tuple[int, int]], budget: int) -> None:
        self.sizes = sizes
        bounds = np.cumsum([0, *(3 * width * height for width, height in sizes)])
        self.bounds = bounds[bounds <= budget].tolist()
        self.block = torch.empty(self.bounds[-1], dtype=torch.uint8)

    def get(self, index: int) -> np.ndarray | None:
        """The photo's own part of the block, if it has one."""
        if index + 1 >= len(self.bounds):
            return None
        width, height = self.sizes[index]
        return self.block.numpy()[self.bounds[index] : self.bounds[index + 1]].reshape(height, width, 3)
