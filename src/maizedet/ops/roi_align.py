"""RoIAlign and its rotated form, with the arguments of mmcv's compiled operators. Each fills ``out``."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from maizedet.core.errors import UserError

# Where mmcv would choose the samples of a rotated bin from the region's size.
DEFAULT_SAMPLES = 2


def _pooled(
    maps: Tensor,
    rois: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> Tensor:
    from torchvision.ops import roi_align

    if pool_mode != 1:
        raise UserError("RoIAlign's pool_mode='max' needs a compiled mmcv")
    return roi_align(maps, rois, (aligned_height, aligned_width), spatial_scale, sampling_ratio, aligned)


def _rotated_pooled(
    maps: Tensor,
    rois: Tensor,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
    clockwise: bool,
) -> Tensor:
    """Each roi is (image, cx, cy, w, h, angle). A bin is the mean of a square of bilinear samples."""
    samples, (height, width) = sampling_ratio or DEFAULT_SAMPLES, maps.shape[2:]
    centres, sides = rois[:, 1:3] * spatial_scale - 0.5 * aligned, rois[:, 3:5] * spatial_scale
    sides, angles = sides if aligned else sides.clamp(min=1), rois[:, 5, None, None] * (1 if clockwise else -1)
    along, across = (
        ((torch.arange(bins * samples, device=rois.device) + 0.5) / (bins * samples) - 0.5) * sides[:, axis, None]
        for axis, bins in enumerate((pooled_width, pooled_height))
    )
    x = centres[:, 0, None, None] + along[:, None] * angles.cos() - across[:, :, None] * angles.sin()
    y = centres[:, 1, None, None] + along[:, None] * angles.sin() + across[:, :, None] * angles.cos()
    inside = (x >= -1) & (x <= width) & (y >= -1) & (y <= height)
    grid = torch.stack(((2 * x + 1) / width - 1, (2 * y + 1) / height - 1), dim=3)
    pooled = maps.new_zeros(len(rois), maps.shape[1], pooled_height, pooled_width)
    for image in rois[:, 0].long().unique().tolist():
        own = rois[:, 0] == image
        points = grid[own].flatten(0, 1)[None]
        values = F.grid_sample(maps[image, None], points, padding_mode='border', align_corners=False)[0]
        values = values.unflatten(1, (-1, pooled_height * samples)).transpose(0, 1) * inside[own, None]
        pooled[own] = F.avg_pool2d(values, samples)
    return pooled


def _fill_gradient(pool: Callable[[Tensor], Tensor], gradient: Tensor, out: Tensor) -> None:
    """Pooling is linear in the maps, so their values do not matter."""
    with torch.enable_grad():
        maps = torch.zeros_like(out, requires_grad=True)
        if (pooled := pool(maps)).requires_grad:
            out.copy_(torch.autograd.grad(pooled, maps, gradient)[0])


def forward(maps: Tensor, rois: Tensor, out: Tensor, argmax_y: Tensor, argmax_x: Tensor, **settings: Any) -> None:
    out.copy_(_pooled(maps, rois, **settings))


def backward(gradient: Tensor, rois: Tensor, argmax_y: Tensor, argmax_x: Tensor, out: Tensor, **settings: Any) -> None:
    _fill_gradient(partial(_pooled, rois=rois, **settings), gradient, out)


def rotated_forward(maps: Tensor, rois: Tensor, out: Tensor, **settings: Any) -> None:
    out.copy_(_rotated_pooled(maps, rois, **settings))


def rotated_backward(gradient: Tensor, rois: Tensor, out: Tensor, **settings: Any) -> None:
    _fill_gradient(partial(_rotated_pooled, rois=rois, **settings), gradient, out)
