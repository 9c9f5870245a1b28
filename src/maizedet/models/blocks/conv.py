"""Convolution, BatchNorm and activation: the unit that every other block is made of."""

from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from maizedet.registry import MODELS


def batch_norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, eps=1e-3, momentum=0.03)


def fold_batch_norm(conv: nn.Conv2d, norm: nn.Module) -> tuple[nn.Conv2d, nn.Module]:
    """The pair's inference form: one convolution, and nothing in the norm's place."""
    return fuse_conv_bn_eval(conv, norm) if isinstance(norm, nn.BatchNorm2d) else conv, nn.Identity()


@MODELS.register_module()
class ConvBlock(nn.Module):
    """Keeps PyTorch's default initialisation, which mmcv's ``ConvModule`` would replace."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        stride: int = 1,
        groups: int = 1,
        activate: bool = True,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, 1, groups, bias=False)
        self.norm: nn.Module = batch_norm(out_channels)
        self.activation = nn.SiLU() if activate else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(x)))

    def fuse(self) -> None:
        self.conv, self.norm = fold_batch_norm(self.conv, self.norm)
