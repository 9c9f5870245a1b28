from .constructor import MergedGroupsConstructor
from .muon import Muon
from .schedulers import WarmupLR, YOLOScheduler
from .wrapper import AutocastOptimWrapper, NonFiniteError

__all__ = ['AutocastOptimWrapper', 'MergedGroupsConstructor', 'Muon', 'NonFiniteError', 'WarmupLR', 'YOLOScheduler']
