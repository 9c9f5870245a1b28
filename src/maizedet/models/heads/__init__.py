from .assigner import TaskAlignedAssigner
from .base import DenseHead, LevelOutput
from .coders import OrientedCoder, UprightCoder
from .yolo11 import YOLO11Head

__all__ = ['DenseHead', 'LevelOutput', 'OrientedCoder', 'TaskAlignedAssigner', 'UprightCoder', 'YOLO11Head']
