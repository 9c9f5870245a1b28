"""Box towers run only at the cells that pass the score threshold. The result equals the dense one."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

KERNEL_ROWS, KERNEL_COLUMNS = [0, 0, 0, 1, 1, 1, 2, 2, 2], [0, 1, 2] * 3


def _neighbourhoods(rows: Tensor, slots: Tensor, mask: Tensor) -> Tensor:
    """(cells, 9 x channels) round each cell of ``mask``. ``slots`` maps the level's cells to ``rows``, from 1."""
    padded, cells = F.pad(slots, (1, 1, 1, 1)), mask.nonzero()
    ys, xs = cells[:, :1] + cells.new_tensor(KERNEL_ROWS), cells[:, 1:] + cells.new_tensor(KERNEL_COLUMNS)
    taken = padded.flatten().index_select(0, (ys * padded.shape[1] + xs).flatten())
    return (rows.index_select(0, (taken - 1).clamp(min=0)) * (taken > 0)[:, None]).reshape(-1, 9 * rows.shape[1])


def _apply(conv: Any, patches: Tensor) -> Tensor:
    return patches @ conv.weight.permute(2, 3, 1, 0).flatten(0, 2) + conv.bias


def _slots(mask: Tensor) -> Tensor:
    return mask.flatten().long().cumsum(0).view_as(mask)


def sparse_towers(towers: Sequence[Any], feature: Tensor, passing: Tensor) -> list[Tensor]:
    """Each fused ``BoxTower``'s (cells, outputs) at the true cells of an (H, W) mask, for a batch of one.

    The first layer runs once on each cell that the second will read, so the work never exceeds the dense form's.
    """
    near = F.max_pool2d(passing[None, None].float(), 3, 1, 1)[0, 0] > 0
    rows = feature.permute(0, 2, 3, 1).reshape(-1, towers[0][0].conv.in_channels)
    patches, outputs = _neighbourhoods(rows, _slots(torch.ones_like(near)), near), []
    for first, second, output in towers:
        hidden = _neighbourhoods(first.activation(_apply(first.conv, patches)), _slots(near), passing)
        outputs.append(_apply(output, second.activation(_apply(second.conv, hidden))))
    return outputs
