"""BatchNorm's running statistics in a short run."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch.nn.modules.batchnorm import _BatchNorm

from maizedet.registry import HOOKS

SHORTEST_MEMORY, MEMORY_SHARE = 4, 1 / 20  # batches, and the share of the run


@HOOKS.register_module()
class BatchNormWarmupHook(Hook):
    """Without it a short run detects nothing at all.

    Until BatchNorm has seen enough batches it takes their plain mean, as its initial variance of 1 is far off. And its
    memory is kept to a small part of the run, in which the weights change little.
    """

    def before_train(self, runner: Runner) -> None:
        self.norms = [(layer, layer.momentum) for layer in runner.model.modules() if isinstance(layer, _BatchNorm)]

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        least = 1 / min(runner.iter + 1, max(SHORTEST_MEMORY, runner.max_iters * MEMORY_SHARE))
        for layer, own in self.norms:
            if (momentum := max(own or 0, least)) != layer.momentum:
                layer.momentum = momentum
