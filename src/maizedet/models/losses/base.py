"""MMDetection's way of calling a loss.

It has some of our losses too, but importing any of its own takes all its models with it, which would add seconds to
opening a checkpoint.
"""

from abc import abstractmethod

from torch import Tensor, nn


class WeightedLoss(nn.Module):
    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(
        self, predicted: Tensor, target: Tensor, weight: Tensor | None = None, avg_factor: Tensor | float | None = None
    ) -> Tensor:
        """The weighted sum over ``avg_factor``, or else the mean. A box may have a weight for each coordinate."""
        losses = self.unreduced(predicted, target)
        if weight is not None:
            losses = losses * (weight.mean(dim=-1) if weight.ndim > losses.ndim else weight)
        return self.loss_weight * losses.sum() / (max(1, losses.numel()) if avg_factor is None else avg_factor)

    @abstractmethod
    def unreduced(self, predicted: Tensor, target: Tensor) -> Tensor: ...
