"""Losses on the positive cells. Boxes are ``(x1, y1, x2, y2)`` or ``(cx, cy, w, h, angle)``."""

import torch
from mmdet.structures.bbox import bbox_xyxy_to_cxcywh
from torch import Tensor

from maizedet.core.iou import prob_iou
from maizedet.registry import MODELS

from .base import WeightedLoss
from .overlaps import complete_iou

VARIANCE_FLOOR = 0.01  # keeps the gradient of very thin boxes in bounds


@MODELS.register_module()
class CIoULoss(WeightedLoss):
    """One less the complete IoU of axis-aligned boxes."""

    def unreduced(self, predicted: Tensor, target: Tensor) -> Tensor:
        return 1 - complete_iou(bbox_xyxy_to_cxcywh(predicted), bbox_xyxy_to_cxcywh(target))


@MODELS.register_module()
class ProbIoULoss(WeightedLoss):
    """One less the similarity of oriented boxes as Gaussians."""

    def unreduced(self, predicted: Tensor, target: Tensor) -> Tensor:
        return 1 - prob_iou(predicted, target, torch, VARIANCE_FLOOR)


@MODELS.register_module()
class AngleLoss(WeightedLoss):
    """Teaches the angle of near-squares, whose Gaussians are circles and so give ProbIoU nothing to follow."""

    def unreduced(self, predicted: Tensor, target: Tensor) -> Tensor:
        squareness = torch.exp(-(torch.log(target[:, 2] / target[:, 3]) ** 2) / 9)
        return squareness * torch.sin(2 * (predicted[:, 4] - target[:, 4])) ** 2


@MODELS.register_module()
class DistributionFocalLoss(WeightedLoss):
    """Cross-entropy against the two bins on either side of each distance (Li et al., Generalized Focal Loss)."""

    def unreduced(self, predicted: Tensor, target: Tensor) -> Tensor:
        bins = torch.arange(predicted.shape[-1], device=predicted.device)
        shares = (1 - (target[..., None] - bins).abs()).clamp(min=0)
        return -(shares * predicted.log_softmax(dim=-1)).sum(dim=-1)
