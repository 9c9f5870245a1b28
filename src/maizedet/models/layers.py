"""Widths by scale, and the choice of a registered block for each named layer."""

from typing import Any

from torch import nn

from maizedet.core.errors import UserError
from maizedet.registry import MODELS

BlockChoices = dict[str, str | dict[str, Any]]

# Channels at strides 2, 4, 8, 16 and 32.
WIDTHS = {'n': (16, 32, 64, 128, 256), 's': (32, 64, 128, 256, 512), 'm': (64, 128, 256, 512, 512)}


class LayerBuilder:
    """Builds YOLO11's layers, or the blocks that a config names in their place.

    Each kind of layer passes fixed arguments, so any block that takes them fits.
    """

    def __init__(self, scale: str, blocks: BlockChoices | None) -> None:
        if scale not in WIDTHS:
            raise UserError(f'scale {scale!r} is not one of {", ".join(WIDTHS)}')
        self.widths = dict(enumerate(WIDTHS[scale], start=1))
        self.always_deep = scale == 'm'
        self.blocks = blocks or {}
        self.names: list[str] = []

    def build(self, name: str, default: str, **arguments: Any) -> nn.Module:
        self.names.append(name)
        choice = self.blocks.get(name, default)
        return MODELS.build({**arguments, **({'type': choice} if isinstance(choice, str) else choice)})

    def down(self, name: str, in_channels: int, out_channels: int) -> nn.Module:
        return self.build(
            name, 'ConvBlock', in_channels=in_channels, out_channels=out_channels, kernel_size=3, stride=2
        )

    def stage(self, name: str, in_channels: int, out_channels: int, deep: bool, expansion: float = 0.5) -> nn.Module:
        deep = deep or self.always_deep
        return self.build(
            name, 'C3k2', in_channels=in_channels, out_channels=out_channels, deep=deep, expansion=expansion
        )

    def check_all_used(self) -> None:
        if unknown := sorted(set(self.blocks) - set(self.names)):
            raise UserError(f'no layer is called {", ".join(unknown)}; the layers are {", ".join(self.names)}')
