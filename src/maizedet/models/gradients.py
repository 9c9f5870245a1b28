"""One gradient of a convolution, for the layers that compute the other one themselves."""

import torch
from torch import Tensor

INPUT, WEIGHT = 0, 1


def convolution_gradient(of: int, grad: Tensor, x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
    """``of`` is ``INPUT`` or ``WEIGHT``, and ``grad`` is the output's gradient."""
    groups = x.shape[1] // weight.shape[1]
    geometry = [stride] * 2, [padding] * 2, [1, 1], False, [0, 0], groups
    return torch.ops.aten.convolution_backward(grad, x, weight, None, *geometry, [of == INPUT, of == WEIGHT, False])[of]
