"""The differentiable overlap of axis-aligned boxes. That of oriented ones is ``core.iou.prob_iou``."""

from math import pi

import torch
from torch import Tensor

EPS = 1e-7


def complete_iou(first: Tensor, second: Tensor) -> Tensor:
    """IoU of paired ``(cx, cy, w, h)`` boxes, less penalties for distance and shape (Zheng et al., Distance-IoU)."""
    (x, y, width, height), (other_x, other_y, other_width, other_height) = first.T.contiguous(), second.T.contiguous()

    def shared_and_spanned(gap: Tensor, side: Tensor, other_side: Tensor) -> tuple[Tensor, Tensor]:
        spanned = (gap.abs() + (side + other_side) / 2).maximum(side.maximum(other_side))
        return (side + other_side - spanned).clamp(min=0), spanned

    dx, dy = x - other_x, y - other_y
    shared_x, spanned_x = shared_and_spanned(dx, width, other_width)
    shared_y, spanned_y = shared_and_spanned(dy, height, other_height)
    iou = shared_x * shared_y / (width * height + other_width * other_height - shared_x * shared_y + EPS)
    distance = (dx**2 + dy**2) / (spanned_x**2 + spanned_y**2 + EPS)
    shape = 4 / pi**2 * (torch.atan(width / (height + EPS)) - torch.atan(other_width / (other_height + EPS))) ** 2
    return iou - distance - shape * (shape / ((1 - iou).clamp(min=0) + shape + EPS)).detach()
