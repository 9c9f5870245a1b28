"""The edge model's neck."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.registry import MODELS

from .blocks import SPPF, ConvBlock

_conv = partial(ConvBlock, activation='ReLU')


class Blend(nn.Module):
    """Joins maps, and refines the result with an inverted residual, or with two plain convolutions so wide."""

    def __init__(self, in_channels: int, channels: int, kernel_size: int, plain_width: int = 0) -> None:
        super().__init__()
        self.enter = _conv(in_channels, channels)
        if plain_width:
            layers = [_conv(channels, plain_width, kernel_size), _conv(plain_width, channels, kernel_size)]
        else:
            wide = 2 * channels
            expanding = _conv(channels, wide), _conv(wide, wide, kernel_size, groups=wide)
            layers = [*expanding, ConvBlock(wide, channels, activation=None)]
        self.refine = nn.Sequential(*layers)

    def forward(self, *maps: Tensor) -> Tensor:
        x = self.enter(torch.cat(maps, dim=1))
        return x + self.refine(x)


@MODELS.register_module()
class EdgeNeck(nn.Module):
    """Fuses levels 3 to 5 in both directions, with only what has an integer kernel: no SiLU and no attention.

    Args:
        in_channels: Those of the backbone's levels, from stride 4 or 8 on.
        widths: The channels at strides 8, 16 and 32.
        detail_width: With so many channels, the stride-4 map is filtered into level 3, whose convolutions are then
            plain ones. A mobile backbone has next to no depth there, and small objects' edges need it.
    """

    out_strides = (8, 16, 32)

    def __init__(
        self, in_channels: Sequence[int], widths: Sequence[int] = (64, 96, 128), detail_width: int = 0
    ) -> None:
        super().__init__()
        fine, middle, coarse = self.out_channels = tuple(widths)
        self.top = nn.Sequential(_conv(in_channels[-1], coarse), SPPF(coarse, activation='ReLU'))
        self.top_down4 = Blend(coarse + in_channels[-2], middle, 5)
        self.detail, half = None, detail_width // 2
        if detail_width:
            self.detail = nn.Sequential(_conv(in_channels[-4], half, 3), _conv(half, detail_width, 3, 2))
        self.top_down3 = Blend(middle + in_channels[-3] + detail_width, fine, 3, detail_width)
        self.down4 = ConvBlock(fine, fine, 3, 2, groups=fine, activation=None)
        self.bottom_up4 = Blend(fine + middle, middle, 5)
        self.down5 = ConvBlock(middle, middle, 3, 2, groups=middle, activation=None)
        self.bottom_up5 = Blend(middle + coarse, coarse, 5)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        level5 = self.top(features[-1])
        level4 = self.top_down4(F.interpolate(level5, scale_factor=2.0), features[-2])
        detail = [self.detail(features[-4])] if self.detail else []
        level3 = self.top_down3(F.interpolate(level4, scale_factor=2.0), features[-3], *detail)
        level4 = self.bottom_up4(self.down4(level3), level4)
        return level3, level4, self.bottom_up5(self.down5(level4), level5)
