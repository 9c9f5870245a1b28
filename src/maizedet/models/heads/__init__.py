from .assigner import BatchTaskAlignedAssigner
from .base import DenseHead, LevelOutput
from .coders import AxisAlignedCoder, OrientedCoder
from .yolo11 import YOLO11Head

__all__ = ['AxisAlignedCoder', 'BatchTaskAlignedAssigner', 'DenseHead', 'LevelOutput', 'OrientedCoder', 'YOLO11Head']
