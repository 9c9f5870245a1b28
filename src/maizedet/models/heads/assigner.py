"""Which cells learn which target (Feng et al., TOOD)."""

from typing import NamedTuple

import torch
from torch import Tensor

from maizedet.registry import TASK_UTILS

from .predictions import Predictions


class Targets(NamedTuple):
    """The objects of a whole batch, with the index of each one's image."""

    boxes: Tensor
    labels: Tensor
    images: Tensor


class Assignment(NamedTuple):
    """The positive places, with each one's target and soft label."""

    places: Tensor
    targets: Tensor
    quality: Tensor


def _ranks(groups: Tensor, values: Tensor) -> Tensor:
    """Each value's rank within its group, 0 for the largest. Values are float32 and not negative."""
    # Such floats sort as their bits do, so one integer sort orders by group and then by falling value.
    order = ((groups << 32) - values.view(torch.int32)).argsort(stable=True)
    sorted_groups = groups[order]
    ranks = torch.arange(len(order), device=order.device) - torch.searchsorted(sorted_groups, sorted_groups)
    return torch.empty_like(ranks).scatter_(0, order, ranks)


@TASK_UTILS.register_module()
class BatchTaskAlignedAssigner:
    """Each target takes the ``topk`` cells inside it that rank best by ``score ** alpha * overlap ** beta``.

    MMDetection's takes one image at a time, builds a targets-by-cells matrix, and knows no oriented boxes. Here the
    whole batch is one list of (target, cell) pairs. With ``grow_small_targets``, a target looks for cells as if its
    sides were at least the second-finest stride.
    """

    def __init__(self, topk: int = 10, alpha: float = 0.5, beta: float = 6.0, grow_small_targets: bool = True) -> None:
        self.topk, self.alpha, self.beta, self.grow_small_targets = topk, alpha, beta, grow_small_targets

    @torch.no_grad()
    def __call__(self, predictions: Predictions, targets: Targets) -> Assignment:
        owners, pair_places = self.candidates(predictions, targets)
        places, slots = pair_places.unique(return_inverse=True)
        overlaps = predictions.coder.overlap(predictions.at(places)[0][slots], targets.boxes[owners]).clamp(min=0).abs()
        scores = predictions.class_logits.flatten(0, 1)[pair_places, targets.labels[owners]].float().sigmoid()
        alignment = scores**self.alpha * overlaps**self.beta

        taken = _ranks(owners, alignment) < self.topk
        contested = (torch.bincount(slots[taken], minlength=len(places)) > 1)[slots]
        taken[contested] = _ranks(slots[contested], overlaps[contested]) == 0

        owners, overlaps, alignment = owners[taken], overlaps[taken], alignment[taken]
        nothing = overlaps.new_zeros(len(targets.boxes))
        best_overlap = nothing.scatter_reduce(0, owners, overlaps, 'amax')[owners]
        best_alignment = nothing.scatter_reduce(0, owners, alignment, 'amax')[owners]
        return Assignment(pair_places[taken], owners, alignment * best_overlap / (best_alignment + 1e-9))

    def candidates(self, predictions: Predictions, targets: Targets) -> tuple[Tensor, Tensor]:
        """Each pair of a target and a place inside it."""
        grid, coder, regions = predictions.grid, predictions.coder, targets.boxes.clone()
        if self.grow_small_targets:
            regions[:, 2:4].clamp_(min=grid.level_strides[1])
        owners, cells = grid.cells_within(regions[:, :2], coder.reach(regions))
        regions = regions[owners]
        inside = (coder.offsets(grid.points[cells], regions).abs() < regions[:, 2:4] / 2).all(dim=1)
        if coder.oriented:
            inside &= (targets.boxes[:, 2:4] >= 2).all(dim=1)[owners]
        owners = owners[inside]
        return owners, targets.images[owners] * len(grid.points) + cells[inside]
