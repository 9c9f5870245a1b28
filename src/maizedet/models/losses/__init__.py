from .classification import SmoothedCrossEntropyLoss, SoftLabelBCELoss
from .regression import AngleLoss, CIoULoss, DistributionFocalLoss, ProbIoULoss

__all__ = [
    'AngleLoss',
    'CIoULoss',
    'DistributionFocalLoss',
    'ProbIoULoss',
    'SmoothedCrossEntropyLoss',
    'SoftLabelBCELoss',
]
