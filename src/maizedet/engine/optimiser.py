"""YOLO's way of stepping: summed gradients, no decay on biases and norms, and never a step from a broken loss."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from maizedet.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, OPTIMIZERS


class NonFiniteError(FloatingPointError):
    """A loss or gradient is NaN or infinite. No weight has been changed by it."""


@OPTIM_WRAPPERS.register_module()
class SummingOptimWrapper(OptimWrapper):
    """Sums gradients over photos and batches, and steps when ``ScheduleHook`` has set ``steps_now``.

    MMEngine's own wrappers average instead, and refuse mixed precision on a CPU.
    """

    def __init__(
        self, optimizer: torch.optim.Optimizer, batch_size: int, precision: str, clip_grad: dict[str, float]
    ) -> None:
        super().__init__(optimizer)
        self.batch_size, self.precision, self.max_norm = batch_size, precision, clip_grad['max_norm']
        self.steps_now = True
        self._parameters = [parameter for group in optimizer.param_groups for parameter in group['params']]

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        mixed = torch.autocast(self._parameters[0].device.type, torch.bfloat16, enabled=self.precision == 'bfloat16')
        with super().optim_context(model), mixed:
            yield

    def scale_loss(self, loss: Tensor) -> Tensor:
        return loss * self.batch_size

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        super().backward(loss, **kwargs)
        if not loss.isfinite():
            raise NonFiniteError('loss')

    def should_update(self) -> bool:
        return self.steps_now

    should_sync = should_update

    def step(self, **kwargs: Any) -> None:
        if not nn.utils.clip_grad_norm_(self._parameters, self.max_norm).isfinite():
            raise NonFiniteError('gradient')
        self.optimizer.step(**kwargs)


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class DecayGroupsConstructor:
    """Three groups: kernels, which decay; biases; and norms and learned scalars.

    With a ``backbone_rate``, the backbone has three of its own, at that share of the learning rate.
    """

    def __init__(self, optim_wrapper_cfg: dict[str, Any], paramwise_cfg: None = None) -> None:
        self.settings = dict(optim_wrapper_cfg)
        self.backbone_rate = self.settings.pop('backbone_rate', 1.0)

    def __call__(self, model: nn.Module) -> OptimWrapper:
        groups: dict[tuple[str, float], list[nn.Parameter]] = {
            (kind, share): [] for share in (1.0, self.backbone_rate) for kind in ('kernels', 'biases', 'scales')
        }
        for name, parameter in model.named_parameters():
            kind = 'kernels' if parameter.ndim > 1 else 'biases' if name.endswith('bias') else 'scales'
            groups[kind, self.backbone_rate if 'backbone' in name.split('.') else 1.0].append(parameter)
        params = [
            {'params': group, 'kind': kind, 'share': share, **({} if kind == 'kernels' else {'weight_decay': 0.0})}
            for (kind, share), group in groups.items()
        ]
        optimizer = OPTIMIZERS.build({**self.settings['optimizer'], 'params': params, 'fused': True})
        return OPTIM_WRAPPERS.build({**self.settings, 'optimizer': optimizer})
