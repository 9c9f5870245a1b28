"""Local-context attention, and the block that ends in it.

Source: YOLOv11-MPD's LCA-C3k2.
Departures: the paper gives no sizes. We take a quarter of the channels, 3 x 3 and 5 x 5 depthwise views, and one scalar
that starts at 0.
"""

from typing import Any

import torch
from torch import Tensor, nn

from maizedet.models.blocks import ConvBlock
from maizedet.registry import MODELS

from .c3k2_rfcaconv import C3k2RFCAConv


@MODELS.register_module()
class LocalContextAttention(nn.Module):
    """Blends a 3 x 3 and a 5 x 5 view of a quarter of the channels, image by image. Starts as the identity."""

    keep_float = True

    def __init__(self, channels: int) -> None:
        super().__init__()
        part = channels // 4
        self.sizes = [part, channels - part]
        self.local = ConvBlock(part, part, 3, groups=part)
        self.context = ConvBlock(part, part, 5, groups=part)
        self.choose = nn.Conv2d(part, 2, 1)
        self.project = ConvBlock(part, part, activation=None)
        self.gamma = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        part, kept = x.split(self.sizes, dim=1)
        local, context = self.local(part), self.context(part)
        shares = self.choose((local + context).mean(dim=(2, 3), keepdim=True)).softmax(dim=1)
        blend = self.project(shares[:, :1] * local + shares[:, 1:] * context)
        return torch.cat((part + self.gamma.tanh().to(x.dtype) * blend, kept), dim=1)


@MODELS.register_module()
class LCAC3k2(nn.Sequential):
    def __init__(self, in_channels: int, out_channels: int, **options: Any) -> None:
        super().__init__(C3k2RFCAConv(in_channels, out_channels, **options), LocalContextAttention(out_channels))
