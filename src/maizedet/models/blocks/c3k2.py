"""YOLO11's cross-stage block."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from maizedet.registry import MODELS

from .conv import ConvBlock, HalvedConvBlock

ConvFactory = Callable[[int, int, int], nn.Module]


class Bottleneck(nn.Module):
    def __init__(self, channels: int, hidden: int, second_conv: ConvFactory) -> None:
        super().__init__()
        self.first = ConvBlock(channels, hidden, 3)
        self.second = second_conv(hidden, channels, 3)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x))


class C3k(nn.Module):
    def __init__(self, channels: int, second_conv: ConvFactory) -> None:
        super().__init__()
        half = channels // 2
        self.enter = ConvBlock(channels, half)
        self.bottlenecks = nn.Sequential(Bottleneck(half, half, second_conv), Bottleneck(half, half, second_conv))
        self.bypass = ConvBlock(channels, half)
        self.merge = ConvBlock(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat((self.bottlenecks(self.enter(x)), self.bypass(x)), dim=1))


@MODELS.register_module()
class C3k2(nn.Module):
    """Refines half of the channels with a bottleneck, or with a C3k if ``deep``, and merges all three parts."""

    second_conv: ConvFactory = ConvBlock

    def __init__(self, in_channels: int, out_channels: int, deep: bool = False, expansion: float = 0.5) -> None:
        super().__init__()
        hidden = int(out_channels * expansion)
        self.enter = HalvedConvBlock(in_channels, 2 * hidden)
        self.refine = C3k(hidden, self.second_conv) if deep else Bottleneck(hidden, hidden // 2, self.second_conv)
        self.merge = ConvBlock(3 * hidden, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        first, second = self.enter(x)
        return self.merge(torch.cat((first, second, self.refine(second)), dim=1))
