"""The shared head's norm."""

import torch
from torch import Tensor, nn

GROUPS = 16


class FloatGroupNorm(nn.GroupNorm):
    """Works in at least float32, as CUDA's autocast does anyway: a CPU's bfloat16 kernel is three times slower."""

    def __init__(self, channels: int) -> None:
        super().__init__(GROUPS, channels)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.to(torch.promote_types(x.dtype, torch.float32))).to(x.dtype)
