"""A model's config as a checkpoint stores it.

A stored description is untrusted. MMEngine would import any dotted name in it, mmcv would evaluate the type of NMS, and
some of MMDetection's parts load what a setting names. So it may name only registered components that do none of this.
"""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.config import ConfigDict
from mmengine.registry import DefaultScope
from torch import Tensor, nn
from torch.nn.modules.module import register_module_module_registration_hook as on_new_module
from torch.nn.modules.module import register_module_parameter_registration_hook as on_new_parameter

from maizedet.core.nested import dictionaries, of_type, type_name
from maizedet.models.heads.base import DEFAULT_NMS_IOU
from maizedet.registry import LIBRARIES, MODELS, TASK_UTILS, library_registry

Description = dict[str, Any]

MAX_DEPTH, MAX_ITEMS, MAX_MODULES = 12, 3000, 20_000
TRAINING_ONLY = (
    *('init_cfg', 'pretrained', 'weights_file', 'checkpoint_path'),
    *('distillation', 'loss_cls_aux', 'batch_augments'),
)
NMS_TYPES = ('nms', 'soft_nms', 'nms_rotated')
ROI_LAYERS = ('RoIAlign', 'RoIAlignRotated', 'RoIPool')
# The modules of MMDetection that open a file, a config or a model hub as they are built.
LOADING_MODULES = re.compile(
    r'mmdet\..*(language_models|tracking|trackers|\.mot\.|kd_one_stage|\.lad|vlfusion|detic).*'
)


class UnknownComponent(ValueError):
    """It may be a user's own, whose module has not been imported."""


def describe(model: Description, default_scope: str) -> Description:
    """A config's ``model``, without what only training needs."""
    description = copy.deepcopy(model)
    if default_scope != 'maizedet':
        description.setdefault('_scope_', default_scope)
    for settings in dictionaries(description):
        for key in TRAINING_ONLY:
            settings.pop(key, None)
    for norm in of_type(description, 'SyncBN'):
        norm['type'] = 'BN'
    check_description(description)
    return description


def check_description(description: Any) -> None:
    pending, names, items = [('model', description, 0)], set(), 0
    while pending:
        key, value, depth = pending.pop()
        items += 1
        if depth > MAX_DEPTH or items > MAX_ITEMS:
            raise ValueError('the model description is past the limit of size or nesting')
        if (
            key in TRAINING_ONLY
            or not isinstance(value, dict | list | tuple | str | int | float | None)
            or (key == '_scope_' and value not in ('maizedet', 'mmengine', *LIBRARIES))
        ):
            raise ValueError(f'the model description may not hold {key}')
        if key == 'type':
            names.add(str(value))
        if isinstance(value, dict):
            if key == 'blocks':  # where a bare name is a type too
                pending += [('type', item, depth + 1) for item in value.values() if not isinstance(item, dict)]
            pending += [(name, item, depth + 1) for name, item in value.items()]
        elif isinstance(value, list | tuple):
            pending += [(key, item, depth + 1) for item in value]
    for name in sorted(names - {*NMS_TYPES, *ROI_LAYERS}):
        if not (classes := _registered(name)):
            raise UnknownComponent(f'{name!r} is not a registered component')
        if any(LOADING_MODULES.fullmatch(kind.__module__) for kind in classes):
            raise ValueError(f'{name} loads other files as it is built')


def _registered(name: str) -> list[Any]:
    """All that the name may mean, in any scope. MMDetection takes seconds to import, so ours are tried first."""
    MODELS.import_from_location()
    scope, _, bare = name.rpartition('.')
    for libraries in ((), *([library] for library in LIBRARIES)):
        registries = []
        for parent in (MODELS.parent, TASK_UTILS.parent):
            for library in libraries:
                library_registry(parent, library)
            registries += [one for one in (parent, *parent.children.values()) if scope in ('', one.scope)]
        if classes := [registry.module_dict[bare] for registry in registries if bare in registry.module_dict]:
            return classes
    return []


def is_all_ours(description: Description) -> bool:
    """Whether it has no part of another library's or a user's, which might keep tensors outside its state."""
    names = {type_name(settings) for settings in dictionaries(description) if 'type' in settings}
    names.update(
        name for part in dictionaries(description) for name in part.get('blocks', {}).values() if isinstance(name, str)
    )
    MODELS.import_from_location()
    ours = {**MODELS.module_dict, **TASK_UTILS.module_dict}
    prefixed = any(str(settings.get('type')).startswith(LIBRARIES) for settings in dictionaries(description))
    return not prefixed and all(name in ours and ours[name].__module__.startswith('maizedet.') for name in names)


def build(description: Description, most_parameters: int | None = None) -> Any:
    """The described network, with random weights."""
    with DefaultScope.overwrite_default_scope(description.get('_scope_', 'maizedet')), _bounded(most_parameters):
        return MODELS.build(ConfigDict(description))


@contextmanager
def _bounded(most_parameters: int | None) -> Iterator[None]:
    """Stops a description that asks for far more than its weights hold, before that memory is touched."""
    modules, parameters = 0, 0

    def count(owner: nn.Module, name: str, part: nn.Module | Tensor) -> None:
        nonlocal modules, parameters
        modules, parameters = modules + 1, parameters + (part.numel() if isinstance(part, Tensor) else 0)
        if most_parameters is not None and (modules > MAX_MODULES or parameters > most_parameters):
            raise ValueError('its weights do not fit its model, which is far larger')

    with on_new_module(count), on_new_parameter(count):
        yield


def is_oriented(description: Description) -> bool:
    coder = description.get('bbox_head', {}).get('bbox_coder')
    if coder and hasattr(kind := TASK_UTILS.get(coder['type']), 'oriented'):
        return kind.oriented
    return bool(of_type(description, 'nms_rotated'))


def class_count(description: Description) -> int:
    return next((part['num_classes'] for part in dictionaries(description) if 'num_classes' in part), 1)


def _final_stage(description: Description) -> Description:
    test_cfg = description.get('test_cfg') or {}
    return test_cfg.get('rcnn') or test_cfg


def nms_iou(description: Description) -> float:
    return _final_stage(description).get('nms', {}).get('iou_threshold', DEFAULT_NMS_IOU)


def detection_cap(description: Description) -> int | None:
    """The most boxes that the network itself can give for an image. Ours have no such limit."""
    if type_name(description) == 'YOLODetector':
        return None
    return _final_stage(description).get('max_per_img') or description.get('settings', {}).get('num_queries')
