"""YOLO11's head, axis-aligned or oriented as its coder says."""

from collections.abc import Sequence
from functools import partial
from math import log
from typing import Any

import torch
from mmdet.structures import DetDataSample
from torch import Tensor, nn

from maizedet.registry import MODELS

from ..blocks import ConvBlock
from .base import DenseHead, LevelOutput, all_cells
from .grid import Grid
from .predictions import BINS, Predictions
from .sampled import sampled_towers
from .sparse import row_numbers, sparse_towers


class ClassOutput(nn.Conv2d):
    """One logit for each class. A level with this stride initially expects five objects in a 640-pixel image."""

    keep_float = True  # 256 levels would tie the scores

    def __init__(self, in_channels: int, num_classes: int, stride: int) -> None:
        super().__init__(in_channels, num_classes, 1)
        nn.init.constant_(self.get_parameter('bias'), log(5 / num_classes / (640 / stride) ** 2))


class SideOutput(nn.Conv2d):
    """Logits over the distance to each of the four sides. ``initial_distance`` is ``DenseHead``'s."""

    def __init__(self, in_channels: int, initial_distance: float | None = None) -> None:
        super().__init__(in_channels, 4 * BINS, 1)
        fall = log(1 + 1 / initial_distance) if initial_distance else 0  # a geometric distribution with that mean
        self.bias = nn.Parameter(1 - fall * torch.arange(BINS, dtype=torch.float32).repeat(4))


class BoxTower(nn.Sequential):
    """Two 3 x 3 convolutions and an output, so a cell's result depends on its 5 x 5 neighbourhood alone."""

    def __init__(self, in_channels: int, output: nn.Conv2d, activation: str) -> None:
        hidden, block = output.in_channels, partial(ConvBlock, kernel_size=3, activation=activation)
        super().__init__(block(in_channels, hidden), block(hidden, hidden), output)


def _separable_tower(in_channels: int, output: nn.Conv2d, activation: str) -> nn.Sequential:
    hidden, block = output.in_channels, partial(ConvBlock, activation=activation)
    return nn.Sequential(
        block(in_channels, in_channels, 3, groups=in_channels),
        block(in_channels, hidden),
        block(hidden, hidden, 3, groups=hidden),
        block(hidden, hidden),
        output,
    )


@MODELS.register_module()
class YOLO11Head(DenseHead):
    """Separate towers for classes, sides and angle on every level. The finest level's width sets theirs.

    Args:
        in_channels: Those of each level.
        activation: ``SiLU`` or ``ReLU``.
        sample_box_towers: Where objects cover little of a batch, training on a CPU runs the box towers only round
            them, and estimates those towers' BatchNorm statistics from a sample of the other cells.
        shared: The arguments of ``DenseHead``.
    """

    def __init__(
        self, in_channels: Sequence[int], activation: str = 'SiLU', sample_box_towers: bool = True, **shared: Any
    ) -> None:
        super().__init__(**shared)
        self.sample_box_towers = sample_box_towers
        finest, classes = in_channels[0], self.num_classes
        self.class_towers = nn.ModuleList(
            _separable_tower(width, ClassOutput(max(finest, min(classes, 100)), classes, stride), activation)
            for width, stride in zip(in_channels, self.strides, strict=True)
        )
        self.side_towers = nn.ModuleList(
            BoxTower(width, SideOutput(max(64, finest // 4), self.initial_distance), activation)
            for width in in_channels
        )
        self.angle_towers = nn.ModuleList(
            BoxTower(width, nn.Conv2d(finest // 4, 1, 1), activation)
            for width in in_channels
            if self.bbox_coder.oriented
        )
        if getattr(self.bbox_coder, 'nearest_form', False):
            for tower in self.angle_towers:
                nn.init.constant_(tower.get_parameter('2.bias'), self.bbox_coder.LEVEL_LOGIT)

    def forward(self, features: Sequence[Tensor]) -> list[LevelOutput]:
        outputs = []
        for level, feature in enumerate(features):
            classes = self.class_towers[level](feature)
            angles = self.angle_towers[level](feature) if self.bbox_coder.oriented else classes[:, :0]
            outputs.append(LevelOutput(classes, self.side_towers[level](feature), angles))
        return outputs

    def loss(self, features: Sequence[Tensor], data_samples: Sequence[DetDataSample]) -> dict[str, Tensor]:
        device = features[0].device
        # Sampling passes by `forward`, which a subclass or a hook may change. A GPU would wait for the masks.
        is_plain = type(self) is YOLO11Head and not (self._forward_pre_hooks or self._forward_hooks)
        if not (self.sample_box_towers and self.training and is_plain and device.type == 'cpu'):
            return super().loss(features, data_samples)
        grid = Grid(features, self.strides)
        with torch.autocast('cpu', enabled=False):
            targets = self._targets([sample.gt_instances for sample in data_samples], device)
            candidates = self.assigner.candidates(grid, self.bbox_coder, targets)
        read = torch.zeros(len(data_samples), len(grid.points), dtype=torch.bool)
        read.view(-1)[candidates.places[candidates.inside]] = True
        is_crowded = len(candidates.places) >= read.numel()  # the assigner then decodes every cell
        predictions = self.gather(self(features)) if is_crowded else self._sampled_predictions(features, grid, read)
        with torch.autocast('cpu', enabled=False):
            return self._losses(predictions, targets, candidates)

    def _sampled_predictions(self, features: Sequence[Tensor], grid: Grid, read: Tensor) -> Predictions:
        """With every class logit, and with boxes at least where the (images, cells) mask ``read`` is true."""
        classes, boxes, box_rows, first_row = [], [], [], 0
        by_level = read.split([height * width for height, width in grid.shapes], dim=1)
        for level, (feature, mask) in enumerate(zip(features, by_level, strict=True)):
            classes.append(self.class_towers[level](feature))
            outputs, taken = sampled_towers(self._box_towers(level), feature, mask.unflatten(1, grid.shapes[level]))
            box_rows.append(row_numbers(taken).flatten(1).clamp(min=1) - 1 + first_row)
            boxes.append(_sides_and_angles(outputs))
            first_row += len(outputs[0])
        sides, angles = (torch.cat(rows)[None] for rows in zip(*boxes, strict=True))
        return Predictions(all_cells(classes), sides, angles, grid, self.bbox_coder, torch.cat(box_rows, 1).flatten())

    def classify(self, level: int, feature: Tensor) -> tuple[Tensor, Tensor]:
        return self.class_towers[level](feature), feature

    def locate(self, level: int, feature: Tensor, passing: Tensor) -> tuple[Tensor, Tensor]:
        return _sides_and_angles(sparse_towers(self._box_towers(level), feature, passing))

    def _box_towers(self, level: int) -> list[nn.Module]:
        return [kind[level] for kind in (self.side_towers, self.angle_towers) if kind]


def _sides_and_angles(outputs: list[Tensor]) -> tuple[Tensor, Tensor]:
    sides, *angles = outputs
    return sides, angles[0] if angles else sides[:, :0]
