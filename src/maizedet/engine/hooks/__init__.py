from .batch_norm import BatchNormWarmupHook
from .distillation import DistillationFadeHook
from .ema import WeightAverageHook
from .initialisation import InitHook
from .preview import BatchPreviewHook
from .progress import ProgressHook
from .run_folder import RunFolderHook
from .seed import SeedHook

__all__ = [
    'BatchNormWarmupHook',
    'BatchPreviewHook',
    'DistillationFadeHook',
    'InitHook',
    'ProgressHook',
    'RunFolderHook',
    'SeedHook',
    'WeightAverageHook',
]
