"""Mixed precision, accumulation and clipping round an optimiser."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from typing import Any

import torch
from mmengine.model import is_model_wrapper
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from maizedet.core.errors import UserError
from maizedet.hardware import best_precision
from maizedet.models.precision import float32_except
from maizedet.registry import OPTIM_WRAPPERS


class NonFiniteError(FloatingPointError):
    """A loss, gradient or weight is NaN or infinite. No checkpoint has been changed by it."""


def batches_per_step(nominal_batch_size: int, batch_size: int) -> int:
    """The number of batches that comes nearest to the nominal batch, and at least one."""
    return max(1, round(nominal_batch_size / batch_size))


@OPTIM_WRAPPERS.register_module()
class AutocastOptimWrapper(OptimWrapper):
    """Unlike MMEngine's wrappers, it allows bfloat16 on a CPU, never steps from a loss that is not finite, and ends
    each epoch on a step, so that resuming loses no gradient.

    Args:
        optimizer: Any.
        accumulative_counts: Batches in each step. By default as many as ``nominal_batch_size`` takes, or 1.
        clip_grad: As in MMEngine.
        precision: ``bfloat16``, ``float16``, ``float32``, or ``auto`` for the first that the hardware computes in.
            float16 comes with loss scaling, and skips a step whose gradient overflows.
        autocast_modules: The only modules to run in half precision, for a model whose boxes would be in it too.
        nominal_batch_size: Photos in each step, over all processes.
        sum_gradients: Sums them over the step's photos, as YOLO does, where MMEngine takes their mean.
        warmup_epochs: For so long the batches in a step rise from 1, as in YOLO.
    """

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        accumulative_counts: int | None = None,
        clip_grad: dict[str, Any] | None = None,
        precision: str = 'auto',
        autocast_modules: Sequence[str] | None = None,
        nominal_batch_size: int = 0,
        sum_gradients: bool = False,
        warmup_epochs: float = 0,
    ) -> None:
        super().__init__(optimizer, 1 if accumulative_counts is None else accumulative_counts, clip_grad)
        if precision not in ('auto', 'bfloat16', 'float16', 'float32'):
            raise UserError(f'optim_wrapper.precision is {precision!r}; it must be auto, bfloat16, float16 or float32')
        self._parameters = [parameter for group in optimizer.param_groups for parameter in group['params']]
        self.device, self.autocast_modules = self._parameters[0].device, autocast_modules
        self.precision = best_precision(self.device) if precision == 'auto' else precision
        self.loss_scaler = torch.amp.GradScaler(self.device.type) if self.precision == 'float16' else None
        self.nominal_batch_size = nominal_batch_size if accumulative_counts is None else 0
        self.sum_gradients, self.warmup_epochs = sum_gradients, warmup_epochs
        self.batch_size, self.epoch_length, self._window, self._pending = 1, 0, 1, 0

    def fit_to_loader(self, batch_size: int, epoch_length: int) -> None:
        """``batch_size`` counts the photos of all processes, and ``epoch_length`` the batches."""
        self.batch_size, self.epoch_length = batch_size, epoch_length
        if self.nominal_batch_size:
            self._accumulative_counts = batches_per_step(self.nominal_batch_size, batch_size)

    def initialize_count_status(self, model: nn.Module, init_counts: int, max_counts: int) -> None:
        self._inner_count, self._max_counts = init_counts, max_counts
        self._global_step = 0  # or a scheduler would warn that it moved before the first accumulated step

    def _batches_in_step(self) -> int:
        """Of the step that the coming batch belongs to."""
        if not self._pending:
            warmed = min(1.0, (self._inner_count + 1) / max(1.0, self.warmup_epochs * self.epoch_length))
            self._window = round(1 + (self._accumulative_counts - 1) * warmed)
            if self.epoch_length:
                self._window = min(self._window, self.epoch_length - self._inner_count % self.epoch_length)
        return self._window

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(super().optim_context(model))
            if self.precision != 'float32':
                stack.enter_context(torch.autocast(self.device.type, getattr(torch, self.precision)))
            if self.autocast_modules is not None and self.precision != 'float32':
                bare = model.module if is_model_wrapper(model) else model
                layers = [attrgetter(name)(bare) for name in self.autocast_modules]
                stack.enter_context(float32_except(layers, self.device))
            yield

    def scale_loss(self, loss: Tensor) -> Tensor:
        batches = self._batches_in_step()
        return loss * self.batch_size if self.sum_gradients else loss / batches

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        super().backward(self.loss_scaler.scale(loss) if self.loss_scaler else loss, **kwargs)
        self._pending += 1
        if not loss.isfinite():
            raise NonFiniteError('loss')

    def should_sync(self) -> bool:
        return self._pending + 1 >= self._batches_in_step()

    def should_update(self) -> bool:
        return self._pending >= self._window

    def step(self, **kwargs: Any) -> None:
        self._pending = 0
        if self.loss_scaler:
            self.loss_scaler.unscale_(self.optimizer)
            self.loss_scaler.update()
        if self._clipped_norm().isfinite():
            self.optimizer.step(**kwargs)
        elif not self.loss_scaler:
            raise NonFiniteError('gradient')

    def _clipped_norm(self) -> Tensor:
        """Clips the gradients, and gives their norm from before that."""
        if self.clip_grad_kwargs and self.grad_name == 'grad_norm':
            return self.clip_func(self._parameters, **self.clip_grad_kwargs)
        norm = nn.utils.get_total_norm([parameter.grad for parameter in self._parameters if parameter.grad is not None])
        if self.clip_grad_kwargs:
            self.clip_func(self._parameters, **self.clip_grad_kwargs)
        return norm
