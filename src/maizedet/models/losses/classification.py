"""Losses on class logits."""

from torch import Tensor
from torch.nn import functional as F

from maizedet.registry import MODELS

from .base import WeightedLoss


@MODELS.register_module()
class SoftLabelBCELoss(WeightedLoss):
    """Binary cross-entropy against a label from 0 to 1 for each class."""

    def unreduced(self, predicted: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(predicted, target, reduction='none')


@MODELS.register_module()
class SmoothedCrossEntropyLoss(WeightedLoss):
    """A softmax sees only the differences between a cell's logits, and leaves their common level to the main loss."""

    def __init__(self, loss_weight: float = 1.0, label_smoothing: float = 0.05) -> None:
        super().__init__(loss_weight)
        self.label_smoothing = label_smoothing

    def unreduced(self, predicted: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy(predicted, target, reduction='none', label_smoothing=self.label_smoothing)
