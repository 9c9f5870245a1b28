"""Faster R-CNN and SSD from MMDetection, and RTMDet-R from MMRotate."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module

import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.config import ConfigDict
from mmengine.logging import MMLogger
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.core.postprocess import MAX_DETECTIONS, SCORE_FLOOR
from maizedet.registry import MODELS

from ..base_detector import BaseDetector
from ..heads.base import Config
from .outputs import Outputs
from .precision import float32_except

FINAL = {'score_thr': SCORE_FLOOR, 'max_per_img': MAX_DETECTIONS, 'nms': {'type': 'nms', 'iou_threshold': 0.5}}

# MMDetection's point generator causes it, and no user can act on it.
warnings.filterwarnings('ignore', 'torch.meshgrid: in an upcoming release')


@contextmanager
def _silenced() -> Iterator[None]:
    """Building prints of parts that we do not use, and writes each weight's name to the log file at any level."""
    logger = MMLogger.get_current_instance()
    handlers, logger.handlers = logger.handlers, []
    try:
        with redirect_stdout(None):
            yield
    finally:
        logger.handlers = handlers


class _OpenMMLabBaseline(BaseDetector):
    """The backbone, the neck and the ``heavy_layers`` may run in bfloat16. The rest holds boxes, and never does."""

    heavy_layers: tuple[nn.Module, ...] = ()

    def __init__(self, scope: str, head: Outputs, backbone: nn.Module | None, description: Config) -> None:
        super().__init__()
        self.head, self.scope = head, scope
        with _silenced(), DefaultScope.overwrite_default_scope(scope):
            import_module(f'{scope}.models')
            own = {'backbone': {'type': lambda: backbone}} if backbone else {}
            self.network = import_module(f'{scope}.registry').MODELS.build(ConfigDict({**description, **own}))
            for name, part in self.network.named_children():
                if part is not backbone and name != 'data_preprocessor' and not next(part.parameters()).is_meta:
                    part.init_weights()
        self.network.extract_feat = _given_features

    def _features(self, inputs: Tensor) -> list[Tensor]:
        return [level.float() for level in self.network.neck(self.network.backbone(inputs))]

    def _samples(self, inputs: Tensor) -> list[DetDataSample]:
        shapes = dict.fromkeys(('img_shape', 'pad_shape', 'ori_shape', 'batch_input_shape'), tuple(inputs.shape[2:]))
        return [DetDataSample(metainfo={**shapes, 'scale_factor': (1.0, 1.0)}) for _ in inputs]

    def loss(self, inputs: Tensor, data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        features, samples = self._features(inputs), self._samples(inputs)
        for sample, given in zip(samples, data_samples, strict=True):
            sample.gt_instances = given.gt_instances.to(inputs.device)
        with float32_except(self.heavy_layers, inputs.device):
            losses = self.network.loss(features, samples)
        return {
            'loss_' + name.replace('loss_', ''): torch.stack([*value] if isinstance(value, list) else [value]).sum()
            for name, value in losses.items()
            if 'loss' in name
        }

    def dense(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        features = self._features(inputs)
        with torch.autocast(inputs.device.type, enabled=False):
            samples = self.network.predict(features, self._samples(inputs), rescale=False)
            boxes, scores = zip(*(self._padded(sample.pred_instances) for sample in samples), strict=True)
        return torch.stack(boxes), torch.stack(scores)

    def _padded(self, found: InstanceData) -> tuple[Tensor, Tensor]:
        """Rows of zeros fill each image up to one length. Having no size, they are never reported."""
        coder, padding = self.head.coder, (0, 0, 0, MAX_DETECTIONS - len(found))
        boxes = coder.to_targets(get_box_tensor(found.bboxes).reshape(-1, 4 + coder.oriented))
        chosen = F.one_hot(found.labels, self.head.num_classes).bool()
        return F.pad(boxes, padding), F.pad(torch.where(chosen, found.scores[:, None], -1), padding)


def _given_features(features: list[Tensor]) -> list[Tensor]:
    return features


def _max_iou(positive: float, negative: float, least: float) -> Config:
    settings = {'pos_iou_thr': positive, 'neg_iou_thr': negative, 'min_pos_iou': least}
    return {'type': 'MaxIoUAssigner', **settings, 'match_low_quality': least < positive, 'gt_max_assign_all': False}


@MODELS.register_module()
class FasterRCNNBaseline(_OpenMMLabBaseline):
    """With an FPN. The smallest anchor is ``4 * anchor_scale`` pixels; it learns from ``regions`` in each image."""

    def __init__(self, backbone: Config, head: Config, anchor_scale: float = 8, regions: int = 512) -> None:
        outputs, network, stage = Outputs(False, **head), MODELS.build(backbone), {'pos_weight': -1, 'debug': False}
        anchors = {'scales': [anchor_scale], 'ratios': [0.5, 1, 2], 'strides': [4, 8, 16, 32, 64]}
        proposals = {'max_per_img': 2 * regions, 'nms': {'type': 'nms', 'iou_threshold': 0.7}, 'min_bbox_size': 0}
        sampler = {'type': 'RandomSampler', 'neg_pos_ub': -1}
        description = {
            'type': 'FasterRCNN',
            'neck': {'type': 'FPN', 'in_channels': list(network.out_channels), 'out_channels': 256, 'num_outs': 5},
            'rpn_head': {
                'type': 'RPNHead',
                'in_channels': 256,
                'anchor_generator': {'type': 'AnchorGenerator', **anchors},
                'loss_bbox': {'type': 'L1Loss'},
            },
            'roi_head': {
                'type': 'StandardRoIHead',
                'bbox_roi_extractor': {
                    'type': 'SingleRoIExtractor',
                    'roi_layer': {'type': 'RoIAlign', 'output_size': 7, 'sampling_ratio': 0, 'use_torchvision': True},
                    'out_channels': 256,
                    'featmap_strides': [4, 8, 16, 32],
                },
                'bbox_head': {
                    'type': 'Shared2FCBBoxHead',
                    'num_classes': outputs.num_classes,
                    'loss_bbox': {'type': 'L1Loss'},
                },
            },
            'train_cfg': {
                'rpn': {
                    'assigner': {**_max_iou(0.7, 0.3, 0.1), 'gt_max_assign_all': True},
                    'sampler': {**sampler, 'num': 256, 'pos_fraction': 0.5, 'add_gt_as_proposals': False},
                    'allowed_border': -1,
                    **stage,
                },
                'rpn_proposal': {**proposals, 'nms_pre': 2000},
                'rcnn': {
                    'assigner': _max_iou(0.5, 0.5, 0.5),
                    'sampler': {**sampler, 'num': regions, 'pos_fraction': 0.25, 'add_gt_as_proposals': True},
                    **stage,
                },
            },
            'test_cfg': {'rpn': {**proposals, 'nms_pre': 1000}, 'rcnn': FINAL},
        }
        super().__init__('mmdet', outputs, network, description)
        self.heavy_layers = (self.network.rpn_head.rpn_conv, *self.network.roi_head.bbox_head.shared_fcs)


@MODELS.register_module()
class SSDBaseline(_OpenMMLabBaseline):
    """On strides 8 to 128. Its anchors follow the stride and not the image, so that any input shape serves."""

    def __init__(self, backbone: Config, head: Config) -> None:
        outputs, network = Outputs(False, **head), MODELS.build(backbone)
        widths = [*network.out_channels[1:], 512, 256]
        anchors = {'scales': [2.5, 3.5], 'ratios': [0.5, 1, 2], 'strides': [8, 16, 32, 64, 128], 'center_offset': 0.5}
        description = {
            'type': 'SingleStageDetector',
            'neck': {
                'type': 'SSDNeck',
                'in_channels': widths[:3],
                'out_channels': widths,
                'level_strides': [2, 2],
                'level_paddings': [1, 1],
                'l2_norm_scale': None,
            },
            'bbox_head': {
                'type': 'SSDHead',
                'in_channels': widths,
                'num_classes': outputs.num_classes,
                'anchor_generator': {'type': 'AnchorGenerator', **anchors},
                'bbox_coder': {'type': 'DeltaXYWHBBoxCoder', 'target_stds': [0.1, 0.1, 0.2, 0.2]},
                'init_cfg': {'type': 'Normal', 'layer': 'Conv2d', 'std': 0.001},
            },
            'train_cfg': {
                'assigner': _max_iou(0.5, 0.5, 0),
                'smoothl1_beta': 1.0,
                'neg_pos_ratio': 3,
                'allowed_border': -1,
                'pos_weight': -1,
            },
            'test_cfg': {**FINAL, 'nms_pre': 1000, 'min_bbox_size': 0},
        }
        super().__init__('mmdet', outputs, network, description)
        self.network.bbox_head.loss_cls = None  # prediction reads it, though SSDHead never sets it

    def _features(self, inputs: Tensor) -> list[Tensor]:
        """Its neck's maps shrink to one cell, where bfloat16 on a CPU gives gradients that are not finite."""
        maps = [level.float() for level in self.network.backbone(inputs)[1:]]
        with torch.autocast(inputs.device.type, enabled=False):
            return self.network.neck(maps)


@MODELS.register_module()
class RTMDetRBaseline(_OpenMMLabBaseline):
    """RTMDet-R-tiny. Its backbone's ImageNet weights are on no hub, so it starts at random."""

    def __init__(self, head: Config) -> None:
        outputs, layers = Outputs(True, **head), {'norm_cfg': {'type': 'BN'}, 'act_cfg': {'type': 'SiLU'}}
        description = {
            'type': 'mmdet.RTMDet',
            'use_syncbn': False,
            'backbone': {'type': 'mmdet.CSPNeXt', 'deepen_factor': 0.167, 'widen_factor': 0.375, **layers},
            'neck': {
                'type': 'mmdet.CSPNeXtPAFPN',
                'in_channels': [96, 192, 384],
                'out_channels': 96,
                'num_csp_blocks': 1,
                **layers,
            },
            'bbox_head': {
                'type': 'RotatedRTMDetSepBNHead',
                'num_classes': outputs.num_classes,
                'in_channels': 96,
                'feat_channels': 96,
                'stacked_convs': 2,
                'pred_kernel_size': 1,
                'share_conv': True,
                'exp_on_reg': False,
                'with_objectness': False,
                'scale_angle': False,
                'angle_version': 'le90',
                'anchor_generator': {'type': 'mmdet.MlvlPointGenerator', 'offset': 0, 'strides': [8, 16, 32]},
                'bbox_coder': {'type': 'DistanceAnglePointCoder', 'angle_version': 'le90'},
                'loss_cls': {'type': 'mmdet.QualityFocalLoss', 'use_sigmoid': True, 'beta': 2.0},
                'loss_bbox': {'type': 'RotatedIoULoss', 'mode': 'linear', 'loss_weight': 2.0},
                **layers,
            },
            'train_cfg': {
                'assigner': {
                    'type': 'mmdet.DynamicSoftLabelAssigner',
                    'iou_calculator': {'type': 'mmrotate.RBboxOverlaps2D'},
                    'topk': 13,
                },
                'allowed_border': -1,
                'pos_weight': -1,
            },
            'test_cfg': {
                **FINAL,
                'nms': {'type': 'nms_rotated', 'iou_threshold': 0.5},
                'nms_pre': 2000,
                'min_bbox_size': 0,
            },
        }
        super().__init__('mmrotate', outputs, None, description)

    def _features(self, inputs: Tensor) -> list[Tensor]:
        return super()._features((inputs - 0.45) / 0.226)
