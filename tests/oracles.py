"""Helpers for checking a block against its definition."""

import torch
from torch import nn
from torch.nn import functional as F


def scrambled(module, seed=0):
    """In float64 and evaluation mode, with no parameter or statistic left at its neutral start."""
    generator = torch.Generator().manual_seed(seed)
    module = module.double().eval()
    for name, value in module.state_dict().items():
        if value.is_floating_point():
            noise = torch.randn(value.shape, generator=generator, dtype=value.dtype)
            fan_in = value[0].numel() if value.ndim > 1 else 0
            value.copy_(
                noise / fan_in**0.5
                if fan_in
                else 0.3 * noise
                if name.endswith(('bias', 'mean'))
                else 0.6 + 0.3 * noise.abs()
            )
    return module


def random_map(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1), dtype=torch.float64)


def norm(layer: nn.BatchNorm2d, x):
    def column(values):
        return values[:, None, None]

    return (x - column(layer.running_mean)) / (column(layer.running_var) + 1e-3).sqrt() * column(layer.weight) + column(
        layer.bias
    )


def cb(block, x, stride=1):
    weight = block.conv.weight
    return norm(block.norm, F.conv2d(x, weight, None, stride, weight.shape[-1] // 2, 1, x.shape[1] // weight.shape[1]))


def cbs(block, x, stride=1):
    y = cb(block, x, stride)
    return y * y.sigmoid()
