"""Registered models: YOLO11, which both papers build on, the edge model's parts, and the DETR baselines."""

import maizedet.ops  # noqa: F401  (must come before mmdet and mmrotate)

from . import blocks, heads, losses
from .backbone import YOLO11Backbone
from .detector import YOLODetector
from .detr import TransformersDetector
from .distillation import FeatureDistillation
from .edge_neck import EdgeNeck
from .neck import YOLO11Neck
from .preprocessor import PixelPreprocessor
from .timm_backbone import TimmBackbone

__all__ = [
    'EdgeNeck',
    'FeatureDistillation',
    'PixelPreprocessor',
    'TimmBackbone',
    'TransformersDetector',
    'YOLO11Backbone',
    'YOLO11Neck',
    'YOLODetector',
    'blocks',
    'heads',
    'losses',
]
