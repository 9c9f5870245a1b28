"""A light head that all levels share.

Source: YOLOv11-MPD's Detect_LSDECD.
Departures: the paper gives no width. The finest level's, with two DEConv layers, fits its parameter counts.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from maizedet.core.errors import UserError
from maizedet.models.heads import DenseHead, LevelOutput
from maizedet.models.heads.base import at_cells
from maizedet.models.heads.yolo11 import ClassOutput, SideOutput
from maizedet.registry import MODELS

from .deconv import DEConv
from .group_norm import FloatGroupNorm


@MODELS.register_module()
class LSDECDHead(DenseHead):
    """One detail-enhanced tower shared by all levels, as wide as the finest of them.

    It uses GroupNorm because BatchNorm's statistics would mix the levels.
    """

    def __init__(self, in_channels: Sequence[int], **shared: Any) -> None:
        super().__init__(**shared)
        if self.bbox_coder.oriented:
            raise UserError('LSDECDHead predicts axis-aligned boxes only; use YOLO11Head for oriented ones')
        hidden = in_channels[0]
        self.align = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, hidden, 1, bias=False), FloatGroupNorm(hidden), nn.SiLU())
            for width in in_channels
        )
        self.tower = nn.Sequential(DEConv(hidden), DEConv(hidden))
        self.classes = ClassOutput(hidden, self.num_classes, stride=16)
        self.sides = SideOutput(hidden, self.initial_distance)
        self.level_scales = nn.Parameter(torch.ones(len(in_channels)))

    def forward(self, features: Sequence[Tensor]) -> list[LevelOutput]:
        outputs = []
        for level, feature in enumerate(features):
            classes, shared = self.classify(level, feature)
            outputs.append(LevelOutput(classes, self.sides(shared) * self.level_scales[level], classes[:, :0]))
        return outputs

    def classify(self, level: int, feature: Tensor) -> tuple[Tensor, Tensor]:
        shared = self.tower(self.align[level](feature))
        return self.classes(shared), shared

    def locate(self, level: int, feature: Tensor, passing: Tensor) -> tuple[Tensor, Tensor]:
        sides = at_cells(feature, passing) @ self.sides.weight.flatten(1).T + self.sides.get_parameter('bias')
        return sides * self.level_scales[level], sides[:, :0]
