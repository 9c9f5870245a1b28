"""The exponential moving average of the weights, which is what gets validated and saved."""

from math import exp
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from maizedet.registry import HOOKS

from .lookup import bare_model


@HOOKS.register_module()
class WeightAverageHook(Hook):
    """Unlike MMEngine's ``EMAHook``, it moves only after a real optimiser step, and takes one fused call to do so.

    Args:
        decay: The old average's share in each step. BatchNorm's statistics are averaged too.
        ramp_steps: The decay rises from 0 with this time constant.
    """

    def __init__(self, decay: float = 0.9999, ramp_steps: float = 2000) -> None:
        self.decay, self.ramp_steps = decay, ramp_steps
        self.steps = 0
        self.average: dict[str, Tensor] = {}
        self._pairs: tuple[list[Tensor], list[Tensor]] = [], []

    def before_train(self, runner: Runner) -> None:
        live = bare_model(runner).state_dict()
        self.average = {name: value.clone().copy_(self.average.get(name, value)) for name, value in live.items()}
        names = [name for name, value in live.items() if value.is_floating_point()]
        self._pairs = [self.average[name] for name in names], [live[name] for name in names]
        runner.optim_wrapper.optimizer.register_step_post_hook(self._update)

    def _update(self, *step_arguments: Any) -> None:
        self.steps += 1
        torch._foreach_lerp_(*self._pairs, 1 - self.decay * (1 - exp(-self.steps / self.ramp_steps)))

    def _swap(self, runner: Runner, metrics: Any = None) -> None:
        averages, live = self._pairs
        if averages:
            held = [value.clone() for value in live]
            torch._foreach_copy_(live, averages)
            torch._foreach_copy_(averages, held)

    before_val_epoch = after_val_epoch = before_test_epoch = after_test_epoch = _swap

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['weight_average'] = {'raw_weights': checkpoint['state_dict'], 'steps': self.steps}
        checkpoint['state_dict'] = self.average

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if runner._resume and (stored := checkpoint.get('weight_average')):
            self.average, self.steps = checkpoint['state_dict'], stored['steps']
            checkpoint['state_dict'] = stored['raw_weights']
