"""The last steps of a pipeline."""

from collections.abc import Sequence

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import BaseBoxes
from mmengine.structures import InstanceData
from torch.utils.data import default_collate

from maizedet.core.letterbox import Letterbox
from maizedet.registry import FUNCTIONS, TRANSFORMS

from .base_transform import PureTransform, Results, is_oriented, to_array, to_bboxes

# What our detectors, metric and messages read, beyond MMDetection's usual keys.
OWN_META_KEYS = ('letterbox', 'photo', 'sources')
META_KEYS = ('img_id', 'img_path', 'ori_shape', 'img_shape', 'scale_factor', 'flip', 'flip_direction', *OWN_META_KEYS)


@TRANSFORMS.register_module()
class LetterboxPhoto(PureTransform):
    """Scales and pads exactly as ``predict`` does, to the ``img_size`` and ``padding`` of our dataset."""

    def transform(self, results: Results) -> Results:
        height, width = results['ori_shape']
        letterbox = Letterbox(width, height, results['img_size'], results['padding'])
        pixels, scale_factor = letterbox.apply(results['img']), np.divide(letterbox.scaled_size, (width, height))
        placed = {'img': pixels, 'img_shape': pixels.shape[:2], 'scale_factor': tuple(scale_factor.tolist())}
        if 'gt_bboxes' in results:
            boxes = to_array(results['gt_bboxes'])
            boxes[:, :4] *= np.tile(np.divide(letterbox.scaled_size, results['img'].shape[1::-1]), 2)
            boxes[:, :2] += letterbox.offset
            placed['gt_bboxes'] = to_bboxes(boxes, is_oriented(results['gt_bboxes']))
        return {**results, **placed, 'letterbox': letterbox}


@TRANSFORMS.register_module()
class PackPhoto(PureTransform):
    """As ``PackDetInputs``, but without copying the pixels to channels first, which the network would only undo."""

    def transform(self, results: Results) -> Results:
        sample = DetDataSample()
        for key in META_KEYS:
            if key in results:
                sample.set_field(results[key], key, field_type='metainfo')  # `set_metainfo` would copy the photo
        if 'gt_bboxes' in results:
            bboxes, labels = results['gt_bboxes'], torch.from_numpy(results['gt_bboxes_labels'])
            instances = InstanceData(labels=labels)
            instances.bboxes = bboxes if isinstance(bboxes, BaseBoxes) else torch.from_numpy(bboxes)
            ignored = np.flatnonzero(results.get('gt_ignore_flags', ()))
            if len(ignored):
                sample.ignored_instances = instances[ignored]
                instances = instances[np.delete(np.arange(len(instances)), ignored)]
            sample.gt_instances = instances
        pixels = torch.from_numpy(np.ascontiguousarray(results['img']))
        return {'inputs': pixels.permute(2, 0, 1), 'data_samples': sample}


@FUNCTIONS.register_module()
def stack_photos(samples: Sequence[Results]) -> Results:
    """As MMEngine's ``pseudo_collate``, but photos of one size become one tensor, with its channels last.

    A worker then hands over, and the loader pins, one block of memory for a batch.
    """
    images = [sample['inputs'] for sample in samples]
    batch = {'inputs': images, 'data_samples': [sample['data_samples'] for sample in samples]}
    if len({image.shape for image in images}) > 1:
        return batch
    pixels = default_collate([image.permute(1, 2, 0) for image in images])  # in a worker, into shared memory
    return {**batch, 'inputs': pixels.permute(0, 3, 1, 2)}
