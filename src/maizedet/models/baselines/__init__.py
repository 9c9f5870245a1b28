"""Other libraries' detectors, behind our training and prediction.

Their settings stand here and not in the configs, as a checkpoint's description is untrusted: MMDetection would
evaluate some of its strings, and load files that others name.
"""

from .detr import DETRBaseline
from .openmmlab import FasterRCNNBaseline, RTMDetRBaseline, SSDBaseline

__all__ = ['DETRBaseline', 'FasterRCNNBaseline', 'RTMDetRBaseline', 'SSDBaseline']
