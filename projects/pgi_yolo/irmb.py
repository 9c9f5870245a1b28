"""Windowed attention in place of C2PSA's global attention.

Source: Zhang et al., Rethinking Mobile Block for Efficient Attention-based Models, as PGi-YOLO's C2PSA-iRMB.
Departures: PGi-YOLO's text replaces the whole block and shares queries with keys. That does not fit its parameter
counts, so we replace the attention step alone, and keep them apart.
"""

from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.models.blocks import C2PSA, ConvBlock, batch_norm
from maizedet.models.blocks.c2psa import attend
from maizedet.registry import MODELS

WINDOW, HEAD_WIDTH = 7, 64


@MODELS.register_module()
class IRMB(nn.Module):
    """Inverted residual mobile block with expansion 1 (Zhang et al., Rethinking Mobile Block).

    A window is 7 x 7 pixels spread evenly over the whole map, so attention reaches far and the depthwise convolution
    supplies the near view.
    """

    keep_float = True

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = batch_norm(channels)
        self.query_key = nn.Conv2d(channels, 2 * channels, 1, bias=False)
        self.value = nn.Conv2d(channels, channels, 1, bias=False)
        self.local = ConvBlock(channels, channels, 3, groups=channels)
        self.project = nn.Conv2d(channels, channels, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        rows, columns = (height + WINDOW - 1) // WINDOW, (width + WINDOW - 1) // WINDOW
        heads = channels // HEAD_WIDTH

        def windows(part: Tensor) -> Tensor:
            cut = part.permute(0, 2, 3, 1).reshape(batch, WINDOW, rows, WINDOW, columns, heads, HEAD_WIDTH)
            return cut.permute(0, 2, 4, 5, 1, 3, 6).reshape(-1, WINDOW**2, HEAD_WIDTH)

        padded = F.pad(self.norm(x), (0, columns * WINDOW - width, 0, rows * WINDOW - height))
        query, key = self.query_key(padded).chunk(2, dim=1)
        y = attend(windows(query), windows(key), windows(self.value(padded).relu()))
        y = y.reshape(batch, rows, columns, heads, WINDOW, WINDOW, HEAD_WIDTH).permute(0, 4, 1, 5, 2, 3, 6)
        y = y.reshape(batch, rows * WINDOW, columns * WINDOW, channels)[:, :height, :width].permute(0, 3, 1, 2)
        return x + self.project(y + self.local(y))


@MODELS.register_module()
class C2PSAiRMB(C2PSA):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, attention=IRMB(channels // 2))
