"""The two schedules that MMEngine's own cannot express. Both go in a config with ``convert_to_iter_based=True``."""

from math import cos, pi
from typing import Any

from mmengine.optim import LinearLR, _ParamScheduler

from maizedet.core.errors import UserError
from maizedet.registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class WarmupLR(LinearLR):
    """MMEngine's ``LinearLR`` from nearly 0, whose end follows the run: a fixed one would outlast a short run."""

    @classmethod
    def build_iter_from_epoch(  # type: ignore[override]
        cls, optimizer: Any, epoch_length: int, end: int, epochs: float = 3, max_share: float = 0.2
    ) -> 'WarmupLR':
        """It lasts for ``epochs``, or for ``max_share`` of the run if that is less. The Runner gives the rest."""
        batches = max(1, round(min(epochs, max_share * end) * epoch_length))
        return cls(optimizer, start_factor=1 / batches, end=batches, by_epoch=False)


@PARAM_SCHEDULERS.register_module()
class YOLOScheduler(_ParamScheduler):
    """YOLO's schedule, which both papers use: the rate falls once an epoch, and warms up once a batch.

    Args:
        optimizer: From the Runner.
        epoch_length: From the Runner.
        end: The run's epochs, from the Runner.
        decay: ``linear`` or ``cosine``.
        final_factor: The share of the rate that it falls towards.
        warmup_epochs: For so long the rates rise from 0.
        warmup_bias_lr: The biases' rate starts here instead.
        warmup_momentum: SGD's momentum starts here.
    """

    def __init__(
        self,
        optimizer: Any,
        epoch_length: int,
        end: int,
        decay: str = 'linear',
        final_factor: float = 0.01,
        warmup_epochs: float = 3,
        warmup_bias_lr: float = 0.0,
        warmup_momentum: float | None = None,
    ) -> None:
        if decay not in ('linear', 'cosine'):
            raise UserError(f"YOLOScheduler's decay is {decay!r}; it must be linear or cosine")
        self.epoch_length, self.epochs, self.decay, self.final_factor = epoch_length, end, decay, final_factor
        self.warmup_batches = max(1.0, warmup_epochs * epoch_length)
        self.warmup_bias_lr, self.warmup_momentum = warmup_bias_lr, warmup_momentum
        super().__init__(optimizer, 'lr', end=end * epoch_length, by_epoch=False)

    @classmethod
    def build_iter_from_epoch(cls, **settings: Any) -> 'YOLOScheduler':
        return cls(**settings)

    def _warmed(self, first: float, last: float) -> float:
        return first + (last - first) * min(1.0, (self.last_step + 1) / self.warmup_batches)

    def _get_value(self) -> list[float]:
        progress = self.last_step // self.epoch_length / self.epochs
        remaining = 1 - progress if self.decay == 'linear' else (1 + cos(pi * progress)) / 2
        factor = self.final_factor + (1 - self.final_factor) * remaining
        return [
            self._warmed(self.warmup_bias_lr if group.get('is_bias') else 0.0, rate * factor)
            for group, rate in zip(self.optimizer.param_groups, self.base_values, strict=True)
        ]

    def step(self) -> None:
        super().step()
        self._apply()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._apply()

    def _apply(self) -> None:
        for group, rate in zip(self.optimizer.param_groups, self._get_value(), strict=True):
            group['lr'] = rate
            if self.warmup_momentum is not None and 'momentum' in group:
                group['momentum'] = self._warmed(self.warmup_momentum, self.optimizer.defaults['momentum'])
