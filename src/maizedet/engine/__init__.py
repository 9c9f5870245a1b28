"""Training on MMEngine's Runner: set-up, hooks, optimiser and checkpoints."""

from .hooks import BatchPreviewHook, ProgressHook, RunFolderHook, ScheduleHook, WeightAverageHook
from .loops import AveragedValLoop
from .metric import DetectionMetric
from .muon import Muon
from .optimiser import DecayGroupsConstructor, SummingOptimWrapper

__all__ = [
    'AveragedValLoop',
    'BatchPreviewHook',
    'DecayGroupsConstructor',
    'DetectionMetric',
    'Muon',
    'ProgressHook',
    'RunFolderHook',
    'ScheduleHook',
    'SummingOptimWrapper',
    'WeightAverageHook',
]
