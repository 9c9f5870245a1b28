"""MMEngine's Runner, on the device that the user chose and with a tidy run folder."""

import copy
import inspect
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from mmengine.config import Config
from mmengine.dist import get_world_size
from mmengine.logging import MMLogger
from mmengine.model import convert_sync_batchnorm, revert_sync_batchnorm
from mmengine.runner import Runner
from torch import nn

from maizedet.hardware import use_best_memory_format
from maizedet.labels import LabelledSet
from maizedet.registry import MODEL_WRAPPERS

from .folder import LOG


class DeviceRunner(Runner):
    """It trains exactly as ``Runner.from_cfg`` does. MMEngine's takes the first GPU, and fails on several CPUs."""

    def __init__(self, config: Config, data: dict[str, LabelledSet], folder: Path, device: torch.device) -> None:
        """``data`` has been read already, and goes to the datasets of those roles."""
        self.device, known = device, inspect.signature(Runner.__init__).parameters
        arguments = {key: value for key, value in copy.deepcopy(config).items() if key in known}
        for role, labelled in data.items():
            arguments[f'{role}_dataloader']['dataset']['labelled'] = labelled
        arguments.update(work_dir=str(folder), cfg=config, launcher='pytorch' if get_world_size() > 1 else 'none')
        # MMEngine keeps loggers and scopes by this name, which must differ between two runs in one second.
        arguments['experiment_name'] = f'{config.get("experiment_name") or folder.name}_{uuid4().hex[:6]}'
        super().__init__(**arguments)
        with suppress(OSError):
            Path(self.log_dir).rmdir()  # a visualiser that has something to store makes it again

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: Any) -> nn.Module:
        use_best_memory_format(model.to(self.device))
        if not (self.distributed and self.device.type == 'cuda'):
            model = revert_sync_batchnorm(model)
        elif self.cfg.get('sync_bn'):
            model = convert_sync_batchnorm(model, self.cfg.sync_bn)
        if not self.distributed:
            return model
        wrapper = {
            'type': 'MMDistributedDataParallel',
            'device_ids': [self.device.index] if self.device.type == 'cuda' else None,
            'broadcast_buffers': False,
            'find_unused_parameters': self.cfg.get('find_unused_parameters', False),
            **(model_wrapper_cfg or {}),
        }
        return MODEL_WRAPPERS.build(wrapper, default_args={'module': model})

    def build_logger(self, log_level: int | str = 'INFO', log_file: str | None = None, **kwargs: Any) -> MMLogger:
        return super().build_logger(log_level, str(Path(self.work_dir, LOG)), **kwargs)

    def dump_config(self) -> None:
        """The run folder writes the config, once it is sure not to replace another run's."""

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        """Slow, and ``maizedet doctor`` says the same."""
