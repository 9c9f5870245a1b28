"""Depthwise convolutions whose gradients stay on oneDNN's fast kernels.

On a CPU, oneDNN has none for the weight gradient of a kernel wider than 3, nor for the input gradient of a strided one
in bfloat16. Its general code takes 10 to 100 times as long, which was half of the edge model's training step.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .gradients import INPUT, WEIGHT, convolution_gradient

WIDEST_FAST_KERNEL = 3


def _weight_gradient(grad: Tensor, x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
    """A wide kernel is taken in strips of columns, each with the columns of the input that it passes over."""
    side = weight.shape[3]
    if side <= WIDEST_FAST_KERNEL:
        return convolution_gradient(WEIGHT, grad, x, weight, stride, padding)
    rows, columns = ((length - 1) * stride for length in grad.shape[2:])
    strips = []
    for left in range(0, side, WIDEST_FAST_KERNEL):
        strip = weight[..., left : left + WIDEST_FAST_KERNEL]
        right, bottom = left + columns + strip.shape[3] - x.shape[3], rows + side - x.shape[2]
        seen = F.pad(x, (padding - left, right - padding, padding, bottom - padding))  # a negative padding crops
        strips.append(convolution_gradient(WEIGHT, grad, seen, strip, stride, 0))
    return torch.cat(strips, dim=3)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
        output = F.conv2d(x, weight, None, stride, padding, groups=len(weight))
        ctx.save_for_backward(x.to(output.dtype), weight)  # under autocast, the types differ
        ctx.geometry = stride, padding
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (x, weight), (stride, _) = ctx.saved_tensors, ctx.geometry
        dtype = weight.dtype if stride > 1 else grad.dtype
        layout = torch.empty_like(x, dtype=dtype)  # this gradient needs only the input's shape
        of_input = convolution_gradient(INPUT, grad.to(dtype), layout, weight.to(dtype), *ctx.geometry)
        return of_input, _weight_gradient(grad, x, weight.to(grad.dtype), *ctx.geometry), None, None


class DepthwiseConv2d(nn.Conv2d):
    """The same function and parameters as ``nn.Conv2d``."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.device.type == 'cpu' and min(x.shape[2:]) >= self.kernel_size[0]:
            return _Depthwise.apply(x, self.weight, self.stride[0], self.padding[0])
        return super().forward(x)


def _has_slow_gradients(conv: nn.Conv2d) -> bool:
    is_depthwise = conv.groups == conv.in_channels == conv.out_channels > 1
    is_square = all(len(set(pair)) == 1 for pair in (conv.kernel_size, conv.stride, conv.padding))
    is_plain = conv.bias is None and conv.dilation == (1, 1) and conv.padding_mode == 'zeros'
    return is_depthwise and is_square and is_plain and (conv.kernel_size[0] > WIDEST_FAST_KERNEL or conv.stride[0] > 1)


def use_fast_depthwise(model: nn.Module) -> None:
    """Changes the class of each layer that gains, as most of them are made by other libraries."""
    for layer in model.modules():
        if type(layer) is nn.Conv2d and _has_slow_gradients(layer):
            layer.__class__ = DepthwiseConv2d
