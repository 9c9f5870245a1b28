"""All that differs between axis-aligned and oriented boxes.

Inside the head a box is ``(cx, cy, w, h)``, with an angle after it if oriented. A cell describes it by the distances
from its own point to the left, top, right and bottom sides.
"""

from math import log, pi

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

    def matched(self, targets: Tensor, predicted: Tensor) -> Tensor:
        """Each target in the form that its prediction should learn."""
        return targets


@TASK_UTILS.register_module()
class OrientedCoder(AxisAlignedCoder):
    """Angles run from -45 to 135 degrees (``le135``), which keeps standing stems far from the wrap-around.

    Args:
        nearest_form: A box has two forms in that range, a quarter turn apart with their sides swapped. Each cell
            learns the one nearer to its own angle, which starts at 0. Otherwise the width is always the long side, so
            the target jumps where a box is nearly square, and the model settles on squares.
    """

    oriented = True
    LEVEL_LOGIT = -log(3)  # decodes to an angle of 0

    def __init__(self, nearest_form: bool = False) -> None:
        self.nearest_form = nearest_form

    def to_targets(self, boxes: Tensor | BaseBoxes) -> Tensor:
        if get_box_tensor(boxes).shape[1] == 4:
            raise UserError("an oriented head got axis-aligned labels; give the dataset box_type='rbox'")
        boxes = boxes.convert_to('rbox').tensor if isinstance(boxes, BaseBoxes) else boxes
        return _other_form(boxes, where=boxes[:, 2] < boxes[:, 3])

    def matched(self, targets: Tensor, predicted: Tensor) -> Tensor:
        if not self.nearest_form:
            return targets
        other_angles = _wrapped(targets[:, 4] + pi / 2)
        is_nearer = (other_angles - predicted[:, 4]).abs() < (targets[:, 4] - predicted[:, 4]).abs()
        return _other_form(targets, where=is_nearer)

    def to_bboxes(self, boxes: Tensor) -> Tensor:
        return boxes

    def decode(self, points: Tensor, distances: Tensor, angle_logits: Tensor) -> Tensor:
        near, far = distances[..., :2], distances[..., 2:]
        angles = (angle_logits.sigmoid() - 0.25) * pi
        return torch.cat((points + _rotate((far - near) / 2, angles[..., 0]), near + far, angles), dim=-1)

    def offsets(self, points: Tensor, boxes: Tensor) -> Tensor:
        return _rotate(boxes[:, :2] - points, -boxes[:, 4])

    def reach(self, boxes: Tensor) -> Tensor:
        half = boxes[:, 2:4] / 2
        return half * boxes[:, 4:].cos().abs() + half.flip(1) * boxes[:, 4:].sin().abs()

    def overlap(self, first: Tensor, second: Tensor) -> Tensor:
        return prob_iou(first, second, torch)


def _wrapped(angles: Tensor) -> Tensor:
    return (angles + pi / 4) % pi - pi / 4


def _other_form(boxes: Tensor, where: Tensor) -> Tensor:
    """The same rectangles, some of them with their sides swapped and a quarter turn added."""
    sides = torch.where(where[:, None], boxes[:, 2:4].flip(1), boxes[:, 2:4])
    return torch.cat((boxes[:, :2], sides, _wrapped(boxes[:, 4] + where * (pi / 2))[:, None]), dim=1)
