"""The cells of all levels, numbered level after level and row by row."""

from collections.abc import Sequence

import numpy as np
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

    def windows(self, centres: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The patch of cells within ``reach`` of each centre, on each level: (centres, levels, 4).

        A patch is its first cell, its width, its level's width and its number of cells. This runs on the host, where
        the labels are, so that the device's work has a size that is known without waiting for it.
        """
        sizes, strides = np.array(self.shapes)[:, ::-1], np.array(self.level_strides, np.float32)[:, None]
        first = np.ceil((centres - reach)[:, None] / strides - 0.5).astype(int).clip(min=0)
        last = np.minimum(np.floor((centres + reach)[:, None] / strides - 0.5).astype(int), sizes - 1)
        spans, level_cells = (last - first + 1).clip(min=0), sizes.prod(axis=1)
        first_cells = level_cells.cumsum() - level_cells + first[..., 1] * sizes[:, 0] + first[..., 0]
        level_widths = np.broadcast_to(sizes[:, 0], first_cells.shape)
        return np.stack((first_cells, spans[..., 0], level_widths, spans.prod(axis=2)), axis=2)

    def cells_in(self, windows: np.ndarray) -> tuple[Tensor, Tensor]:
        """Every pair (centre, cell) of those windows, sorted by centre.

        The cost follows the windows' area and not the image's, which keeps small targets cheap.
        """
        table = torch.from_numpy(windows.reshape(-1, 4)).to(self.points.device, non_blocking=True)
        first_cells, widths, level_widths, counts = table.T.contiguous()
        pairs, ends = torch.arange(int(windows[..., 3].sum()), device=table.device), counts.cumsum(0)
        patch = torch.searchsorted(ends, pairs, right=True)
        step, width = pairs - (ends - counts)[patch], widths[patch]
        return patch // len(self.shapes), first_cells[patch] + step // width * level_widths[patch] + step % width
