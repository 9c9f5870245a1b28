"""All that differs between axis-aligned and oriented boxes.

Inside the head a box is ``(cx, cy, w, h)``, with an angle after it if oriented. A cell describes it by the distances
from its own point to the left, top, right and bottom sides.
"""

from math import pi

import mmrotate.structures  # noqa: F401  (registers its kinds of boxes)
import torch
from mmdet.structures.bbox import BaseBoxes, bbox_cxcywh_to_xyxy, bbox_xyxy_to_cxcywh, get_box_tensor
from torch import Tensor

from maizedet.core.errors import UserError
from maizedet.core.iou import prob_iou
from maizedet.registry import TASK_UTILS

from ..losses.overlaps import complete_iou


def _rotate(offsets: Tensor, angles: Tensor) -> Tensor:
    cos, sin, (x, y) = angles.cos(), angles.sin(), offsets.unbind(-1)
    return torch.stack((x * cos - y * sin, x * sin + y * cos), dim=-1)


@TASK_UTILS.register_module()
class AxisAlignedCoder:
    oriented = False

    def to_targets(self, boxes: Tensor | BaseBoxes) -> Tensor:
        """MMDetection's boxes in the head's form."""
        return bbox_xyxy_to_cxcywh(boxes.convert_to('hbox').tensor if isinstance(boxes, BaseBoxes) else boxes)

    def to_bboxes(self, boxes: Tensor) -> Tensor:
        """The head's boxes in the form that MMDetection's and MMRotate's losses take."""
        return bbox_cxcywh_to_xyxy(boxes[:, :4])

    def decode(self, points: Tensor, distances: Tensor, angle_logits: Tensor) -> Tensor:
        near, far = distances[..., :2], distances[..., 2:]
        return torch.cat((points + (far - near) / 2, near + far), dim=-1)

    def offsets(self, points: Tensor, boxes: Tensor) -> Tensor:
        """From each point to its box's centre, along the box's own sides."""
        return boxes[:, :2] - points

    def encode(self, points: Tensor, boxes: Tensor) -> Tensor:
        offsets, half = self.offsets(points, boxes), boxes[:, 2:4] / 2
        return torch.cat((half - offsets, half + offsets), dim=1)

    def reach(self, boxes: Tensor) -> Tensor:
        """Half the width and height of each box's axis-aligned envelope."""
        return boxes[:, 2:4] / 2

    def overlap(self, first: Tensor, second: Tensor) -> Tensor:
        return complete_iou(first, second)


@TASK_UTILS.register_module()
class OrientedCoder(AxisAlignedCoder):
    """Angles run from -45 to 135 degrees (``le135``), which keeps standing stems far from the wrap-around.

    The two switches give the behaviour of the 2024 YOLO11 releases when off.
    """

    oriented = True

    def __init__(self, long_side_targets: bool = True, rotated_distances: bool = True) -> None:
        self.long_side_targets = long_side_targets
        self.rotated_distances = rotated_distances

    def to_targets(self, boxes: Tensor | BaseBoxes) -> Tensor:
        if get_box_tensor(boxes).shape[1] == 4:
            raise UserError("an oriented head got axis-aligned labels; give the dataset box_type='rbox'")
        x, y, width, height, angle = (boxes.convert_to('rbox').tensor if isinstance(boxes, BaseBoxes) else boxes).T
        swap = width < height if self.long_side_targets else angle % pi >= pi / 2
        angle = (angle + swap * (pi / 2) + pi / 4) % pi - pi / 4
        return torch.stack((x, y, torch.where(swap, height, width), torch.where(swap, width, height), angle), dim=1)

    def to_bboxes(self, boxes: Tensor) -> Tensor:
        return boxes

    def decode(self, points: Tensor, distances: Tensor, angle_logits: Tensor) -> Tensor:
        near, far = distances[..., :2], distances[..., 2:]
        angles = (angle_logits.sigmoid() - 0.25) * pi
        return torch.cat((points + _rotate((far - near) / 2, angles[..., 0]), near + far, angles), dim=-1)

    def offsets(self, points: Tensor, boxes: Tensor) -> Tensor:
        return _rotate(boxes[:, :2] - points, -boxes[:, 4])

    def encode(self, points: Tensor, boxes: Tensor) -> Tensor:
        return super().encode(points, boxes) if self.rotated_distances else AxisAlignedCoder().encode(points, boxes)

    def reach(self, boxes: Tensor) -> Tensor:
        half = boxes[:, 2:4] / 2
        return half * boxes[:, 4:].cos().abs() + half.flip(1) * boxes[:, 4:].sin().abs()

    def overlap(self, first: Tensor, second: Tensor) -> Tensor:
        return prob_iou(first, second, torch)
