"""MMEngine's Runner, on the device that the user chose and with a tidy run folder."""

from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import torch
from mmengine.hooks import Hook
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from mmengine.runner import Runner
from torch import nn

from maizedet.core.errors import UserError
from maizedet.hardware import best_memory_format

from .folder import LOG

SomeHook = TypeVar('SomeHook', bound=Hook)


def bare_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def find_hook(runner: Runner, kind: type[SomeHook]) -> SomeHook:
    for hook in runner.hooks:
        if isinstance(hook, kind):
            return hook
    raise UserError(f'training needs a {kind.__name__} in default_hooks')


class DeviceRunner(Runner):
    def __init__(self, device: torch.device, **arguments: Any) -> None:
        self.device = device
        super().__init__(**arguments)
        with suppress(OSError):
            Path(self.log_dir).rmdir()  # a visualiser that has something to store makes it again

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: Any) -> nn.Module:
        model.to(self.device).use_memory_format(best_memory_format(self.device))
        if not self.distributed:
            return model
        device_ids = [self.device.index] if self.device.type == 'cuda' else None
        return MMDistributedDataParallel(module=model, device_ids=device_ids, broadcast_buffers=False)

    def build_logger(self, log_level: int | str = 'INFO', log_file: str | None = None, **kwargs: Any) -> MMLogger:
        return super().build_logger(log_level, str(Path(self.work_dir, LOG)), **kwargs)

    def dump_config(self) -> None:
        """The run folder writes the config, once it is sure not to replace another run's."""

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        """Slow, and ``maizedet doctor`` says the same."""
