"""YOLO11's neck."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.core.errors import UserError
from maizedet.registry import MODELS

from .layers import BlockChoices, LayerBuilder


@MODELS.register_module()
class YOLO11Neck(nn.Module):
    """Fuses levels from coarse to fine and back. ``finest_level=2`` adds the stride-4 level, P2.

    Layers are ``top_down<n>``, ``down<n>`` and ``bottom_up<n>``, where n is the level that they produce.

    Args:
        in_channels: Those of the backbone's levels, of which the last is level 5, at stride 32.
        scale: ``n``, ``s`` or ``m``.
        finest_level: 2 or 3.
        blocks: Registered blocks to use in place of the named layers.
    """

    def __init__(
        self, in_channels: Sequence[int], scale: str = 'n', finest_level: int = 3, blocks: BlockChoices | None = None
    ) -> None:
        super().__init__()
        if finest_level not in (2, 3):
            raise UserError(f'finest_level is {finest_level}; it must be 2 or 3')
        if len(in_channels) < 6 - finest_level:
            raise UserError(f'the neck needs the maps from stride {2**finest_level} to 32, and gets {len(in_channels)}')
        layers = LayerBuilder(scale, blocks)
        width, lateral = layers.widths, dict(enumerate(in_channels, start=6 - len(in_channels)))
        fused = {**width, 5: lateral[5]}
        self.levels = range(finest_level, 6)
        self.layers = nn.ModuleDict()
        for level in reversed(self.levels[:-1]):
            name = f'top_down{level}'
            self.layers[name] = layers.stage(name, fused[level + 1] + lateral[level], width[level], deep=False)
        for level in self.levels[1:]:
            self.layers[f'down{level}'] = layers.down(f'down{level}', width[level - 1], width[level - 1])
            name = f'bottom_up{level}'
            self.layers[name] = layers.stage(name, width[level - 1] + fused[level], width[level], deep=level == 5)
        layers.check_all_used()
        self.out_channels = tuple(width[level] for level in self.levels)
        self.out_strides = tuple(2**level for level in self.levels)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        maps = dict(enumerate(features, start=6 - len(features)))
        for level in reversed(self.levels[:-1]):
            coarse = F.interpolate(maps[level + 1], scale_factor=2.0)
            maps[level] = self.layers[f'top_down{level}'](torch.cat((coarse, maps[level]), dim=1))
        for level in self.levels[1:]:
            fine = self.layers[f'down{level}'](maps[level - 1])
            maps[level] = self.layers[f'bottom_up{level}'](torch.cat((fine, maps[level]), dim=1))
        return tuple(maps[level] for level in self.levels)
