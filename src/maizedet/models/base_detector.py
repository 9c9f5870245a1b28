"""What training and prediction ask of any detector."""

import inspect
from abc import abstractmethod
from collections.abc import Sequence
from threading import get_ident
from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine.model import BaseModel
from torch import Tensor, nn

from maizedet.core.postprocess import MAX_DETECTIONS
from maizedet.registry import MODELS

from .instances import predicted_instances
from .pooling import pool_features
from .preprocessor import as_preprocessed

Config = dict[str, Any]


class BaseDetector(BaseModel):
    """Answers ``loss``, ``predict`` and ``tensor`` as MMDetection's detectors do.

    It does not derive from theirs, as importing that takes every model of the library with it, and seconds.
    """

    num_classes: int
    oriented: bool
    nms_iou: float
    max_detections = MAX_DETECTIONS  # in `predict`; a validation loop raises it for crowded photos

    def __init__(self, data_preprocessor: Config | nn.Module | None = None) -> None:
        preprocessor = data_preprocessor or {'type': 'PixelPreprocessor'}
        super().__init__(preprocessor if isinstance(preprocessor, nn.Module) else MODELS.build(preprocessor))

    def init_weights(self) -> None:
        """A part without this method keeps the weights that its constructor gave it."""
        for part in self.children():
            if hasattr(part, 'init_weights'):
                part.init_weights()

    def forward(self, inputs: Tensor, data_samples: list[DetDataSample] | None = None, mode: str = 'tensor') -> Any:
        if mode == 'tensor':
            return self._forward(inputs)
        if mode not in ('loss', 'predict') or data_samples is None:
            raise ValueError(f"mode is 'tensor', or 'loss' or 'predict' with data samples; got {mode!r}")
        return getattr(self, mode)(inputs, data_samples)

    @abstractmethod
    def loss(self, inputs: Tensor, data_samples: list[DetDataSample]) -> dict[str, Tensor]: ...

    @abstractmethod
    def decode(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Each preprocessed image's boxes as (cx, cy, w, h[, angle]), and their class scores, before our NMS."""

    def _forward(self, inputs: Tensor) -> Any:
        return self.decode(inputs)

    def dense(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """``decode`` for an RGB batch from 0 to 1."""
        return self.decode(as_preprocessed(images, self.data_preprocessor))

    def candidates(self, pixels: Tensor, score_thr: Tensor | float) -> tuple[Tensor, Tensor]:
        """At least the boxes that reach the threshold, for one image of (H, W, 3) RGB bytes."""
        boxes, scores = self.decode(self.as_inputs(pixels))
        return boxes[0], scores[0]

    def candidates_and_features(self, pixels: Tensor, score_thr: Tensor | float, padding: int) -> tuple[Tensor, ...]:
        """``candidates``, and then the image's pooled features from the same pass through its ``backbone``."""
        backbone, maps = self.get_submodule('backbone'), {}
        with backbone.register_forward_hook(lambda module, inputs, output: maps.update({get_ident(): output})):
            candidates = self.candidates(pixels, score_thr)
        return *candidates, *pool_features(backbone, maps[get_ident()], len(pixels), padding)

    def pooled_features(self, pixels: Tensor, padding: int) -> Sequence[Tensor]:
        """For one letterboxed image of (H, W, 3) RGB bytes, with at least ``padding`` pixels of it on each side."""
        return self.candidates_and_features(pixels, 1.0, padding)[2:]

    def as_inputs(self, pixels: Tensor) -> Tensor:
        """One image of (H, W, 3) RGB bytes as a preprocessed batch."""
        return as_preprocessed(pixels[None].permute(0, 3, 1, 2).float() * (1 / 255), self.data_preprocessor)

    @torch.no_grad()
    def predict(self, inputs: Tensor, data_samples: list[DetDataSample], rescale: bool = True) -> list[DetDataSample]:
        """Sets each sample's ``pred_instances``, in pixels of the photo if ``rescale`` and else of the input."""
        return self._with_instances(self.decode(inputs), data_samples, rescale)

    def validate(self, inputs: Tensor, data_samples: list[DetDataSample]) -> list[DetDataSample]:
        """As ``predict``. A detector that has the batch's loss for little more work also sets it on each sample."""
        return self.predict(inputs, data_samples)

    def _with_instances(
        self, dense: tuple[Tensor, Tensor], data_samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        metas = [sample.metainfo for sample in data_samples]
        predicted = predicted_instances(dense, metas, self.nms_iou, self.max_detections, rescale)
        for sample, instances in zip(data_samples, predicted, strict=True):
            sample.pred_instances = instances
        return data_samples

    def fuse(self) -> None:
        """Turns each of our blocks that has a cheaper inference form into it. There is no way back to training."""
        self.eval()
        for module in list(self.modules())[1:]:
            if inspect.ismethod(getattr(module, 'fuse', None)):
                module.fuse()
