"""The edge model's neck."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.registry import MODELS

from .blocks import SPPF, ConvBlock


class Blend(nn.Module):
    """Joins two maps, and refines the result with an inverted residual."""

    def __init__(self, in_channels: int, channels: int, kernel_size: int) -> None:
        super().__init__()
        self.enter = ConvBlock(in_channels, channels, activation='ReLU')
        self.refine = nn.Sequential(
            ConvBlock(channels, 2 * channels, activation='ReLU'),
            ConvBlock(2 * channels, 2 * channels, kernel_size, groups=2 * channels, activation='ReLU'),
            ConvBlock(2 * channels, channels, activation=None),
        )

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        x = self.enter(torch.cat((first, second), dim=1))
        return x + self.refine(x)


@MODELS.register_module()
class EdgeNeck(nn.Module):
    """Fuses levels 3 to 5 in both directions, with only what has an integer kernel: no SiLU and no attention.

    Args:
        in_channels: Those of the backbone's levels, of which the last three are used.
        widths: The channels at strides 8, 16 and 32.
    """

    out_strides = (8, 16, 32)

    def __init__(self, in_channels: Sequence[int], widths: Sequence[int] = (64, 96, 128)) -> None:
        super().__init__()
        fine, middle, coarse = self.out_channels = tuple(widths)
        self.top = nn.Sequential(ConvBlock(in_channels[-1], coarse, activation='ReLU'), SPPF(coarse, activation='ReLU'))
        self.top_down4 = Blend(coarse + in_channels[-2], middle, 5)
        self.top_down3 = Blend(middle + in_channels[-3], fine, 3)
        self.down4 = ConvBlock(fine, fine, 3, 2, groups=fine, activation=None)
        self.bottom_up4 = Blend(fine + middle, middle, 5)
        self.down5 = ConvBlock(middle, middle, 3, 2, groups=middle, activation=None)
        self.bottom_up5 = Blend(middle + coarse, coarse, 5)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        level5 = self.top(features[-1])
        level4 = self.top_down4(F.interpolate(level5, scale_factor=2.0), features[-2])
        level3 = self.top_down3(F.interpolate(level4, scale_factor=2.0), features[-3])
        level4 = self.bottom_up4(self.down4(level3), level4)
        return level3, level4, self.bottom_up5(self.down5(level4), level5)
