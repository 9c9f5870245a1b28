"""Box towers trained only where their boxes are read, which among small objects is a small part of a map.

Only BatchNorm needs the other cells. Its batch statistics are estimated from a stratified sample: every cell that is
read, and a few hundred that stand for the rest.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..cells import cell_rows
from .sparse import convolve, dilated, neighbourhoods, row_numbers

SAMPLED_CELLS = 512
# Gathering more than this share of a map is slower than a dense convolution.
LARGEST_SHARE = 0.35
GOLDEN_RATIO = (1 + 5**0.5) / 2


def sampled_towers(towers: Sequence[Any], feature: Tensor, read: Tensor) -> tuple[list[Tensor], Tensor]:
    """Each ``BoxTower``'s (cells, outputs), and the mask of those cells, which holds the (N, H, W) mask ``read``."""
    outer = read | _even_sample(read)
    inner = dilated(outer)
    if (inner.sum() + outer.sum()) / 2 > LARGEST_SHARE * read.numel() or not all(map(_has_plain_norms, towers)):
        return [cell_rows(tower(feature)) for tower in towers], torch.ones_like(read)
    patches = _patches(cell_rows(feature), torch.ones_like(read), inner)
    inner_weights, outer_weights = _weights(dilated(read), inner), _weights(read, outer)
    outputs = []
    for first, second, output in towers:
        hidden = _patches(_block(first, patches, inner_weights), inner, outer)
        outputs.append(convolve(output, _block(second, hidden, outer_weights)))
    return outputs, outer


def _has_plain_norms(tower: Any) -> bool:
    """A frozen or synchronised one is left to its own code."""
    return all(type(block.norm) is nn.BatchNorm2d and block.norm.training for block in (tower[0], tower[1]))


def _even_sample(mask: Tensor) -> Tensor:
    """Steps of the golden ratio favour no row or column. Augmentation moves the photos beneath them."""
    cells = (torch.arange(SAMPLED_CELLS, dtype=torch.float64) * GOLDEN_RATIO % 1 * mask.numel()).long()
    return torch.zeros_like(mask).put_(cells, torch.ones_like(cells, dtype=torch.bool))


def _patches(rows: Tensor, held: Tensor, centres: Tensor) -> Tensor:
    """``rows`` are the cells of ``held``. The images are stacked into one map, with a blank line between them."""
    numbers, mask = (F.pad(maps, (0, 0, 0, 1)).flatten(0, 1) for maps in (row_numbers(held), centres))
    return neighbourhoods(rows, numbers, mask)


def _weights(certain: Tensor, taken: Tensor) -> Tensor:
    """The share of the map that each taken cell stands for."""
    others = (certain.numel() - certain.sum()) / (taken.sum() - certain.sum()).clamp(min=1)
    return torch.where(certain[taken], 1, others) / certain.numel()


def _block(block: Any, patches: Tensor, weights: Tensor) -> Tensor:
    """A ``ConvBlock`` in training, on weighted rows."""
    values, norm = convolve(block.conv, patches).float(), block.norm
    with torch.autocast(values.device.type, enabled=False):
        mean = weights @ values
        centred = values - mean
        variance = weights @ centred.square()
        with torch.no_grad():
            norm.running_mean.lerp_(mean, norm.momentum)
            norm.running_var.lerp_(variance, norm.momentum)
            norm.num_batches_tracked += 1
        return block.activation(torch.addcmul(norm.bias, centred, norm.weight * (variance + norm.eps).rsqrt()))
