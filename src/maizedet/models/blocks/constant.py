"""A fixed table of numbers that lives on its model's device."""

from typing import Any

import torch
from torch import Tensor, nn


class Constant(nn.Module):
    """Making it anew in each call would be a blocking copy to the device. It is no part of a checkpoint."""

    table: Tensor

    def __init__(self, values: list[Any]) -> None:
        super().__init__()
        self.values = values
        self.register_buffer('table', torch.tensor(values), persistent=False)

    def forward(self) -> Tensor:
        return self.table

    def _load_from_state_dict(self, *arguments: Any) -> None:
        if self.table.is_meta:  # built without memory, to take stored weights, which do not hold it
            self.table = torch.tensor(self.values)
