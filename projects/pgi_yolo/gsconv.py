"""The neck's light downsampling layer.

Source: Li et al., Slim-neck by GSConv, as PGi-YOLO uses it.
Departures: PGi-YOLO does not say which convolutions it replaces; the neck's downsampling ones fit its parameter counts.
"""

import torch
from torch import Tensor, nn

from maizedet.models.blocks import ConvBlock
from maizedet.registry import MODELS


@MODELS.register_module()
class GSConv(nn.Module):
    """Half a dense convolution, half a depthwise one on top of it, interleaved.

    Costs about half as much as a dense convolution of the same shape (Li et al., Slim-neck by GSConv).
    """

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1) -> None:
        super().__init__()
        half = out_channels // 2
        self.dense = ConvBlock(in_channels, half, kernel_size, stride)
        self.depthwise = ConvBlock(half, half, 5, groups=half)

    def forward(self, x: Tensor) -> Tensor:
        dense = self.dense(x)
        # Interleaving with the channels last keeps that memory layout for the layers that follow.
        pairs = torch.stack((dense.permute(0, 2, 3, 1), self.depthwise(dense).permute(0, 2, 3, 1)), dim=4)
        return pairs.flatten(3).permute(0, 3, 1, 2)
