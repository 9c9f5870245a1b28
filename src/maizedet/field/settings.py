"""Checks that the camera file and the machine file share."""

from collections.abc import Collection
from typing import Any

from maizedet.core.errors import UserError


def check_keys(settings: dict[str, Any], needed: Collection[str], optional: Collection[str]) -> None:
    known = list(dict.fromkeys([*needed, *optional]))
    if unknown := [key for key in settings if key not in known]:
        raise UserError(f'there is no setting {", ".join(unknown)}; there are {", ".join(known)}')
    if missing := [key for key in needed if key not in settings]:
        raise UserError(f'{" and ".join(missing)} must be given')


def check_range[Number: (int, float)](name: str, value: Number, low: float, high: float, unit: str) -> Number:
    if not low <= value <= high:
        raise UserError(f'{name} is {value:g}; it must be from {low} to {high}, in {unit}')
    return value
