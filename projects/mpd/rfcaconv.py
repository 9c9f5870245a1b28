"""Receptive-field coordinate attention convolution.

Source: Zhang et al., RFAConv, as YOLOv11-MPD uses it.
Departures: none in its result. It runs in a flat form that never unfolds its taps.
"""

from math import gcd
from operator import floordiv, mod

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.models.blocks import Constant, batch_norm, fold_batch_norm
from maizedet.registry import MODELS

FAST_GROUP_WIDTH = 8


@MODELS.register_module()
class RFCAConv(nn.Module):
    """Gives each tap of the kernel its own feature map, gated by row and by column (Zhang et al., RFAConv).

    The published form unfolds the taps into a map three times as high and wide. This flat form leaves them as
    channels, which is exact, in training too, and avoids the transposes. No norm or activation follows.
    """

    keep_float = True  # its gates have no fast integer form

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        taps, hidden = in_channels * kernel_size**2, max(8, in_channels // 32)
        self.generate = nn.Conv2d(in_channels, taps, kernel_size, stride, kernel_size // 2, 1, in_channels, bias=False)
        self.generate_norm: nn.Module = batch_norm(taps)
        self.squeeze = nn.Conv2d(in_channels, hidden, 1)
        self.squeeze_norm: nn.Module = batch_norm(hidden)
        self.row_gate = nn.Conv2d(hidden, in_channels, 1)
        self.column_gate = nn.Conv2d(hidden, in_channels, 1)
        self.mix = nn.Conv2d(taps, out_channels, 1)
        # Kernel rows and columns as small matrix products: reducing over an axis of three is slow.
        self.in_row, self.in_column = (
            Constant(
                [
                    [float(line(tap, kernel_size) == index) for index in range(kernel_size)]
                    for tap in range(kernel_size**2)
                ]
            )
            for line in (floordiv, mod)
        )

    def forward(self, x: Tensor) -> Tensor:
        if torch.onnx.is_in_onnx_export():
            return self._forward_channels_first(x)
        # The taps are nine times the input. With channels as the last axis, autograd lays every gradient out as the
        # taps are; otherwise mixed layouts take most of the backward pass.
        taps = self.generate_norm(self._generate(x)).relu_().permute(0, 2, 3, 1)
        # A product, as the gradient of a sum over columns is slow for the first layer's few taps.
        row_sums = (taps.new_ones(1, taps.shape[2]) @ taps).squeeze(2) if taps.shape[3] < 32 else taps.sum(dim=2)
        row_gates, column_gates = self._gates(row_sums / taps.shape[2], taps.sum(dim=1) / taps.shape[1])
        return self.mix((taps * row_gates.unsqueeze(2) * column_gates.unsqueeze(1)).permute(0, 3, 1, 2))

    def _forward_channels_first(self, x: Tensor) -> Tensor:
        """ONNX Runtime has no channels-last layout in float, so there each permutation would be a copy."""
        taps = self.generate_norm(self.generate(x)).relu()
        row_gates, column_gates = self._gates(taps.mean(dim=3).transpose(1, 2), taps.mean(dim=2).transpose(1, 2))
        return self.mix(taps * row_gates.transpose(1, 2).unsqueeze(3) * column_gates.transpose(1, 2).unsqueeze(2))

    def _generate(self, x: Tensor) -> Tensor:
        """CPUs train one-channel groups slowly, so there the same kernels run as wider groups padded with zeros."""
        conv = self.generate
        if not self.training or x.device.type != 'cpu':
            return conv(x)
        width = conv.groups if conv.groups < FAST_GROUP_WIDTH else gcd(conv.groups, FAST_GROUP_WIDTH)
        own_channel = torch.arange(conv.out_channels) // self.kernel_size**2 % width
        weight = conv.weight * (own_channel[:, None] == torch.arange(width))[:, :, None, None]
        return F.conv2d(x, weight, None, conv.stride, conv.padding, groups=conv.groups // width)

    def _gates(self, row_means: Tensor, column_means: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, H, taps) and (batch, W, taps) means to gates of the same shapes."""
        size, channels = self.kernel_size, self.squeeze.in_channels
        in_row, in_column = self.in_row(), self.in_column()
        rows, columns = (
            means.reshape(means.shape[0], -1, channels, size**2) @ lines
            for means, lines in ((row_means, in_row), (column_means, in_column))
        )
        sequence = torch.cat((rows, columns), dim=1).transpose(1, 2) / self.kernel_size
        hidden = F.hardswish(self.squeeze_norm(self.squeeze(sequence)))
        rows, columns = hidden[:, :, : rows.shape[1]], hidden[:, :, rows.shape[1] :]
        row_gates = self.row_gate(rows).sigmoid().transpose(1, 2) @ in_row.T
        column_gates = self.column_gate(columns).sigmoid().transpose(1, 2) @ in_column.T
        return row_gates.flatten(2), column_gates.flatten(2)

    def fuse(self) -> None:
        self.generate, self.generate_norm = fold_batch_norm(self.generate, self.generate_norm)
        self.squeeze, self.squeeze_norm = fold_batch_norm(self.squeeze, self.squeeze_norm)
