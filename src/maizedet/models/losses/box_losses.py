"""Losses on the positive cells. Boxes and distances are in strides; each loss is a weighted sum over cells."""

import torch
from torch import Tensor, nn

from maizedet.core.iou import prob_iou
from maizedet.registry import MODELS

from .overlaps import complete_iou


class WeightedLoss(nn.Module):
    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, found: Tensor, wanted: Tensor, weights: Tensor) -> Tensor:
        return self.loss_weight * (self.per_cell(found, wanted) * weights).sum()

    def per_cell(self, found: Tensor, wanted: Tensor) -> Tensor:
        raise NotImplementedError


@MODELS.register_module()
class CIoULoss(WeightedLoss):
    def per_cell(self, found: Tensor, wanted: Tensor) -> Tensor:
        return 1 - complete_iou(found, wanted)


@MODELS.register_module()
class ProbIoULoss(WeightedLoss):
    """``variance_floor`` keeps the gradient of very thin boxes in bounds."""

    def __init__(self, loss_weight: float = 1.0, variance_floor: float = 0.01) -> None:
        super().__init__(loss_weight)
        self.variance_floor = variance_floor

    def per_cell(self, found: Tensor, wanted: Tensor) -> Tensor:
        return 1 - prob_iou(found, wanted, torch, self.variance_floor)


@MODELS.register_module()
class AngleLoss(WeightedLoss):
    """Teaches the angle of near-squares, whose Gaussians are circles and so give ProbIoU nothing to follow."""

    def per_cell(self, found: Tensor, wanted: Tensor) -> Tensor:
        squareness = torch.exp(-(torch.log(wanted[:, 2] / wanted[:, 3]) ** 2) / 9)
        return squareness * torch.sin(2 * (found[:, 4] - wanted[:, 4])) ** 2


@MODELS.register_module()
class DistributionFocalLoss(WeightedLoss):
    """Cross-entropy against the two bins on either side of each distance (Li et al., Generalized Focal Loss)."""

    def per_cell(self, found: Tensor, wanted: Tensor) -> Tensor:
        bins = torch.arange(found.shape[-1], device=found.device)
        shares = (1 - (wanted.clamp(0, len(bins) - 1.01)[..., None] - bins).abs()).clamp(min=0)
        return -(shares * found.log_softmax(dim=-1)).sum(dim=-1).mean(dim=-1)
