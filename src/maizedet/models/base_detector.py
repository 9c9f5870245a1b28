"""What training and prediction ask of any detector, ours or another library's."""

import inspect
from abc import abstractmethod
from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine.model import BaseModel
from mmengine.structures import InstanceData
from torch import Tensor

from maizedet.core.letterbox import Letterbox
from maizedet.core.postprocess import SCORE_FLOOR, select_boxes
from maizedet.registry import MODELS

from .heads.base import Config


class BaseDetector(BaseModel):
    """Answers ``loss``, ``predict`` and ``tensor`` as MMDetection's detectors do.

    A subclass has a ``head`` with ``num_classes`` and a ``coder``.
    """

    head: Any

    def __init__(self, data_preprocessor: Config | None = None) -> None:
        super().__init__(MODELS.build(data_preprocessor or {'type': 'PixelPreprocessor'}))

    def init_weights(self) -> None:
        """Every layer starts as its constructor left it."""

    def forward(self, inputs: Tensor, data_samples: list[DetDataSample] | None = None, mode: str = 'tensor') -> Any:
        if mode == 'tensor':
            return self.tensor(inputs)
        if mode not in ('loss', 'predict') or data_samples is None:
            raise ValueError(f"mode is 'tensor', or 'loss' or 'predict' with data samples; got {mode!r}")
        return getattr(self, mode)(inputs, data_samples)

    @abstractmethod
    def loss(self, inputs: Tensor, data_samples: list[DetDataSample]) -> dict[str, Tensor]: ...

    @abstractmethod
    def dense(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Each image's boxes as (cx, cy, w, h[, angle]), and their class scores, before our threshold and NMS."""

    def tensor(self, inputs: Tensor) -> Any:
        return self.dense(inputs)

    def dense_and_losses(
        self, inputs: Tensor, data_samples: list[DetDataSample]
    ) -> tuple[tuple[Tensor, Tensor], dict[str, Tensor]]:
        return self.dense(inputs), self.loss(inputs, data_samples)

    def candidates(self, pixels: Tensor, score_thr: Tensor | float) -> tuple[Tensor, Tensor]:
        """At least those that reach the threshold, for one image of (H, W, 3) RGB bytes."""
        boxes, scores = self.dense(as_batch(pixels))
        return boxes[0], scores[0]

    @torch.no_grad()
    def predict(self, inputs: Tensor, data_samples: list[DetDataSample]) -> list[DetDataSample]:
        """Sets ``pred_instances``, in pixels of the photo whose ``ori_shape`` was letterboxed to ``inputs``."""
        return self._with_instances(self.dense(inputs), inputs, data_samples)

    @torch.no_grad()
    def validate(self, inputs: Tensor, data_samples: list[DetDataSample]) -> list[DetDataSample]:
        """Also sets the batch's ``loss`` on each sample."""
        dense, losses = self.dense_and_losses(inputs, data_samples)
        for sample in data_samples:
            sample.loss = float(sum(losses.values()))
        return self._with_instances(dense, inputs, data_samples)

    def _with_instances(
        self, dense: tuple[Tensor, Tensor], inputs: Tensor, data_samples: list[DetDataSample]
    ) -> list[DetDataSample]:
        coder = self.head.coder
        all_boxes, all_scores = (part.cpu().numpy() for part in dense)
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
        """Turn each of our blocks that has a cheaper inference form into it. There is no way back to training."""
        self.eval()
        for module in list(self.modules())[1:]:
            if inspect.ismethod(getattr(module, 'fuse', None)):
                module.fuse()


def as_batch(pixels: Tensor) -> Tensor:
    return pixels[None].permute(0, 3, 1, 2).float() * (1 / 255)
