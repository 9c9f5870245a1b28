"""YOLO11 and YOLO11-OBB, the base that both papers build on."""

import maizedet.ops  # noqa: F401  (must come before mmdet and mmrotate)

from . import baselines, blocks, heads, losses
from .backbone import YOLO11Backbone
from .detector import YOLODetector
from .edge_neck import EdgeNeck
from .neck import YOLO11Neck
from .preprocessor import PixelPreprocessor
from .timm_backbone import TimmBackbone

__all__ = [
    'EdgeNeck',
    'PixelPreprocessor',
    'TimmBackbone',
    'YOLO11Backbone',
    'YOLO11Neck',
    'YOLODetector',
    'baselines',
    'blocks',
    'heads',
    'losses',
]
