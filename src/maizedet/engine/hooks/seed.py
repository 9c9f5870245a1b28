"""Random numbers that depend only on where a run is."""

import random
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from maizedet.registry import HOOKS


@HOOKS.register_module()
class SeedHook(Hook):
    """Tells the dataset the epoch, and seeds each step. MMEngine does not restore random states when it resumes."""

    priority = 'HIGH'

    def before_train_epoch(self, runner: Runner) -> None:
        runner.train_dataloader.dataset.set_epoch(runner.seed, runner.epoch, runner.max_epochs)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        seed = hash((runner.seed, runner.rank, runner.iter)) % 2**32  # for models that sample as they learn
        torch.manual_seed(seed)
        np.random.seed(seed)
        random.seed(seed)
