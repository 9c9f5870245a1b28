"""The Muon optimiser, for convolutions."""

import inspect
from typing import Any

import torch
from torch import Tensor

from maizedet.hardware import best_precision
from maizedet.registry import OPTIMIZERS

# Jordan et al.'s quintic, which takes every singular value to about 1 in five rounds.
NEWTON_SCHULZ, ROUNDS = (3.4445, -4.7750, 2.0315), 5
# AdamW's updates have about this RMS, so one rate serves both kinds of step (Liu et al., Muon is Scalable).
UPDATE_RMS = 0.2
NARROWEST = 8


def orthogonalised(matrix: Tensor) -> Tensor:
    """Roughly the nearest matrix whose singular values are all 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    x = (matrix / (matrix.norm() + 1e-12)).to(getattr(torch, best_precision(matrix.device))).contiguous()
    for _ in range(ROUNDS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


@OPTIMIZERS.register_module()
class Muon(torch.optim.AdamW):
    """Steps each dense kernel along its orthogonalised momentum, and everything else as AdamW does.

    PyTorch's own Muon takes only two-dimensional weights. timm's always works in bfloat16, which makes its step
    many times slower on a CPU that lacks that.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            rate, momentum = group['lr'], group['betas'][0]
            for weight in group['params']:
                if weight.grad is None or weight.ndim < 2 or min(weight.shape[:2]) < NARROWEST:
                    continue
                velocity = self.state[weight].setdefault('velocity', torch.zeros_like(weight))
                direction = weight.grad.lerp_(velocity.lerp_(weight.grad, 1 - momentum), momentum).flatten(1)
                size = rate * UPDATE_RMS * max(direction.shape) ** 0.5
                weight.mul_(1 - rate * group['weight_decay']).sub_(
                    orthogonalised(direction).view_as(weight), alpha=size
                )
                weight.grad = None  # AdamW passes over it
        inspect.unwrap(torch.optim.AdamW.step)(self)  # `super().step` would call the step hooks a second time

    def __setstate__(self, state: dict[str, Any]) -> None:
        torch.optim.Optimizer.__setstate__(self, state)  # AdamW's would look for a step count on every kernel
