"""Dense convolutions whose weight gradient is a matrix product.

With AVX2, oneDNN's own takes two to five times as long as the forward pass, and most on large maps. The product of the
input's patches and the output's gradient, in pieces that stay in the cache, takes about one and a half times as long.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .gradients import INPUT, convolution_gradient

# With fewer channels, copying the patches costs more than the product saves.
LEAST_CHANNELS = 64
VALUES_A_THREAD = 100_000


def _weight_gradient(grad: Tensor, x: Tensor, stride: int) -> Tensor:
    """Of a 3 x 3 kernel with a padding of 1."""
    padded, grad = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)), grad.permute(0, 2, 3, 1)
    patches = padded.unfold(1, 3, stride).unfold(2, 3, stride).permute(0, 1, 2, 4, 5, 3)
    width, outputs, patch = grad.shape[2], grad.shape[3], 9 * x.shape[1]
    rows, total = max(1, VALUES_A_THREAD * torch.get_num_threads() // (patch * width)), grad.new_zeros(outputs, patch)
    for photo_patches, photo_grad in zip(patches, grad, strict=True):
        for some_patches, some_grad in zip(photo_patches.split(rows), photo_grad.split(rows), strict=True):
            total.addmm_(some_grad.reshape(-1, outputs).T, some_patches.reshape(-1, patch))
    return total.view(outputs, 3, 3, -1).permute(0, 3, 1, 2)


class _Dense(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride = stride
        return F.conv2d(x, weight, None, stride, 1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        x, weight = ctx.saved_tensors
        return convolution_gradient(INPUT, grad, x, weight, ctx.stride, 1), _weight_gradient(grad, x, ctx.stride), None


class DenseConv2d(nn.Conv2d):
    """The same function and parameters as ``nn.Conv2d``."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.device.type == 'cpu' and self.bias is None and not torch.is_autocast_enabled('cpu'):
            return _Dense.apply(x, self.weight, self.stride[0])
        return super().forward(x)


def _gains(conv: nn.Conv2d) -> bool:
    is_plain = (conv.kernel_size, conv.padding, conv.dilation, conv.groups) == ((3, 3), (1, 1), (1, 1), 1)
    is_wide = min(conv.in_channels, conv.out_channels) >= LEAST_CHANNELS
    return is_plain and is_wide and conv.padding_mode == 'zeros' and len(set(conv.stride)) == 1


def use_fast_dense_gradients(model: nn.Module) -> None:
    """Changes the class of each layer that gains. With other instruction sets none is known to."""
    if torch.backends.cpu.get_cpu_capability() == 'AVX2':
        for layer in model.modules():
            if type(layer) is nn.Conv2d and _gains(layer):
                layer.__class__ = DenseConv2d
