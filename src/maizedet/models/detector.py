"""Backbone, neck and head as one MMEngine model."""

import torch
from mmdet.structures import DetDataSample
from torch import Tensor

from maizedet.registry import MODELS

from .base_detector import BaseDetector, as_batch
from .heads import LevelOutput
from .heads.base import Config
from .teacher import Teacher


@MODELS.register_module()
class YOLODetector(BaseDetector):
    """Each part sizes the next. A run may set a ``teacher``, which is no part of the model."""

    def __init__(
        self, backbone: Config, neck: Config, head: Config, scale: str = 'n', data_preprocessor: Config | None = None
    ) -> None:
        super().__init__(data_preprocessor)
        self.backbone = MODELS.build({'scale': scale, **backbone})
        self.neck = MODELS.build({'scale': scale, 'in_channels': self.backbone.out_channels, **neck})
        self.head = MODELS.build({'in_channels': self.neck.out_channels, 'strides': self.neck.strides, **head})
        self.teacher: Teacher | None = None

    def tensor(self, inputs: Tensor) -> list[LevelOutput]:
        return self.head(self.neck(self.backbone(inputs)))

    def loss(self, inputs: Tensor, data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        features = self.backbone(inputs)
        losses = self.head.loss_by_feat(self.head(self.neck(features)), [one.gt_instances for one in data_samples])
        return {**losses, 'loss_teacher': self.teacher(inputs, features)} if self.teacher else losses

    def dense(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.tensor(inputs)
        with torch.autocast(inputs.device.type, enabled=False):
            return self.head.gather(levels).dense()

    def dense_and_losses(
        self, inputs: Tensor, data_samples: list[DetDataSample]
    ) -> tuple[tuple[Tensor, Tensor], dict[str, Tensor]]:
        levels = self.tensor(inputs)
        return self.head.gather(levels).dense(), self.head.loss_by_feat(
            levels, [one.gt_instances for one in data_samples]
        )

    def candidates(self, pixels: Tensor, score_thr: Tensor | float) -> tuple[Tensor, Tensor]:
        """Finds boxes only for the cells that pass. This is what an export holds."""
        return self.head.candidates(self.neck(self.backbone(as_batch(pixels))), score_thr)
