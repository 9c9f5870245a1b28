"""The exponential moving average of the weights, which is what gets validated and saved."""

from math import exp
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from maizedet.registry import HOOKS

from ..runner import bare_model


@HOOKS.register_module()
class WeightAverageHook(Hook):
    """Unlike MMEngine's, it moves only after a real optimiser step, and averages BatchNorm's statistics too."""

    def __init__(self, decay: float = 0.9999, ramp_steps: float = 2000) -> None:
        self.decay, self.ramp_steps = decay, ramp_steps
        self.steps = 0
        self.average: dict[str, Tensor] = {}

    def before_train(self, runner: Runner) -> None:
        self.live = bare_model(runner).state_dict()
        self.average = {name: value.clone().copy_(self.average.get(name, value)) for name, value in self.live.items()}
        names = [name for name, value in self.live.items() if value.is_floating_point()]
        self._pairs = [self.average[name] for name in names], [self.live[name] for name in names]

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if runner.optim_wrapper.steps_now:
            self.steps += 1
            torch._foreach_lerp_(*self._pairs, 1 - self.decay * (1 - exp(-self.steps / self.ramp_steps)))
