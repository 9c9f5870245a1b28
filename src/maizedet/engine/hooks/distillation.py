"""Distillation through a run."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from maizedet.models import FeatureDistillation
from maizedet.registry import HOOKS


@HOOKS.register_module()
class DistillationFadeHook(Hook):
    """Lowers the distillation loss linearly to 0. A teacher speeds early learning, and later holds the backbone back.

    Args:
        end: The share of the run after which it is 0, and the teacher no longer runs.
    """

    def __init__(self, end: float = 0.5) -> None:
        self.end = end

    def before_train(self, runner: Runner) -> None:
        self.parts = [part for part in runner.model.modules() if isinstance(part, FeatureDistillation)]

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        for part in self.parts:
            part.strength = max(0.0, 1 - runner.iter / (self.end * runner.max_iters))
