"""Which cells learn which target (Feng et al., TOOD)."""

from typing import NamedTuple

import torch
from torch import Tensor

from maizedet.labels.sizes import MIN_BOX_PIXELS
from maizedet.registry import TASK_UTILS

from .coders import AxisAlignedCoder
from .grid import Grid
from .predictions import Predictions


class Targets(NamedTuple):
    """The objects of a whole batch, with the index of each one's image. ``host_boxes`` are the boxes on the CPU."""

    boxes: Tensor
    labels: Tensor
    images: Tensor
    host_boxes: Tensor


class Candidates(NamedTuple):
    """Pairs of a target and a place near it, and whether that is inside it. At most ``most_positives`` are taken."""

    targets: Tensor
    places: Tensor
    inside: Tensor
    most_positives: int


class Assignment(NamedTuple):
    """The positive places, with each one's target and soft label. Rows with a soft label of 0 fill it up."""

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
    whole batch is one list of (target, cell) pairs, and nothing waits for the device. A target looks for cells as if
    its sides were at least the second-finest stride, so that a tiny one gets some too.
    """

    def __init__(self, topk: int = 10, alpha: float = 0.5, beta: float = 6.0) -> None:
        self.topk, self.alpha, self.beta = topk, alpha, beta

    @torch.no_grad()
    def __call__(self, predictions: Predictions, targets: Targets, candidates: Candidates) -> Assignment:
        owners, places, inside, most_positives = candidates
        all_places, target_count = predictions.class_logits.shape[:2].numel(), len(targets.boxes)
        boxes = predictions.at(places)[0] if len(places) < all_places else predictions.boxes().flatten(0, 1)[places]
        overlaps = predictions.coder.overlap(boxes, targets.boxes[owners]).clamp(min=0).abs()
        scores = predictions.class_logits.flatten(0, 1)[places, targets.labels[owners]].float().sigmoid()
        alignment = scores**self.alpha * overlaps**self.beta
        taken = inside & (_ranks(torch.where(inside, owners, target_count), alignment) < self.topk)

        # A place that several targets take goes to the one, of all that hold it, which it overlaps most.
        pairs, by_place = torch.arange(len(places), device=places.device), places.new_zeros(all_places)
        contested = by_place.index_add(0, places, taken.long())[places] > 1
        claims = ((overlaps.view(torch.int32).long() << 32) + len(pairs) - pairs) * inside
        taken = torch.where(contested, claims == by_place.scatter_reduce(0, places, claims, 'amax')[places], taken)

        # Selecting by the mask would wait for the device. Slot 0 collects the pairs that were not taken.
        slots = pairs.new_full((most_positives + 1,), -1).scatter_(0, taken.cumsum(0) * taken, pairs)[1:]
        chosen, is_positive = slots.clamp(min=0), slots >= 0
        owners, overlaps, alignment = owners[chosen], overlaps[chosen] * is_positive, alignment[chosen] * is_positive
        nothing = overlaps.new_zeros(target_count)
        best_overlap = nothing.scatter_reduce(0, owners, overlaps, 'amax')[owners]
        best_alignment = nothing.scatter_reduce(0, owners, alignment, 'amax')[owners]
        return Assignment(places[chosen], owners, alignment * best_overlap / (best_alignment + 1e-9))

    @torch.no_grad()
    def candidates(self, grid: Grid, coder: AxisAlignedCoder, targets: Targets) -> Candidates:
        regions, on_host = (_grown(boxes, grid.level_strides[1]) for boxes in (targets.boxes, targets.host_boxes))
        windows = grid.windows(on_host[:, :2].numpy(), coder.reach(on_host).numpy())
        owners, cells = grid.cells_in(windows)
        regions = regions[owners]
        inside = (coder.offsets(grid.points[cells], regions).abs() < regions[:, 2:4] / 2).all(dim=1)
        if coder.oriented:
            inside &= (targets.boxes[:, 2:4] >= MIN_BOX_PIXELS).all(dim=1)[owners]
        most_positives = int(windows[..., 3].sum(axis=1).clip(max=self.topk).sum())
        return Candidates(owners, targets.images[owners] * len(grid.points) + cells, inside, most_positives)


def _grown(boxes: Tensor, least_side: float) -> Tensor:
    return torch.cat((boxes[:, :2], boxes[:, 2:4].clamp(min=least_side), boxes[:, 4:]), dim=1)
