"""Registered hooks, loops, optimisers and the metric. With them, MMEngine's own Runner trains our configs."""

from . import hooks, optim
from .loops import FusedTestLoop, FusedValLoop
from .metric import DetectionMetric

__all__ = ['DetectionMetric', 'FusedTestLoop', 'FusedValLoop', 'hooks', 'optim']
