"""A photo's pooled backbone features: what it looks like to the network, wherever things lie in it."""

from collections.abc import Sequence
from math import ceil, log2

import torch
from torch import Tensor, nn

from maizedet.core.letterbox import SIZE_MULTIPLE
from maizedet.runtime.feature_summary import MAX_CHANNELS

# Finer maps take long to pool, and coarser ones have learned to ignore how a photo looks.
STRIDES = (8, 16)
CELL_SPACING = 16  # in pixels; closer cells add time and little else
LEAST_DEVIATION = 0.01


def pool_features(backbone: nn.Module, maps: Sequence[Tensor], input_height: int, padding: int) -> list[Tensor]:
    """Two vectors for each of two levels of one image: its channels' means at unit length, and their log deviations.

    The border that may be padding is left out. An image with nothing within that border gives NaN.
    """
    strides = getattr(backbone, 'out_strides', None) or [2 ** round(log2(input_height / one.shape[2])) for one in maps]
    groups = []
    for wanted in STRIDES:
        stride, level = min(zip(strides, maps, strict=True), key=lambda pair: abs(log2(pair[0] / wanted)))
        border, step = ceil((padding + SIZE_MULTIPLE // 2) / stride), max(1, CELL_SPACING // stride)
        cells = level[:, :, border:-border:step, border:-border:step]
        if cells.shape[1] > MAX_CHANNELS:  # an export would keep even a slice that cuts nothing
            cells = cells[:, :MAX_CHANNELS]
        mean, mean_square = cells.mean((0, 2, 3)), (cells * cells).mean((0, 2, 3))
        deviation = (mean_square - mean * mean).relu().sqrt()
        groups += [mean / torch.linalg.vector_norm(mean, dim=0), torch.log(deviation + LEAST_DEVIATION)]
    return groups
