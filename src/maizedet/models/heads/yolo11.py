"""YOLO11's head, axis-aligned or oriented as its coder says."""

from collections.abc import Sequence
from functools import partial
from math import log
from typing import Any

import torch
from torch import Tensor, nn

from maizedet.registry import MODELS

from ..blocks import ConvBlock
from .base import DenseHead, LevelOutput
from .predictions import BINS
from .sparse import sparse_towers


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
        shared: The arguments of ``DenseHead``.
    """

    def __init__(self, in_channels: Sequence[int], activation: str = 'SiLU', **shared: Any) -> None:
        super().__init__(**shared)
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

    def classify(self, level: int, feature: Tensor) -> tuple[Tensor, Tensor]:
        return self.class_towers[level](feature), feature

    def locate(self, level: int, feature: Tensor, passing: Tensor) -> tuple[Tensor, Tensor]:
        towers = [kind[level] for kind in (self.side_towers, self.angle_towers) if kind]
        sides, *angles = sparse_towers(towers, feature, passing)
        return sides, angles[0] if angles else sides[:, :0]
