"""What every dense head shares: decoding, assignment and the losses."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor, nn

from maizedet.core.errors import UserError
from maizedet.core.postprocess import MAX_DETECTIONS
from maizedet.registry import MODELS, TASK_UTILS

from ..instances import predicted_instances
from .assigner import BatchTaskAlignedAssigner, Candidates, Targets
from .grid import Grid
from .predictions import BINS, Predictions, decode

Config = dict[str, Any]

DEFAULT_NMS_IOU = 0.7
# Pixels. A box without area would give a loss that is not finite, even at a weight of 0.
THINNEST = 0.01


class LevelOutput(NamedTuple):
    """One level's logit maps. ``angles`` has no channels in an axis-aligned head."""

    classes: Tensor
    sides: Tensor
    angles: Tensor


def at_cells(maps: Tensor, mask: Tensor) -> Tensor:
    """(cells, channels) of one image's maps at the true cells of an (H, W) mask."""
    return maps[0].flatten(1).index_select(1, mask.flatten().nonzero()[:, 0]).transpose(0, 1)


def all_cells(maps: Sequence[Tensor]) -> Tensor:
    """(images, cells, channels) of one map for each level."""
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], dim=1)


class DenseHead(nn.Module):
    """A subclass adds the layers, and a ``forward`` that gives one ``LevelOutput`` for each level.

    Losses are called as MMDetection's are, with ``weight`` and ``avg_factor``, so its own and MMRotate's fit too.

    Args:
        strides: That of each level.
        bbox_coder: ``AxisAlignedCoder`` or ``OrientedCoder``.
        loss_cls: Takes each cell's class logits, and soft labels of the same shape.
        loss_bbox: Takes the positive cells' boxes and their targets, measured in strides.
        loss_dfl: Takes the logits over each side's distance, and that distance.
        loss_angle: Takes what ``loss_bbox`` takes.
        loss_cls_aux: The auxiliary classification loss. Takes the class logits of every cell inside a target, and
            that target's label.
        initial_distance: About how many strides from a cell an untrained box's sides lie. By default all distances are
            equally likely. Such boxes overlap a small object so little that it gives almost no loss to learn from.
        num_classes: Training fills it in from the data.
        train_cfg: ``assigner``.
        test_cfg: ``nms``, with its ``iou_threshold``.
    """

    def __init__(
        self,
        strides: Sequence[int],
        bbox_coder: Config,
        loss_cls: Config,
        loss_bbox: Config,
        loss_dfl: Config,
        loss_angle: Config | None = None,
        loss_cls_aux: Config | None = None,
        initial_distance: float | None = None,
        num_classes: int = 1,
        train_cfg: Config | None = None,
        test_cfg: Config | None = None,
    ) -> None:
        super().__init__()
        self.num_classes, self.strides, self.bbox_coder = num_classes, strides, TASK_UTILS.build(bbox_coder)
        self.loss_cls, self.loss_bbox, self.loss_dfl = map(MODELS.build, (loss_cls, loss_bbox, loss_dfl))
        self.loss_angle, self.loss_cls_aux = (loss and MODELS.build(loss) for loss in (loss_angle, loss_cls_aux))
        self.initial_distance = initial_distance
        assigner = _only('train_cfg', train_cfg, 'assigner')
        self.assigner = TASK_UTILS.build(assigner) if assigner else BatchTaskAlignedAssigner()
        if not isinstance(self.assigner, BatchTaskAlignedAssigner):
            raise UserError(f'our heads assign a whole batch at once, which {type(self.assigner).__name__} cannot')
        self.nms_iou = _only('test_cfg.nms', _only('test_cfg', test_cfg, 'nms'), 'iou_threshold') or DEFAULT_NMS_IOU

    def gather(self, levels: Sequence[LevelOutput]) -> Predictions:
        classes, sides, angles = map(all_cells, zip(*levels, strict=True))
        grid = Grid([level.classes for level in levels], self.strides)
        return Predictions(classes, sides, angles, grid, self.bbox_coder)

    def candidates(self, features: Sequence[Tensor], score_thr: Tensor | float) -> tuple[Tensor, Tensor]:
        """Boxes and class scores of the cells with a score from ``score_thr``, for one image in the fused form."""
        boxes, scores = [], []
        for level, (feature, stride) in enumerate(zip(features, self.strides, strict=True)):
            class_logits, shared = self.classify(level, feature)
            level_scores = class_logits.sigmoid()
            passing = level_scores[0].amax(dim=0) >= score_thr
            points = (passing.nonzero()[:, [1, 0]] + 0.5) * stride
            boxes.append(decode(self.bbox_coder, *self.locate(level, shared, passing), points, stride))
            scores.append(at_cells(level_scores, passing))
        return torch.cat(boxes), torch.cat(scores)

    @abstractmethod
    def classify(self, level: int, feature: Tensor) -> tuple[Tensor, Tensor]:
        """A level's class logits, and the map that its boxes are found from."""

    @abstractmethod
    def locate(self, level: int, feature: Tensor, passing: Tensor) -> tuple[Tensor, Tensor]:
        """Side and angle logits at the true cells of an (H, W) mask."""

    def decode(self, levels: Sequence[LevelOutput]) -> tuple[Tensor, Tensor]:
        """Every cell's box and class scores, in float32."""
        with torch.autocast(levels[0].classes.device.type, enabled=False):
            return self.gather(levels).dense()

    def predict(
        self, features: Sequence[Tensor], data_samples: Sequence[DetDataSample], rescale: bool = False
    ) -> list[InstanceData]:
        return self.predict_by_feat(self(features), [sample.metainfo for sample in data_samples], rescale)

    def predict_by_feat(
        self, levels: Sequence[LevelOutput], metas: Sequence[Config], rescale: bool = False
    ) -> list[InstanceData]:
        return predicted_instances(self.decode(levels), metas, self.nms_iou, MAX_DETECTIONS, rescale)

    def loss(self, features: Sequence[Tensor], data_samples: Sequence[DetDataSample]) -> dict[str, Tensor]:
        return self.loss_by_feat(self(features), [sample.gt_instances for sample in data_samples])

    def loss_by_feat(self, levels: Sequence[LevelOutput], instances: Sequence[InstanceData]) -> dict[str, Tensor]:
        """Losses for a batch, normalised by the sum of the soft labels. All geometry is in float32."""
        device = levels[0].classes.device
        with torch.autocast(device.type, enabled=False):
            predictions, targets = self.gather(levels), self._targets(instances, device)
            candidates = self.assigner.candidates(predictions.grid, self.bbox_coder, targets)
            return self._losses(predictions, targets, candidates)

    def _targets(self, instances: Sequence[InstanceData], device: torch.device) -> Targets:
        boxes = self.bbox_coder.to_targets(_joined([image.bboxes for image in instances])).float().cpu()
        boxes[:, 2:4].clamp_(min=THINNEST)
        labels = torch.cat([image.labels for image in instances])
        images = torch.from_numpy(np.repeat(np.arange(len(instances)), [len(image) for image in instances]))
        moved = [part.to(device, non_blocking=True) for part in (boxes, labels, images)]
        return Targets._make([*moved, boxes])

    def _losses(self, predictions: Predictions, targets: Targets, candidates: Candidates) -> dict[str, Tensor]:
        places, owners, quality = self.assigner(predictions, targets, candidates)
        total = quality.sum().clamp(min=1)

        class_logits = predictions.class_logits.flatten(0, 1).float()
        soft_labels = torch.zeros_like(class_logits).index_put_((places, targets.labels[owners]), quality, True)

        cells = places % len(predictions.grid.points)
        points, strides = predictions.grid.points[cells], predictions.grid.strides[cells]
        predicted, side_logits = predictions.at(places)
        target = self.bbox_coder.matched(targets.boxes[owners], predicted.detach())
        distances = (self.bbox_coder.encode(points, target) / strides).clamp(0, BINS - 1.01)
        predicted, target = (
            self.bbox_coder.to_bboxes(torch.cat((boxes[:, :4] / strides, boxes[:, 4:]), dim=1))
            for boxes in (predicted, target)
        )
        box_weights, side_weights = quality[:, None].expand_as(target), quality.repeat_interleave(4)
        losses = {
            'loss_cls': self.loss_cls(class_logits, soft_labels, avg_factor=total),
            'loss_bbox': self.loss_bbox(predicted, target, weight=box_weights, avg_factor=total),
            'loss_dfl': self.loss_dfl(
                side_logits.flatten(0, 1), distances.flatten(), weight=side_weights, avg_factor=4 * total
            ),
        }
        if self.loss_angle:
            losses['loss_angle'] = self.loss_angle(predicted, target, weight=box_weights, avg_factor=total)
        if self.loss_cls_aux and self.num_classes > 1:
            logits, labels, weights = self._cells_inside(predictions, targets, candidates)
            count = max(1, len(targets.labels))
            losses['loss_cls_aux'] = self.loss_cls_aux(logits, labels, weight=weights, avg_factor=count)
        return losses

    def _cells_inside(
        self, predictions: Predictions, targets: Targets, candidates: Candidates
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, label and weight of every cell inside a target.

        The main loss asks only ten cells of each target for its class. Here each target counts the same, and within it
        each level.
        """
        owners, places, inside, _ = candidates
        areas = predictions.grid.strides[places % len(predictions.grid.points), 0] ** 2 * inside
        weights = areas / areas.new_zeros(len(targets.labels)).index_add_(0, owners, areas).clamp(min=1)[owners]
        logits = predictions.class_logits.flatten(0, 1)[places].float()
        return logits, targets.labels[owners], weights


def _joined(bboxes: list[Any]) -> Any:
    return torch.cat(bboxes) if isinstance(bboxes[0], Tensor) else type(bboxes[0]).cat(bboxes)


def _only(section: str, settings: Config | None, key: str) -> Any:
    """The value of the one key that this section can have."""
    if others := sorted(set(settings or ()) - {key}):
        raise UserError(f'model.{section}.{others[0]} cannot apply to our heads, which take only {section}.{key}')
    return (settings or {}).get(key)
