"""The high-frequency gate, and the two blocks that end in it.

Source: YOLOv11-MPD's FG-RFCAConv and HGD-C3k2.
Departures: the paper gives no sizes. We take a 3 x 3 blur that leaves out the padding, a quarter-width bottleneck, and
one scalar that starts at 0.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.registry import MODELS

from .c3k2_rfcaconv import C3k2RFCAConv
from .rfcaconv import RFCAConv


@MODELS.register_module()
class HighFrequencyGate(nn.Module):
    """Adds back the detail that a 3 x 3 blur would remove, weighted by channel. Starts as the identity."""

    keep_float = True

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(8, channels // 4)
        self.gate = nn.Sequential(
            nn.Conv2d(channels, hidden, 1), nn.SiLU(), nn.Conv2d(hidden, channels, 1), nn.Sigmoid()
        )
        self.gamma = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        detail = x - F.avg_pool2d(x, 3, stride=1, padding=1, count_include_pad=False)
        weights = self.gamma.tanh() * self.gate(detail.abs().mean(dim=(2, 3), keepdim=True))
        return x + detail * weights.to(x.dtype)


@MODELS.register_module()
class FGRFCAConv(nn.Sequential):
    def __init__(self, in_channels: int, out_channels: int, **options: Any) -> None:
        super().__init__(RFCAConv(in_channels, out_channels, **options), HighFrequencyGate(out_channels))


@MODELS.register_module()
class HGDC3k2(nn.Sequential):
    def __init__(self, in_channels: int, out_channels: int, **options: Any) -> None:
        super().__init__(C3k2RFCAConv(in_channels, out_channels, **options), HighFrequencyGate(out_channels))
