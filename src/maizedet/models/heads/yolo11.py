"""YOLO11's head, upright or oriented as its coder says."""

from collections.abc import Sequence
from math import log
from typing import Any

from torch import Tensor, nn

from maizedet.registry import MODELS

from ..blocks import ConvBlock
from .base import DenseHead, LevelOutput
from .predictions import BINS


def output_conv(in_channels: int, out_channels: int, bias: float | None = None) -> nn.Conv2d:
    conv = nn.Conv2d(in_channels, out_channels, 1)
    if bias is not None and conv.bias is not None:
        nn.init.constant_(conv.bias, bias)
    return conv


def class_prior(num_classes: int, stride: int) -> float:
    """The logit at which a level starts out expecting five objects in a 640-pixel image."""
    return log(5 / num_classes / (640 / stride) ** 2)


def _dense_tower(in_channels: int, hidden: int, out_channels: int, bias: float | None = None) -> nn.Sequential:
    return nn.Sequential(
        ConvBlock(in_channels, hidden, 3), ConvBlock(hidden, hidden, 3), output_conv(hidden, out_channels, bias)
    )


def _separable_tower(in_channels: int, hidden: int, out_channels: int, bias: float) -> nn.Sequential:
    return nn.Sequential(
        ConvBlock(in_channels, in_channels, 3, groups=in_channels),
        ConvBlock(in_channels, hidden),
        ConvBlock(hidden, hidden, 3, groups=hidden),
        ConvBlock(hidden, hidden),
        output_conv(hidden, out_channels, bias),
    )


@MODELS.register_module()
class YOLO11Head(DenseHead):
    """Separate towers for classes, sides and angle on every level. The finest level's width sets theirs."""

    def __init__(self, in_channels: Sequence[int], **shared: Any) -> None:
        super().__init__(**shared)
        finest, classes = in_channels[0], self.num_classes
        self.class_towers = nn.ModuleList(
            _separable_tower(width, max(finest, min(classes, 100)), classes, class_prior(classes, stride))
            for width, stride in zip(in_channels, self.strides, strict=True)
        )
        self.side_towers = nn.ModuleList(_dense_tower(width, max(64, finest // 4), 4 * BINS, 1.0) for width in in_channels)
        self.angle_towers = nn.ModuleList(_dense_tower(width, finest // 4, 1) for width in in_channels if self.coder.oriented)

    def forward(self, features: Sequence[Tensor]) -> list[LevelOutput]:
        outputs = []
        for level, feature in enumerate(features):
            classes = self.class_towers[level](feature)
            angles = self.angle_towers[level](feature) if self.coder.oriented else classes[:, :0]
            outputs.append(LevelOutput(classes, self.side_towers[level](feature), angles))
        return outputs
