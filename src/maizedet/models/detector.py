"""Backbone, neck and head as one MMEngine model."""

from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine.model import BaseModel
from mmengine.structures import InstanceData
from torch import Tensor

from maizedet.core.letterbox import Letterbox
from maizedet.core.postprocess import SCORE_FLOOR, select_boxes
from maizedet.registry import MODELS

from .heads import LevelOutput
from .heads.base import Config
from .teacher import Teacher


@MODELS.register_module()
class YOLODetector(BaseModel):
    """Answers ``loss``, ``predict`` and ``tensor`` as MMDetection's detectors do. Each part sizes the next."""

    def __init__(
        self, backbone: Config, neck: Config, head: Config, scale: str = 'n', data_preprocessor: Config | None = None
    ) -> None:
        super().__init__(MODELS.build(data_preprocessor or {'type': 'PixelPreprocessor'}))
        self.backbone = MODELS.build({'scale': scale, **backbone})
        self.neck = MODELS.build({'scale': scale, 'in_channels': self.backbone.out_channels, **neck})
        self.head = MODELS.build({'in_channels': self.neck.out_channels, 'strides': self.neck.strides, **head})
        self.teacher: Teacher | None = None

    def init_weights(self) -> None:
        """Every layer starts as its constructor left it."""

    def forward(self, inputs: Tensor, data_samples: list[DetDataSample] | None = None, mode: str = 'tensor') -> Any:
        if mode == 'tensor':
            return self.levels(inputs)
        if mode not in ('loss', 'predict') or data_samples is None:
            raise ValueError(f"mode is 'tensor', or 'loss' or 'predict' with data samples; got {mode!r}")
        return getattr(self, mode)(inputs, data_samples)

    def levels(self, inputs: Tensor) -> list[LevelOutput]:
        return self.head(self.neck(self.backbone(inputs)))

    def loss(self, inputs: Tensor, data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        features = self.backbone(inputs)
        losses = self.head.loss_by_feat(self.head(self.neck(features)), [one.gt_instances for one in data_samples])
        return {**losses, 'loss_teacher': self.teacher(inputs, features)} if self.teacher else losses

    def dense(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Every cell's box and scores, before any threshold or NMS."""
        levels = self.levels(inputs)
        with torch.autocast(inputs.device.type, enabled=False):
            return self.head.gather(levels).dense()

    def candidates(self, pixels: Tensor, score_thr: Tensor | float) -> tuple[Tensor, Tensor]:
        """The same for only the cells that pass, from (H, W, 3) RGB bytes. This is what an export holds."""
        images = pixels[None].permute(0, 3, 1, 2).float() * (1 / 255)
        return self.head.candidates(self.neck(self.backbone(images)), score_thr)

    @torch.no_grad()
    def predict(self, inputs: Tensor, data_samples: list[DetDataSample]) -> list[DetDataSample]:
        """Sets ``pred_instances``, in pixels of the photo whose ``ori_shape`` was letterboxed to ``inputs``."""
        coder = self.head.coder
        all_boxes, all_scores = (part.cpu().numpy() for part in self.dense(inputs))
        for sample, cell_boxes, cell_scores in zip(data_samples, all_boxes, all_scores, strict=True):
            height, width = sample.ori_shape
            letterbox = sample.get('letterbox') or Letterbox(width, height, max(inputs.shape[2:]))
            found = select_boxes(cell_boxes, cell_scores, letterbox, SCORE_FLOOR, coder.nms_iou)
            boxes, scores, labels = map(torch.from_numpy, found)
            sample.pred_instances = InstanceData(
                bboxes=coder.to_instances(boxes.float()), scores=scores.float(), labels=labels
            )
        return data_samples

    def use_memory_format(self, memory_format: torch.memory_format) -> None:
        torch.nn.Module.to(self, memory_format=memory_format)  # type: ignore[call-overload]
        self.data_preprocessor.memory_format = memory_format

    def fuse(self) -> None:
        """Turn every block that has a cheaper inference form into it. There is no way back to training."""
        self.eval()
        for module in list(self.modules())[1:]:
            if hasattr(module, 'fuse'):
                module.fuse()
