"""Maps as lists of cells."""

from torch import Tensor


def cell_rows(maps: Tensor) -> Tensor:
    """(N, C, H, W) maps as (N x H x W, C)."""
    return maps.permute(0, 2, 3, 1).flatten(0, 2)
