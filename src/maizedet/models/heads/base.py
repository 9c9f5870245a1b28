"""What every dense head shares: decoding, assignment and the losses."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.registry import MODELS, TASK_UTILS

from .assigner import Targets
from .grid import Grid
from .predictions import Predictions, decode

Config = dict[str, Any]


class LevelOutput(NamedTuple):
    """One level's logit maps. ``angles`` has no channels in an upright head."""

    classes: Tensor
    sides: Tensor
    angles: Tensor


def at_cells(maps: Tensor, mask: Tensor) -> Tensor:
    """(cells, channels) of one image's maps at the true cells of an (H, W) mask."""
    return maps[0].flatten(1).index_select(1, mask.flatten().nonzero()[:, 0]).transpose(0, 1)


class DenseHead(nn.Module):
    """A subclass adds the layers, and a ``forward`` that gives one ``LevelOutput`` for each level."""

    def __init__(
        self,
        num_classes: int,
        strides: Sequence[int],
        coder: Config,
        assigner: Config,
        loss_box: Config,
        loss_dfl: Config,
        loss_angle: Config | None = None,
        class_loss_weight: float = 0.5,
        naming_loss_weight: float = 0.0,
    ) -> None:
        super().__init__()
        self.num_classes, self.strides, self.class_loss_weight = num_classes, strides, class_loss_weight
        self.naming_loss_weight = naming_loss_weight
        self.coder, self.assigner = TASK_UTILS.build(coder), TASK_UTILS.build(assigner)
        self.loss_box, self.loss_dfl = MODELS.build(loss_box), MODELS.build(loss_dfl)
        self.loss_angle = MODELS.build(loss_angle) if loss_angle else None

    def gather(self, levels: Sequence[LevelOutput]) -> Predictions:
        classes, sides, angles = (
            torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], dim=1)
            for maps in zip(*levels, strict=True)
        )
        return Predictions(classes, sides, angles, Grid([level.classes for level in levels], self.strides), self.coder)

    def candidates(self, features: Sequence[Tensor], score_thr: Tensor | float) -> tuple[Tensor, Tensor]:
        """Boxes and class scores of the cells with a score from ``score_thr``, for one image in the fused form."""
        boxes, scores = [], []
        for level, (feature, stride) in enumerate(zip(features, self.strides, strict=True)):
            class_logits, shared = self.classify(level, feature)
            level_scores = class_logits.sigmoid()
            passing = level_scores[0].amax(dim=0) >= score_thr
            points = (passing.nonzero()[:, [1, 0]] + 0.5) * stride
            boxes.append(decode(self.coder, *self.locate(level, shared, passing), points, stride))
            scores.append(at_cells(level_scores, passing))
        return torch.cat(boxes), torch.cat(scores)

    @abstractmethod
    def classify(self, level: int, feature: Tensor) -> tuple[Tensor, Tensor]:
        """A level's class logits, and the map that its boxes are found from."""

    @abstractmethod
    def locate(self, level: int, feature: Tensor, passing: Tensor) -> tuple[Tensor, Tensor]:
        """Side and angle logits at the true cells of an (H, W) mask."""

    def loss_by_feat(self, levels: Sequence[LevelOutput], instances: Sequence[InstanceData]) -> dict[str, Tensor]:
        """Losses for a batch, normalised by the sum of the soft labels. All geometry is in float32."""
        device = levels[0].classes.device
        with torch.autocast(device.type, enabled=False):
            predictions = self.gather(levels)
            targets = Targets(
                torch.cat([self.coder.to_targets(image.bboxes) for image in instances]).float().to(device),
                torch.cat([image.labels for image in instances]).to(device),
                torch.repeat_interleave(torch.tensor([len(image) for image in instances])).to(device),
            )
            return self._losses(predictions, targets)

    def _losses(self, predictions: Predictions, targets: Targets) -> dict[str, Tensor]:
        places, owners, quality = self.assigner(predictions, targets)
        total = quality.sum().clamp(min=1)
        weights = quality / total

        class_logits = predictions.class_logits.flatten(0, 1).float()
        soft_labels = torch.zeros_like(class_logits).index_put_((places, targets.labels[owners]), quality)
        class_loss = F.binary_cross_entropy_with_logits(class_logits, soft_labels, reduction='sum') / total

        cells = places % len(predictions.grid.points)
        points, strides = predictions.grid.points[cells], predictions.grid.strides[cells]
        (found, side_logits), wanted = predictions.at(places), targets.boxes[owners]
        distances = self.coder.encode(points, wanted) / strides
        found, wanted = (torch.cat((boxes[:, :4] / strides, boxes[:, 4:]), dim=1) for boxes in (found, wanted))
        losses = {
            'loss_class': self.class_loss_weight * class_loss,
            'loss_box': self.loss_box(found, wanted, weights),
            'loss_dfl': self.loss_dfl(side_logits, distances, weights),
        }
        if self.loss_angle:
            losses['loss_angle'] = self.loss_angle(found, wanted, weights)
        if self.naming_loss_weight and self.num_classes > 1:
            losses['loss_naming'] = self.naming_loss_weight * self._naming_loss(predictions, targets)
        return losses

    def _naming_loss(self, predictions: Predictions, targets: Targets) -> Tensor:
        """Asks every cell inside a box which class it is, where the class loss asks only ten.

        A softmax sees only the differences between a cell's logits, so it leaves their common level to that loss.
        Each target counts the same, and within it each level.
        """
        owners, places = self.assigner.candidates(predictions, targets)
        areas = predictions.grid.strides[places % len(predictions.grid.points), 0] ** 2
        shares = areas / areas.new_zeros(len(targets.labels)).index_add_(0, owners, areas)[owners]
        logits = predictions.class_logits.flatten(0, 1)[places].float()
        errors = F.cross_entropy(logits, targets.labels[owners], reduction='none', label_smoothing=0.05)
        return (errors * shares).sum() / max(1, len(targets.labels))
