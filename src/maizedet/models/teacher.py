"""Distillation from a frozen ImageNet backbone."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

RIDGE = 0.01
# The teacher sees no more of a batch than this, which bounds its cost.
MOST_PIXELS = 4 * 640 * 640


def _cells(maps: Tensor) -> Tensor:
    """(cells, channels), each channel centred, and all scaled together to a mean variance of 1."""
    rows = maps.permute(0, 2, 3, 1).flatten(0, 2).float()
    rows = rows - rows.mean(dim=0)
    return rows * (rows.square().mean() + 1e-12).rsqrt()


def unexplained(student: Tensor, teacher: Tensor) -> Tensor:
    """The share of the teacher's variance that the best linear map from the student's channels leaves over."""
    with torch.autocast(student.device.type, enabled=False):
        known, wanted = _cells(student), _cells(teacher)
        with torch.no_grad():  # the map is at its optimum, so the gradient through it is next to nothing
            covariance = known.T @ known
            covariance.diagonal().add_(RIDGE * len(known))
            mapping = torch.linalg.solve(covariance, known.T @ wanted)
        return (known @ mapping - wanted).square().mean()


class Teacher:
    """Asks a backbone's maps at strides 8 to 32 to hold what a pretrained one sees in the same images.

    The map between the two is solved for each batch, so nothing is added to the model or its checkpoints.
    """

    def __init__(self, backbone: nn.Module, weight: float) -> None:
        self.backbone, self.weight = backbone.eval(), weight

    def __call__(self, images: Tensor, features: Sequence[Tensor]) -> Tensor:
        count = max(1, MOST_PIXELS // images[0, 0].numel())
        with torch.no_grad():
            wanted = self.backbone(images[:count])
        shares = [unexplained(own[:count], other) for own, other in zip(features[1:], wanted[1:], strict=True)]
        return self.weight * torch.stack(shares).mean()
