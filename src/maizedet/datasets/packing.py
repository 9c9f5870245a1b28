"""The last steps of a pipeline."""

from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, get_box_tensor
from mmengine.structures import InstanceData
from mmrotate.structures.bbox import RotatedBoxes

from maizedet.core.boxes import from_xyxy, to_le90
from maizedet.registry import TRANSFORMS


@TRANSFORMS.register_module()
class LetterboxPhoto(BaseTransform):
    """Pads as prediction does, and keeps the photo's own labels for the evaluator."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        letterbox, photo = results['letterbox'], results['dataset'].photos[results['img_id']]
        boxes = results['boxes'] + (*letterbox.offset, 0, 0, 0)
        return {**results, 'img': letterbox.apply(results['img']), 'boxes': boxes, 'photo': photo}


@TRANSFORMS.register_module()
class PackPhoto(BaseTransform):
    """To MMDetection's ``inputs`` and ``data_samples``, with oriented boxes as ``RotatedBoxes`` in ``le90``."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if results['oriented']:
            boxes = RotatedBoxes(torch.from_numpy(to_le90(results['boxes'])).float())
        else:
            boxes = bbox_cxcywh_to_xyxy(torch.from_numpy(results['boxes'][:, :4]).float())
        metainfo: dict[str, Any] = {key: results[key] for key in ('img_path', 'img_id', 'sources') if key in results}
        shapes = {
            'ori_shape': (results['letterbox'].height, results['letterbox'].width),
            'img_shape': results['img'].shape[:2],
        }
        sample = DetDataSample(metainfo={**metainfo, **shapes})
        sample.gt_instances = InstanceData(bboxes=boxes, labels=torch.from_numpy(results['labels']))
        if 'photo' in results:
            sample.photo, sample.letterbox = results['photo'], results['letterbox']
        return {'inputs': torch.from_numpy(results['img']).permute(2, 0, 1), 'data_samples': sample}


def instance_boxes(instances: InstanceData | dict[str, Any]) -> np.ndarray:
    """Undo the packing: (N, 5) boxes from either kind of ``bboxes``."""
    boxes = get_box_tensor(instances['bboxes']).cpu().double().numpy()
    return boxes if boxes.shape[1] == 5 else from_xyxy(boxes)
