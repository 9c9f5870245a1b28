from .box_losses import AngleLoss, CIoULoss, DistributionFocalLoss, ProbIoULoss

__all__ = ['AngleLoss', 'CIoULoss', 'DistributionFocalLoss', 'ProbIoULoss']
