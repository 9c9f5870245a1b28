"""Receptive-field coordinate attention convolution."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.models.blocks import batch_norm, fold_batch_norm
from maizedet.registry import MODELS


@MODELS.register_module()
class RFCAConv(nn.Module):
    """Gives each tap of the kernel its own feature map, gated by row and by column (Zhang et al., RFAConv).

    The published form unfolds the taps into a map three times as high and wide. This flat form leaves them as
    channels, which is exact, in training too, and avoids the transposes. No norm or activation follows.
    """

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

    def forward(self, x: Tensor) -> Tensor:
        taps = self.generate_norm(self.generate(x)).relu_()
        row_gates, column_gates = self._gates(taps.mean(dim=3), taps.mean(dim=2))
        return self.mix(taps * row_gates.unsqueeze(3) * column_gates.unsqueeze(2))

    def _gates(self, row_means: Tensor, column_means: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, taps, H) and (batch, taps, W) means to gates of the same shapes."""
        kernel = (-1, self.kernel_size, self.kernel_size)
        rows, columns = row_means.unflatten(1, kernel).mean(dim=3), column_means.unflatten(1, kernel).mean(dim=2)
        hidden = F.hardswish(self.squeeze_norm(self.squeeze(torch.cat((rows, columns), dim=3))))
        rows, columns = hidden.split([rows.shape[3], columns.shape[3]], dim=3)

        def for_every_tap(gates: Tensor, shared_axis: int) -> Tensor:
            gates = gates.sigmoid().permute(0, 3, 1, 2).unsqueeze(shared_axis)
            return gates.expand(-1, -1, *kernel).flatten(2).transpose(1, 2)

        return for_every_tap(self.row_gate(rows), 4), for_every_tap(self.column_gate(columns), 3)

    def fuse(self) -> None:
        self.generate, self.generate_norm = fold_batch_norm(self.generate, self.generate_norm)
        self.squeeze, self.squeeze_norm = fold_batch_norm(self.squeeze, self.squeeze_norm)
