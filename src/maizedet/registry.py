"""MMEngine registries of the ``maizedet`` scope. Components are imported when a config first names one.

A name without a prefix is ours, or else MMEngine's, MMDetection's or MMRotate's.
"""

from contextlib import nullcontext, redirect_stdout
from importlib import import_module
from typing import Any

import mmengine.registry as root
from mmengine.registry import Registry

import maizedet.ops  # noqa: F401  (must come before mmdet and mmrotate)

LIBRARIES = ('mmdet', 'mmrotate')


def library_registry(parent: Registry, library: str) -> Registry | None:
    """MMDetection's or MMRotate's child of a root registry, with its components imported."""
    with redirect_stdout(None):  # their datasets print about a service that is not installed
        import_module(f'{library}.registry')
        if (child := parent.children.get(library)) is not None:
            child.import_from_location()
    return child


class _OwnRegistry(Registry):
    def switch_scope_and_registry(self, scope: str | None) -> Any:
        """MMEngine would look a name up in the process's default scope, which under another library is theirs."""
        return super().switch_scope_and_registry(scope) if scope else nullcontext(self)

    def get(self, key: str) -> Any:
        self.import_from_location()
        # mmcv's transforms share names with MMDetection's, but do not move its kinds of boxes.
        is_mmengines = key in self.parent.module_dict and self.parent is not root.TRANSFORMS
        if key not in self.module_dict and not is_mmengines:
            scope, name = self.split_scope_key(key)
            for library in LIBRARIES if scope is None else [scope] if scope in LIBRARIES else []:
                if (child := library_registry(self.parent, library)) is not None and name in child.module_dict:
                    return child.module_dict[name]
        return super().get(key)


def _child(parent: Registry, *locations: str) -> Registry:
    return _OwnRegistry(parent.name, parent=parent, scope='maizedet', locations=list(locations))


MODELS = _child(root.MODELS, 'maizedet.models', 'maizedet.projects')
MODEL_WRAPPERS = _child(root.MODEL_WRAPPERS)
WEIGHT_INITIALIZERS = _child(root.WEIGHT_INITIALIZERS)
TASK_UTILS = _child(root.TASK_UTILS, 'maizedet.models')
DATASETS = _child(root.DATASETS, 'maizedet.datasets')
DATA_SAMPLERS = _child(root.DATA_SAMPLERS, 'maizedet.datasets')
FUNCTIONS = _child(root.FUNCTIONS, 'maizedet.datasets')
TRANSFORMS = _child(root.TRANSFORMS, 'maizedet.datasets')
HOOKS = _child(root.HOOKS, 'maizedet.engine')
LOOPS = _child(root.LOOPS, 'maizedet.engine')
METRICS = _child(root.METRICS, 'maizedet.engine')
EVALUATOR = _child(root.EVALUATOR)
OPTIMIZERS = _child(root.OPTIMIZERS, 'maizedet.engine')
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, 'maizedet.engine')
OPTIM_WRAPPER_CONSTRUCTORS = _child(root.OPTIM_WRAPPER_CONSTRUCTORS, 'maizedet.engine')
PARAM_SCHEDULERS = _child(root.PARAM_SCHEDULERS, 'maizedet.engine')
LOG_PROCESSORS = _child(root.LOG_PROCESSORS)
VISUALIZERS = _child(root.VISUALIZERS)
VISBACKENDS = _child(root.VISBACKENDS)
