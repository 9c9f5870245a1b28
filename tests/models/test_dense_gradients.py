import copy

import pytest
import torch
from torch import nn

from maizedet.models.dense_gradients import DenseConv2d, use_fast_dense_gradients


@pytest.fixture(autouse=True)
def _avx2(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, 'get_cpu_capability', lambda: 'AVX2')


@pytest.mark.parametrize('layout', [torch.channels_last, torch.contiguous_format])
@pytest.mark.parametrize('stride', [1, 2])
@pytest.mark.parametrize('shape', [(1, 1), (9, 14), (23, 40)])
def test_gradients_equal_torchs_own(layout, stride, shape):
    torch.manual_seed(0)
    plain = nn.Conv2d(64, 72, 3, stride, 1, bias=False).double()
    use_fast_dense_gradients(fast := copy.deepcopy(plain))
    assert type(fast) is DenseConv2d
    x = torch.randn(2, 64, *shape).double().contiguous(memory_format=layout).requires_grad_()
    ours, theirs = (torch.autograd.grad(conv(x).sin().sum(), (x, conv.weight)) for conv in (fast, plain))
    torch.testing.assert_close(ours, theirs)


def test_other_convolutions_are_left():
    options = {'in_channels': 64, 'out_channels': 64, 'kernel_size': 3, 'padding': 1, 'bias': False}
    changes = {'in_channels': 8, 'kernel_size': 1, 'padding': 0, 'dilation': 2, 'groups': 2, 'stride': (1, 2)}
    layers = nn.Sequential(*(nn.Conv2d(**{**options, key: value}) for key, value in changes.items()))
    use_fast_dense_gradients(layers)
    assert {type(layer) for layer in layers} == {nn.Conv2d}
