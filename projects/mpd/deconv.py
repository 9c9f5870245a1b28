"""Detail-enhanced convolution.

Source: Chen et al., DEA-Net, as YOLOv11-MPD's head uses it.
Departures: GroupNorm and SiLU follow it, as the head is shared between levels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.models.blocks import Constant
from maizedet.registry import MODELS

from .group_norm import FloatGroupNorm


@MODELS.register_module()
class DEConv(nn.Module):
    """A plain kernel and four difference kernels, summed and run as one convolution (Chen et al., DEA-Net)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.plain = nn.Conv2d(channels, channels, 3, padding=1)
        # These only hold weights, with the start that a convolution of so many taps would have.
        taps = {'central': 9, 'angular': 9, 'horizontal': 3, 'vertical': 3}
        self.differences = nn.ModuleDict({name: nn.Conv1d(channels, channels, count) for name, count in taps.items()})
        self.next_tap_round, self.signs = Constant([3, 0, 1, 6, 4, 2, 7, 8, 5]), Constant([1.0, 0.0, -1.0])
        self.norm = FloatGroupNorm(channels)

    def summed(self) -> tuple[Tensor, Tensor]:
        """The one kernel and bias that do the work of all five."""
        weight, bias = self.plain.get_parameter('weight'), self.plain.get_parameter('bias')
        if not self.differences:
            return weight, bias
        branches = self.differences.values()
        central, angular, horizontal, vertical = (branch.get_parameter('weight') for branch in branches)
        square = (
            central - F.pad(central.sum(dim=2, keepdim=True), (4, 4)) + angular - angular[..., self.next_tap_round()]
        )
        signs = self.signs()
        edges = horizontal[..., :, None] * signs + vertical[..., None, :] * signs[:, None]
        biases = torch.stack([bias, *(branch.get_parameter('bias') for branch in branches)])
        return weight + square.unflatten(2, (3, 3)) + edges, biases.sum(dim=0)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.norm(F.conv2d(x, *self.summed(), padding=1)))

    def fuse(self) -> None:
        self.plain.weight, self.plain.bias = (nn.Parameter(part.detach()) for part in self.summed())
        self.differences.clear()
