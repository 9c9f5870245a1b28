"""Opening another tool's pickled checkpoint without running any of it."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from maizedet.core.errors import UserError


class Inert:
    """Takes the place of every class and function that the file names. It only holds what it is given."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


def load_inert(path: Path) -> Any:
    named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with torch.serialization.safe_globals([(Inert, name) for name in named]):
        return torch.load(path, map_location='cpu', weights_only=True)


def check_whole(path: Path, weights: dict[str, Tensor]) -> None:
    if not all(
        value.untyped_storage().nbytes() >= value.nbytes and value.isfinite().all() for value in weights.values()
    ):
        raise UserError(f'{path}: some weights are incomplete or not finite')
