"""A head's output for a batch, decoded only where it is asked for."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .coders import UprightCoder
from .grid import Grid

BINS = 16


@dataclass
class Predictions:
    """Logits as (images, cells, channels). A *place* numbers the cells of all images in turn."""

    class_logits: Tensor
    side_logits: Tensor
    angle_logits: Tensor
    grid: Grid
    coder: UprightCoder

    def at(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes in pixels and (N, 4, BINS) side logits, in float32 whatever the network ran in."""
        cells = places % len(self.grid.points)
        sides = self.side_logits.flatten(0, 1).index_select(0, places).float()
        angles = self.angle_logits.flatten(0, 1).index_select(0, places).float()
        return self._decode(sides, angles, self.grid.points[cells], self.grid.strides[cells]), sides.unflatten(
            1, (4, BINS)
        )

    def dense(self) -> tuple[Tensor, Tensor]:
        """Boxes in pixels and class scores, for every cell."""
        boxes = self._decode(self.side_logits.float(), self.angle_logits.float(), self.grid.points, self.grid.strides)
        return boxes, self.class_logits.float().sigmoid()

    def _decode(self, sides: Tensor, angles: Tensor, points: Tensor, strides: Tensor) -> Tensor:
        bins = torch.arange(BINS, dtype=sides.dtype, device=sides.device)
        distances = sides.unflatten(-1, (4, BINS)).softmax(dim=-1) @ bins
        return self.coder.decode(points, distances * strides, angles)
