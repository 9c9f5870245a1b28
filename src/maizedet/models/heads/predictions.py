"""A head's output for a batch, decoded only where it is asked for."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .coders import AxisAlignedCoder
from .grid import Grid

BINS = 16


@dataclass
class Predictions:
    """Logits as (images, cells, channels). A *place* numbers the cells of all images in turn.

    Where only some places have side and angle logits, ``box_rows`` gives each place's row among those.
    """

    class_logits: Tensor
    side_logits: Tensor
    angle_logits: Tensor
    grid: Grid
    coder: AxisAlignedCoder
    box_rows: Tensor | None = None

    def at(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes in pixels and (N, 4, BINS) side logits, in float32 whatever the network ran in."""
        cells, rows = places % len(self.grid.points), places if self.box_rows is None else self.box_rows[places]
        sides = self.side_logits.flatten(0, 1).index_select(0, rows).float()
        angles = self.angle_logits.flatten(0, 1).index_select(0, rows).float()
        boxes = decode(self.coder, sides, angles, self.grid.points[cells], self.grid.strides[cells])
        return boxes, sides.unflatten(1, (4, BINS))

    def dense(self) -> tuple[Tensor, Tensor]:
        """Boxes in pixels and class scores, for every cell."""
        return self.boxes(), self.class_logits.float().sigmoid()

    def boxes(self) -> Tensor:
        sides, angles = self.side_logits.float(), self.angle_logits.float()
        return decode(self.coder, sides, angles, self.grid.points, self.grid.strides)


def decode(coder: AxisAlignedCoder, sides: Tensor, angles: Tensor, points: Tensor, strides: Tensor | int) -> Tensor:
    """Boxes in pixels from cells' side and angle logits."""
    bins = torch.arange(BINS, dtype=sides.dtype, device=sides.device)
    distances = (sides.reshape(-1, BINS).softmax(dim=1) * bins).sum(dim=1).reshape(*sides.shape[:-1], 4)
    return coder.decode(points, distances * strides, angles)
