"""Sorting a model's parameters into groups."""

import inspect
from typing import Any

from mmengine.model import is_model_wrapper
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper
from torch import nn

from maizedet.core.errors import UserError
from maizedet.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, OPTIMIZERS

from ..quiet import mmengine_silenced

USUAL_RATE = 0.004
PARAMWISE_KEYS = (
    *('custom_keys', 'bias_lr_mult', 'dcn_offset_lr_mult', 'bypass_duplicate', 'backbone_lr_mult'),
    *('bias_decay_mult', 'norm_decay_mult', 'dwconv_decay_mult', 'flat_decay_mult'),
)


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class MergedGroupsConstructor(DefaultOptimWrapperConstructor):
    """Reads ``paramwise_cfg`` as MMEngine does, but joins parameters with equal settings, for one fused step each.

    It refuses a key that would have no effect. ``backbone_lr_mult`` is its own: unlike an entry in ``custom_keys``, it
    leaves the backbone's norms and biases their ``*_decay_mult``.
    """

    def __init__(self, optim_wrapper_cfg: dict[str, Any], paramwise_cfg: dict[str, Any] | None = None) -> None:
        if unknown := sorted(set(paramwise_cfg or ()) - set(PARAMWISE_KEYS)):
            raise UserError(f'paramwise_cfg has no setting {unknown[0]}; it has {", ".join(PARAMWISE_KEYS)}')
        optimizer = {'lr': USUAL_RATE, **optim_wrapper_cfg['optimizer']}  # another tool than ours has not filled it in
        super().__init__({**optim_wrapper_cfg, 'optimizer': optimizer}, paramwise_cfg)

    def _validate_cfg(self) -> None:
        """MMEngine refuses a decay multiplier beside an optimiser without decay, though it is only inherited."""

    def __call__(self, model: Any) -> OptimWrapper:
        settings = {**self.optimizer_cfg, 'params': self._groups(model.module if is_model_wrapper(model) else model)}
        kind = OPTIMIZERS.get(settings['type'])
        if kind and 'fused' in inspect.signature(kind).parameters and 'foreach' not in settings:
            settings.setdefault('fused', True)
        wrapper = {'type': 'OptimWrapper', **self.optim_wrapper_cfg}
        return OPTIM_WRAPPERS.build(wrapper, default_args={'optimizer': OPTIMIZERS.build(settings)})

    def _groups(self, model: nn.Module) -> list[dict[str, Any]]:
        names = {parameter: name for name, parameter in model.named_parameters()}
        for key in self.paramwise_cfg.get('custom_keys', {}):
            if not any(key in name for name in names.values()):
                raise UserError(f'paramwise_cfg.custom_keys names {key}, which is in the name of no parameter')
        separate: list[dict[str, Any]] = []
        with mmengine_silenced():  # it logs each parameter
            self.add_params(separate, model)
        groups: dict[str, dict[str, Any]] = {}
        for settings in separate:
            (parameter,) = settings.pop('params')
            if (name := names.pop(parameter, None)) is None:  # shared between layers, and in a group already
                continue
            if name.startswith('backbone.') and (share := self.paramwise_cfg.get('backbone_lr_mult', 1)) != 1:
                settings['lr'] = settings.get('lr', self.base_lr) * share
            settings['is_bias'] = name.endswith('bias')
            groups.setdefault(repr(sorted(settings.items())), {**settings, 'params': []})['params'].append(parameter)
        return list(groups.values())
