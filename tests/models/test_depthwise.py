import copy

import pytest
import torch
from torch import nn

from maizedet.models.depthwise import DepthwiseConv2d, use_fast_depthwise


@pytest.mark.parametrize('dtype', [torch.float64, torch.bfloat16])
@pytest.mark.parametrize(('side', 'stride', 'padding'), [(5, 1, 2), (5, 2, 2), (3, 2, 1), (7, 1, 3), (7, 2, 0)])
@pytest.mark.parametrize('shape', [(12, 12), (9, 14), (7, 7)])
def test_gradients_equal_torchs_own(dtype, side, stride, padding, shape):
    torch.manual_seed(0)
    exact = dtype == torch.float64
    plain = nn.Conv2d(6, 6, side, stride, padding, groups=6, bias=False).double()
    fast = copy.deepcopy(plain) if exact else copy.deepcopy(plain).float()
    use_fast_depthwise(fast)
    assert type(fast) is DepthwiseConv2d

    x = torch.randn(2, 6, *shape).contiguous(memory_format=torch.channels_last).requires_grad_()
    with torch.autocast('cpu', torch.bfloat16, enabled=not exact):
        output = fast(x.to(dtype))
    expected, grad = plain(x.double()), torch.randn(output.shape)
    ours = torch.autograd.grad((output * grad).sum(), (x, fast.weight))
    for got, wanted in zip(ours, torch.autograd.grad((expected * grad).sum(), (x, plain.weight)), strict=True):
        assert (got - wanted).abs().max() < (1e-6 if exact else 0.02) * wanted.abs().max()


def test_other_convolutions_are_left():
    layers = nn.Sequential(
        nn.Conv2d(4, 4, 3, groups=4, bias=False),
        nn.Conv2d(4, 4, 5, bias=False),
        nn.Conv2d(4, 8, 5, groups=4, bias=False),
        nn.Conv2d(4, 4, 5, groups=4),
        nn.Conv2d(4, 4, 5, padding='same', groups=4, bias=False),
        nn.Conv2d(4, 4, 5, dilation=2, groups=4, bias=False),
    )
    use_fast_depthwise(layers)
    assert {type(layer) for layer in layers} == {nn.Conv2d}
