"""From a dense output to MMDetection's ``pred_instances``, by the metadata of each image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from mmengine.structures import InstanceData
from mmrotate.structures.bbox import RotatedBoxes
from torch import Tensor

from maizedet.core.postprocess import SCORE_FLOOR, Placement, select_boxes


@dataclass(frozen=True)
class Resized:
    """A photo of this size, scaled by an (x, y) factor into the input's top left corner, as MMDetection does it."""

    width: int
    height: int
    scale_factor: Sequence[float] = (1.0, 1.0)

    def to_photo(self, boxes: np.ndarray) -> np.ndarray:
        cos, sin = np.cos(boxes[:, 4]), np.sin(boxes[:, 4])
        along, across = (np.column_stack(side) / self.scale_factor for side in ((cos, sin), (-sin, cos)))
        sides = boxes[:, 2] * np.hypot(*along.T), boxes[:, 3] * np.hypot(*across.T)
        return np.column_stack((boxes[:, :2] / self.scale_factor, *sides, np.arctan2(along[:, 1], along[:, 0])))


def placement(meta: Mapping[str, Any], rescale: bool) -> Placement:
    if not rescale:
        return Resized(meta['img_shape'][1], meta['img_shape'][0])
    if meta.get('flip'):
        raise ValueError('predictions on a flipped image cannot be placed; take RandomFlip out of the test pipeline')
    height, width = meta['ori_shape'][:2]
    return meta.get('letterbox') or Resized(width, height, tuple(meta.get('scale_factor', (1.0, 1.0))))


def predicted_instances(
    dense: tuple[Tensor, Tensor],
    metas: Sequence[Mapping[str, Any]],
    nms_iou: float,
    max_detections: int,
    rescale: bool = True,
) -> list[InstanceData]:
    """Each image's boxes after NMS: ``(x1, y1, x2, y2)`` or ``RotatedBoxes``, in the photo's pixels if ``rescale``."""
    instances = []
    for meta, cell_boxes, cell_scores in zip(metas, *(part.detach().cpu().numpy() for part in dense), strict=True):
        selected = select_boxes(cell_boxes, cell_scores, placement(meta, rescale), SCORE_FLOOR, nms_iou, max_detections)
        instances.append(as_instances(*selected, oriented=cell_boxes.shape[1] == 5))
    return instances


def as_instances(boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, oriented: bool) -> InstanceData:
    """From our (N, 5) boxes."""
    values = torch.from_numpy(boxes).float()
    bboxes = RotatedBoxes(values) if oriented else bbox_cxcywh_to_xyxy(values[:, :4])
    return InstanceData(bboxes=bboxes, scores=torch.from_numpy(scores).float(), labels=torch.from_numpy(labels))
