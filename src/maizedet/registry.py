"""MMEngine registries of the ``maizedet`` scope. Components are imported when a config first names one."""

from contextlib import nullcontext
from typing import Any

import mmengine.registry as root
from mmengine.registry import Registry


class _OwnRegistry(Registry):
    """MMEngine would look a name up in the process's default scope, which under another library's tools is theirs."""

    def switch_scope_and_registry(self, scope: str | None) -> Any:
        return super().switch_scope_and_registry(scope) if scope else nullcontext(self)


def _child(parent: Registry, *locations: str) -> Registry:
    return _OwnRegistry(parent.name, parent=parent, scope='maizedet', locations=list(locations))


MODELS = _child(root.MODELS, 'maizedet.models', 'maizedet.projects')
TASK_UTILS = _child(root.TASK_UTILS, 'maizedet.models')
DATASETS = _child(root.DATASETS, 'maizedet.datasets')
DATA_SAMPLERS = _child(root.DATA_SAMPLERS, 'maizedet.datasets')
TRANSFORMS = _child(root.TRANSFORMS, 'maizedet.datasets')
HOOKS = _child(root.HOOKS, 'maizedet.engine')
LOOPS = _child(root.LOOPS, 'maizedet.engine')
OPTIMIZERS = _child(root.OPTIMIZERS, 'maizedet.engine')
VISUALIZERS = _child(root.VISUALIZERS)
VISBACKENDS = _child(root.VISBACKENDS)
METRICS = _child(root.METRICS, 'maizedet.engine')
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, 'maizedet.engine')
OPTIM_WRAPPER_CONSTRUCTORS = _child(root.OPTIM_WRAPPER_CONSTRUCTORS, 'maizedet.engine')
