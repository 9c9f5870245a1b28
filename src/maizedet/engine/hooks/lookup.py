"""Finding things in a Runner."""

from typing import Any, TypeVar

from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from maizedet.checkpoints.description import Description, describe
from maizedet.core.errors import UserError

SomeHook = TypeVar('SomeHook', bound=Hook)


def bare_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def description_of(runner: Runner) -> Description:
    return describe(runner.cfg.model.to_dict(), runner.cfg.get('default_scope', 'maizedet'))


def find_hook(runner: Runner, kind: type[SomeHook]) -> SomeHook:
    for hook in runner.hooks:
        if isinstance(hook, kind):
            return hook
    raise UserError(f'training needs a {kind.__name__} in default_hooks')
