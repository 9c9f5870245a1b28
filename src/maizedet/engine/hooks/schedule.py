"""Learning rate, momentum and accumulation through a run."""

from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import nn

from maizedet.registry import HOOKS

from ..recipe import Recipe

SGD_START = {'bias_lr': 0.1, 'momentum': 0.8}
SHORTEST_NORM_MEMORY = 4  # batches


@HOOKS.register_module()
class ScheduleHook(Hook):
    """All three are functions of the epoch and batch, and every epoch ends on a step, so resuming restores nothing."""

    def __init__(self, recipe: dict[str, Any] | None = None) -> None:
        self.settings = recipe or {}
        self.pending = 0

    def before_train(self, runner: Runner) -> None:
        self.recipe = Recipe(**self.settings)
        self.norms = [(layer, layer.momentum) for layer in runner.model.modules() if isinstance(layer, nn.BatchNorm2d)]

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        torch.manual_seed(hash((runner.seed, runner.rank, runner.iter)))  # for baselines that sample as they learn
        recipe, wrapper, batches = self.recipe, runner.optim_wrapper, len(runner.train_dataloader)
        warmth = min(1.0, (runner.iter + 1) / max(1.0, recipe.warmup_epochs * batches))

        def warmed(start: float, end: float) -> float:
            return start + (end - start) * warmth

        rate, is_sgd = recipe.lr * recipe.rate_factor(runner.epoch, runner.max_epochs), recipe.optimizer == 'SGD'
        for group in wrapper.optimizer.param_groups:
            first_rate = SGD_START['bias_lr'] if is_sgd and group['kind'] == 'biases' else 0.0
            group['lr'] = warmed(first_rate, rate) * group.get('share', 1.0)
            if is_sgd:
                group['momentum'] = warmed(SGD_START['momentum'], recipe.momentum)
        memory = max(SHORTEST_NORM_MEMORY, runner.max_iters / 20)
        # Until BatchNorm has seen enough batches, it takes their plain mean: its starting variance of 1 is far off. And
        # its memory is kept to a small part of the run, in which the weights change little. Else a short run would
        # detect nothing at all.
        for layer, momentum in self.norms:
            if (wanted := max(momentum or 0, 1 / min(runner.iter + 1, memory))) != layer.momentum:
                layer.momentum = wanted
        self.pending += 1
        wrapper.steps_now = (
            self.pending >= round(warmed(1, recipe.accumulation(wrapper.batch_size))) or batch_idx == batches - 1
        )
        if wrapper.steps_now:
            self.pending = 0
