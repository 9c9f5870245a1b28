"""Mixed precision in some layers only, for other libraries' detectors, whose boxes must stay in float32."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only


@contextmanager
def float32_except(layers: Sequence[nn.Module], device: torch.device) -> Iterator[None]:
    """Turns mixed precision off, but inside ``layers``: the heavy ones, whose outputs are features and not boxes."""
    mixed, dtype = torch.is_autocast_enabled(device.type), torch.get_autocast_dtype(device.type)

    def forward(layer: nn.Module, *args: Any, **kwargs: Any) -> Any:
        with torch.autocast(device.type, dtype, enabled=mixed):
            return tree_map_only(Tensor, Tensor.float, type(layer).forward(layer, *args, **kwargs))

    for layer in layers:
        layer.forward = partial(forward, layer)
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for layer in layers:
            del layer.forward
