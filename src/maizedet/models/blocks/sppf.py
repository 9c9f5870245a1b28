"""Spatial pyramid pooling."""

import torch
from torch import Tensor, nn

from maizedet.registry import MODELS

from .conv import ConvBlock


@MODELS.register_module()
class SPPF(nn.Module):
    """Joins a map with its 5, 9 and 13 pixel maxima, got by pooling three times in a row."""

    def __init__(self, channels: int, activation: str = 'SiLU') -> None:
        super().__init__()
        self.enter = ConvBlock(channels, channels // 2, activation=activation)
        self.pool = nn.MaxPool2d(5, stride=1, padding=2)
        self.merge = ConvBlock(2 * channels, channels, activation=activation)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.enter(x)]
        for _ in range(3):
            maps.append(self.pool(maps[-1]))
        return self.merge(torch.cat(maps, dim=1))
