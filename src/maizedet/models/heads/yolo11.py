"""YOLO11's head, upright or oriented as its coder says."""

from collections.abc import Sequence
from math import log
from typing import Any

from torch import Tensor, nn

from maizedet.registry import MODELS

from ..blocks import ConvBlock
from .base import DenseHead, LevelOutput
from .predictions import BINS


class ClassOutput(nn.Conv2d):
    """One logit for each class. A level with this stride starts out expecting five objects in a 640-pixel image."""

    def __init__(self, in_channels: int, num_classes: int, stride: int) -> None:
        super().__init__(in_channels, num_classes, 1)
        nn.init.constant_(self.get_parameter('bias'), log(5 / num_classes / (640 / stride) ** 2))


class SideOutput(nn.Conv2d):
    """Logits over the distance to each of the four sides, all equally likely at the start."""

    def __init__(self, in_channels: int) -> None:
        super().__init__(in_channels, 4 * BINS, 1)
        nn.init.ones_(self.get_parameter('bias'))


def _dense_tower(in_channels: int, output: nn.Conv2d) -> nn.Sequential:
    hidden = output.in_channels
    return nn.Sequential(ConvBlock(in_channels, hidden, 3), ConvBlock(hidden, hidden, 3), output)


def _separable_tower(in_channels: int, output: nn.Conv2d) -> nn.Sequential:
    hidden = output.in_channels
    return nn.Sequential(
        ConvBlock(in_channels, in_channels, 3, groups=in_channels),
        ConvBlock(in_channels, hidden),
        ConvBlock(hidden, hidden, 3, groups=hidden),
        ConvBlock(hidden, hidden),
        output,
    )


@MODELS.register_module()
class YOLO11Head(DenseHead):
    """Separate towers for classes, sides and angle on every level. The finest level's width sets theirs."""

    def __init__(self, in_channels: Sequence[int], **shared: Any) -> None:
        super().__init__(**shared)
        finest, classes = in_channels[0], self.num_classes
        self.class_towers = nn.ModuleList(
            _separable_tower(width, ClassOutput(max(finest, min(classes, 100)), classes, stride))
            for width, stride in zip(in_channels, self.strides, strict=True)
        )
        self.side_towers = nn.ModuleList(_dense_tower(width, SideOutput(max(64, finest // 4))) for width in in_channels)
        self.angle_towers = nn.ModuleList(
            _dense_tower(width, nn.Conv2d(finest // 4, 1, 1)) for width in in_channels if self.coder.oriented
        )

    def forward(self, features: Sequence[Tensor]) -> list[LevelOutput]:
        outputs = []
        for level, feature in enumerate(features):
            classes = self.class_towers[level](feature)
            angles = self.angle_towers[level](feature) if self.coder.oriented else classes[:, :0]
            outputs.append(LevelOutput(classes, self.side_towers[level](feature), angles))
        return outputs
