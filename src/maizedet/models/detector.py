"""Backbone, neck and head as one MMEngine model."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmdet.structures import DetDataSample
from torch import Tensor, nn

from maizedet.core.errors import UserError
from maizedet.registry import MODELS

from .base_detector import BaseDetector, Config
from .dense_gradients import use_fast_dense_gradients
from .depthwise import use_fast_depthwise
from .heads import DenseHead, LevelOutput
from .pooling import pool_features

PROBE_SIDE = 128


@MODELS.register_module()
class YOLODetector(BaseDetector):
    """A single-stage detector in which each part sizes the next.

    Args:
        backbone: Any backbone that gives a map for each level, ours or MMDetection's.
        neck: Any neck. Without ``in_channels`` it gets all of the backbone's maps, and else as many of the coarsest.
        bbox_head: One of our heads. Its ``in_channels`` and ``strides`` default to the neck's.
        scale: ``n``, ``s`` or ``m``, for the parts that come in those sizes.
        distillation: A loss on the backbone's maps, used only in training.
        train_cfg: The head's ``assigner``.
        test_cfg: The head's ``nms``.
        data_preprocessor: By default a ``PixelPreprocessor``.
    """

    def __init__(
        self,
        backbone: Config,
        neck: Config,
        bbox_head: Config,
        scale: str | None = None,
        distillation: Config | None = None,
        train_cfg: Config | None = None,
        test_cfg: Config | None = None,
        data_preprocessor: Config | None = None,
    ) -> None:
        super().__init__(data_preprocessor)
        if scale and not (_takes(backbone, 'scale') or _takes(neck, 'scale')):
            raise UserError(f'model.scale cannot apply, as neither {backbone["type"]} nor {neck["type"]} has scales')
        self.backbone = _build(backbone, scale=scale)
        channels, _ = self._levels(self.backbone, self.backbone)
        given = neck.get('in_channels', channels)
        self.neck_levels = len(given) if isinstance(given, Sequence) else len(channels)
        self.neck = _build(neck, scale=scale, in_channels=list(channels))
        channels, strides = self._levels(self.neck, self.extract_feat)
        head = {'in_channels': channels, 'strides': strides, 'train_cfg': train_cfg, 'test_cfg': test_cfg, **bbox_head}
        if not issubclass(MODELS.get(head['type']) or DenseHead, DenseHead):
            raise UserError(
                f"{head['type']} needs one of MMDetection's detectors, which can take our backbone and neck"
            )
        self.bbox_head = MODELS.build(head)
        self.num_classes, self.nms_iou = self.bbox_head.num_classes, self.bbox_head.nms_iou
        self.oriented = self.bbox_head.bbox_coder.oriented
        self.distillation = MODELS.build(distillation) if distillation else None
        use_fast_depthwise(self)
        use_fast_dense_gradients(self)

    def _levels(self, part: nn.Module, run: Callable[[Tensor], Sequence[Tensor]]) -> tuple[list[int], list[int]]:
        """The channels and stride of each map that a part gives. Ours state them, and others are run once."""
        channels, strides = (getattr(part, name, None) for name in ('out_channels', 'out_strides'))
        if channels and strides:
            return list(channels), list(strides)
        self.eval()  # or BatchNorm would remember the probe
        with torch.no_grad():
            maps = run(torch.zeros(1, 3, PROBE_SIDE, PROBE_SIDE))
        self.train()
        return [level.shape[1] for level in maps], [PROBE_SIDE // level.shape[2] for level in maps]

    def extract_feat(self, inputs: Tensor) -> Sequence[Tensor]:
        return self.neck(self.backbone(inputs)[-self.neck_levels :])

    def _forward(self, inputs: Tensor) -> list[LevelOutput]:
        return self.bbox_head(self.extract_feat(inputs))

    def loss(self, inputs: Tensor, data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        features = self.backbone(inputs)
        losses = self.bbox_head.loss(self.neck(features[-self.neck_levels :]), data_samples)
        return (
            {**losses, **self.distillation(inputs, features, self.data_preprocessor)} if self.distillation else losses
        )

    def decode(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.bbox_head.decode(self._forward(inputs))

    @torch.no_grad()
    def validate(self, inputs: Tensor, data_samples: list[DetDataSample]) -> list[DetDataSample]:
        levels = self._forward(inputs)
        if 'letterbox' in data_samples[0]:  # MMDetection's test pipelines leave the labels in the photo's pixels
            losses = self.bbox_head.loss_by_feat(levels, [sample.gt_instances for sample in data_samples])
            for sample in data_samples:
                sample.loss = float(sum(losses.values()))
        return self._with_instances(self.bbox_head.decode(levels), data_samples)

    def candidates(self, pixels: Tensor, score_thr: Tensor | float) -> tuple[Tensor, Tensor]:
        """Finds boxes only for the cells that pass. This is what an export holds."""
        return self.bbox_head.candidates(self.extract_feat(self.as_inputs(pixels)), score_thr)

    def pooled_features(self, pixels: Tensor, padding: int) -> Sequence[Tensor]:
        return pool_features(self.backbone, self.backbone(self.as_inputs(pixels)), len(pixels), padding)


def _takes(part: Config, argument: str) -> bool:
    return (kind := MODELS.get(part['type'])) is not None and argument in inspect.signature(kind).parameters


def _build(part: Config, **defaults: Any) -> Any:
    """With those of the defaults that it has arguments for."""
    return MODELS.build({**{key: value for key, value in defaults.items() if value and _takes(part, key)}, **part})
