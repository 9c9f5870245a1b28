"""PGi-YOLO and YOLOv11-MPD for maize, as an OpenMMLab extension.

Each name is imported when it is first used, so that ``import maizedet`` is quick and needs no torch.
"""

from importlib import import_module
from typing import Any

from .version import __version__

_HOMES = {
    'Detector': 'api.detector',
    'ReadOptions': 'labels',
    'Result': 'core.results',
    'UserError': 'core.errors',
    'bench': 'api.timing',
    'export_model': 'api.exporting',
    'zoo_get': 'api.zoo',
    'zoo_list': 'api.zoo',
    'Camera': 'field.camera',
    'PlantStream': 'api.tracking',
    'make_drive': 'api.tracking',
    'show_grid': 'api.tracking',
    'track': 'api.tracking',
    'compare': 'api.comparison',
    'heatmap': 'api.heatmaps',
    'study': 'api.studies',
    'check_data': 'api.data',
    'convert_data': 'api.data',
    'doctor': 'api.diagnosis',
    'make_sample': 'api.data',
    'predict': 'api.prediction',
    'read_dataset': 'labels',
    'score': 'api.scoring',
    'show_data': 'api.data',
    'split_data': 'api.data',
    'test': 'api.scoring',
    'train': 'api.training',
}

__all__ = ['__version__', *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(f'.{_HOMES[name]}', __name__), name)


def __dir__() -> list[str]:
    return __all__
