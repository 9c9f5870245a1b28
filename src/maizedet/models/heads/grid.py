"""The cells of all levels, numbered level after level and row by row."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Grid:
    def __init__(self, maps: Sequence[Tensor], level_strides: Sequence[int]) -> None:
        device = maps[0].device
        self.level_strides = level_strides
        self.shapes = [(level.shape[2], level.shape[3]) for level in maps]
        points, strides = [], []
        for (height, width), stride in zip(self.shapes, level_strides, strict=True):
            y, x = torch.meshgrid(
                torch.arange(height, device=device), torch.arange(width, device=device), indexing='ij'
            )
            points.append((torch.stack((x, y), dim=2).flatten(0, 1) + 0.5) * stride)
            strides.append(torch.full_like(points[-1][:, :1], stride))
        self.points, self.strides = torch.cat(points), torch.cat(strides)

    def cells_within(self, centres: Tensor, reach: Tensor) -> tuple[Tensor, Tensor]:
        """Every pair (window, cell) whose point is within ``reach`` of the window's centre, sorted by window.

        The cost follows the windows' area and not the image's, which keeps small targets cheap.
        """
        sizes = torch.tensor(self.shapes, device=centres.device).flip(1)
        strides = centres.new_tensor(self.level_strides)[:, None]
        first = ((centres - reach)[:, None] / strides - 0.5).ceil().long().clamp(min=0)
        last = ((centres + reach)[:, None] / strides - 0.5).floor().long().minimum(sizes - 1)
        spans = (last - first + 1).clamp(min=0)
        level_starts = sizes.prod(1).cumsum(0) - sizes.prod(1)
        corner_cells = (level_starts + first[..., 1] * sizes[:, 0] + first[..., 0]).flatten()

        counts = spans.prod(2).flatten()
        patch = torch.repeat_interleave(counts)
        step = torch.arange(len(patch), device=patch.device) - (counts.cumsum(0) - counts)[patch]
        patch_width, level_width = spans[..., 0].flatten()[patch], sizes[:, 0][patch % len(sizes)]
        return patch // len(sizes), corner_cells[patch] + step // patch_width * level_width + step % patch_width
