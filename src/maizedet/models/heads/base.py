"""What every dense head shares: decoding, assignment and the losses."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.registry import MODELS, TASK_UTILS

from .assigner import Targets
from .grid import Grid
from .predictions import Predictions

Config = dict[str, Any]


class LevelOutput(NamedTuple):
    """One level's logit maps. ``angles`` has no channels in an upright head."""

    classes: Tensor
    sides: Tensor
    angles: Tensor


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
    ) -> None:
        super().__init__()
        self.num_classes, self.strides, self.class_loss_weight = num_classes, strides, class_loss_weight
        self.coder, self.assigner = TASK_UTILS.build(coder), TASK_UTILS.build(assigner)
        self.loss_box, self.loss_dfl = MODELS.build(loss_box), MODELS.build(loss_dfl)
        self.loss_angle = MODELS.build(loss_angle) if loss_angle else None

    def gather(self, levels: Sequence[LevelOutput]) -> Predictions:
        classes, sides, angles = (
            torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], dim=1)
            for maps in zip(*levels, strict=True)
        )
        return Predictions(classes, sides, angles, Grid([level.classes for level in levels], self.strides), self.coder)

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
        return losses
