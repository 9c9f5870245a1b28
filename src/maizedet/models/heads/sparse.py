"""Box towers run only at the cells that pass the score threshold. The result equals the dense one."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..cells import cell_rows

KERNEL_ROWS, KERNEL_COLUMNS = [0, 0, 0, 1, 1, 1, 2, 2, 2], [0, 1, 2] * 3


def neighbourhoods(rows: Tensor, numbers: Tensor, mask: Tensor) -> Tensor:
    """(cells, 9 x channels) round each cell of ``mask``. ``numbers`` maps the level's cells to ``rows``, from 1."""
    padded, cells = F.pad(numbers, (1, 1, 1, 1)), mask.nonzero()
    ys, xs = cells[:, :1] + cells.new_tensor(KERNEL_ROWS), cells[:, 1:] + cells.new_tensor(KERNEL_COLUMNS)
    taken = padded.flatten().index_select(0, (ys * padded.shape[1] + xs).flatten())
    return (rows.index_select(0, (taken - 1).clamp(min=0)) * (taken > 0)[:, None]).reshape(-1, 9 * rows.shape[1])


def convolve(conv: Any, patches: Tensor) -> Tensor:
    """A convolution's (cells, outputs), from the patch round each cell."""
    products = patches @ conv.weight.permute(2, 3, 1, 0).flatten(0, 2)
    return products if conv.bias is None else products + conv.bias


def dilated(masks: Tensor) -> Tensor:
    """(N, H, W) masks with the neighbours of their cells."""
    return F.max_pool2d(masks[None].float(), 3, 1, 1)[0] > 0


def row_numbers(mask: Tensor) -> Tensor:
    """At each true cell, its number among them, from 1."""
    return mask.flatten().long().cumsum(0).view_as(mask)


def sparse_towers(towers: Sequence[Any], feature: Tensor, passing: Tensor) -> list[Tensor]:
    """Each fused ``BoxTower``'s (cells, outputs) at the true cells of an (H, W) mask, for a batch of one.

    The first layer runs once on each cell that the second will read, so the work never exceeds the dense form's.
    """
    near = dilated(passing[None])[0]
    patches, outputs = neighbourhoods(cell_rows(feature), row_numbers(torch.ones_like(near)), near), []
    for first, second, output in towers:
        hidden = neighbourhoods(first.activation(convolve(first.conv, patches)), row_numbers(near), passing)
        outputs.append(convolve(output, second.activation(convolve(second.conv, hidden))))
    return outputs
