"""Finding things in a Runner."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from maizedet.checkpoints.description import Description, describe
from maizedet.core.errors import UserError


def bare_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def description_of(runner: Runner) -> Description:
    return describe(runner.cfg.model.to_dict(), runner.cfg.get('default_scope', 'maizedet'))


def find_hook[SomeHook: Hook](runner: Runner, kind: type[SomeHook]) -> SomeHook:
    for hook in runner.hooks:
        if isinstance(hook, kind):
            return hook
    raise UserError(f'training needs a {kind.__name__} in default_hooks')
