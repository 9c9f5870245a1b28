"""Convolution, BatchNorm and activation: the unit that every other block is made of."""

from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from maizedet.registry import MODELS

ACTIVATIONS = {'SiLU': nn.SiLU, 'ReLU': nn.ReLU, None: nn.Identity}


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
        activation: str | None = 'SiLU',
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, 1, groups, bias=False)
        self.norm: nn.Module = batch_norm(out_channels)
        self.activation = ACTIVATIONS[activation]()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(x)))

    def fuse(self) -> None:
        self.conv, self.norm = fold_batch_norm(self.conv, self.norm)


class HalvedConvBlock(ConvBlock):
    """Gives its channels as two halves. Fused, it is two convolutions, as cutting a map in two costs a copy."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels)
        self.halves = nn.ModuleList()

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        if self.halves:
            return tuple(self.activation(half(x)) for half in self.halves)
        return super().forward(x).chunk(2, dim=1)

    def fuse(self) -> None:
        super().fuse()
        for weight, bias in zip(self.conv.weight.chunk(2), self.conv.get_parameter('bias').chunk(2), strict=True):
            half = nn.Conv2d(self.conv.in_channels, len(weight), 1, device='meta')
            half.weight, half.bias = nn.Parameter(weight.clone()), nn.Parameter(bias.clone())
            self.halves.append(half)
        del self.conv
