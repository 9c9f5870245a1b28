from .preview import BatchPreviewHook
from .progress import ProgressHook
from .run_folder import RunFolderHook
from .schedule import ScheduleHook
from .weight_average import WeightAverageHook

__all__ = ['BatchPreviewHook', 'ProgressHook', 'RunFolderHook', 'ScheduleHook', 'WeightAverageHook']
