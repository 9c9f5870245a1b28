"""The Muon optimiser, for convolutions."""

import inspect
from itertools import combinations
from typing import Any

import torch
from torch import Tensor

from maizedet.hardware import best_precision
from maizedet.registry import OPTIMIZERS

# Jordan et al.'s quintic, which takes every singular value to about 1 in five rounds.
NEWTON_SCHULZ, ROUNDS = (3.4445, -4.7750, 2.0315), 5
# AdamW's updates have about this RMS, so one rate serves both kinds of step (Liu et al., Muon is Scalable).
UPDATE_RMS = 0.2
NARROWEST, MOST_STACKS = 8, 16


def orthogonalised(matrices: Tensor) -> Tensor:
    """For each of a stack of wide matrices, roughly the nearest one whose singular values are all 1."""
    linear, cubic, quintic = NEWTON_SCHULZ
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True)
    x = (matrices / (norms + 1e-12)).to(getattr(torch, best_precision(matrices.device)))
    for _ in range(ROUNDS):
        gram = torch.bmm(x, x.mT)
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


class KernelStacks:
    """Kernels of similar size as stacks of matrices, padded with zeros, which orthogonalisation leaves alone.

    One call then serves a whole stack, where a GPU would otherwise spend its time on thousands of tiny launches.

    Attributes:
        views: For each kernel, a tensor of its shape that lies within its stack.
    """

    def __init__(self, kernels: list[Tensor]) -> None:
        self.views: dict[Tensor, Tensor] = {}
        self.stacks: list[tuple[Tensor, Tensor]] = []
        for members in _similar_sizes(kernels):
            shorts, longs = zip(*map(_sides, members), strict=True)
            stack = members[0].new_zeros(len(members), max(shorts), max(longs))
            sizes = members[0].new_tensor([UPDATE_RMS * long**0.5 for long in longs])[:, None, None]
            self.stacks.append((stack, sizes))
            self.views.update({kernel: _view_as(kernel, matrix) for kernel, matrix in zip(members, stack, strict=True)})

    def orthogonalise(self) -> None:
        for stack, sizes in self.stacks:
            torch.mul(orthogonalised(stack), sizes, out=stack)


def _sides(kernel: Tensor) -> list[int]:
    return sorted((len(kernel), kernel.numel() // len(kernel)))


def _similar_sizes(kernels: list[Tensor]) -> list[list[Tensor]]:
    """At most ``MOST_STACKS`` groups, made by joining those first whose padding adds the least arithmetic."""
    groups: dict[tuple[int, ...], list[Tensor]] = {}
    for kernel in kernels:
        groups.setdefault(tuple(_sides(kernel)), []).append(kernel)

    def work(sides: tuple[int, ...]) -> int:
        short, long = sides
        return short**2 * (2 * long + short)

    def added_work(pair: tuple[tuple[int, ...], ...]) -> int:
        return sum(len(groups[sides]) * (work(tuple(map(max, *pair))) - work(sides)) for sides in pair)

    while len(groups) > MOST_STACKS:
        pair = min(combinations(groups, 2), key=added_work)
        members = groups.pop(pair[0]) + groups.pop(pair[1])
        groups.setdefault(tuple(map(max, *pair)), []).extend(members)
    return list(groups.values())


def _view_as(kernel: Tensor, matrix: Tensor) -> Tensor:
    """The order of a row's values does not matter, so it is the one that the kernel has in memory."""
    rows, columns = len(kernel), kernel.numel() // len(kernel)
    corner = (matrix if rows <= columns else matrix.T)[:rows, :columns]
    if kernel.ndim == 4 and kernel.is_contiguous(memory_format=torch.channels_last):
        return corner.unflatten(1, (*kernel.shape[2:], kernel.shape[1])).permute(0, 3, 1, 2)
    return corner.unflatten(1, kernel.shape[1:])


def _is_dense(weight: Tensor) -> bool:
    return weight.grad is not None and weight.ndim > 1 and min(weight.shape[:2]) >= NARROWEST


@OPTIMIZERS.register_module()
class Muon(torch.optim.AdamW):
    """Steps each dense kernel along its orthogonalised momentum, and everything else as AdamW does.

    PyTorch's own Muon takes only two-dimensional weights. timm's takes one kernel at a time, and always in bfloat16,
    which makes its step many times slower on a CPU that lacks that.
    """

    _stacks: KernelStacks | None = None

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        dense = [
            (group, kernels) for group in self.param_groups if (kernels := list(filter(_is_dense, group['params'])))
        ]
        every_kernel = [kernel for _, kernels in dense for kernel in kernels]
        if self._stacks is None or self._stacks.views.keys() != set(every_kernel):
            self._stacks = KernelStacks(every_kernel)
        views = self._stacks.views

        for group, kernels in dense:
            for kernel in kernels:
                if 'velocity' not in self.state[kernel]:
                    self.state[kernel]['velocity'] = torch.zeros_like(kernel)
            gradients, velocities = (
                [kernel.grad for kernel in kernels],
                [self.state[one]['velocity'] for one in kernels],
            )
            torch._foreach_lerp_(velocities, gradients, 1 - group['betas'][0])
            torch._foreach_lerp_(gradients, velocities, group['betas'][0])
            torch._foreach_copy_([views[kernel] for kernel in kernels], gradients)
        self._stacks.orthogonalise()
        for group, kernels in dense:
            torch._foreach_mul_(kernels, 1 - group['lr'] * group['weight_decay'])
            torch._foreach_add_(kernels, [views[kernel] for kernel in kernels], alpha=-group['lr'])
            for kernel in kernels:
                kernel.grad = None  # AdamW passes over it
        inspect.unwrap(torch.optim.AdamW.step)(self)  # `super().step` would call the step hooks a second time

    def __setstate__(self, state: dict[str, Any]) -> None:
        torch.optim.Optimizer.__setstate__(self, state)  # AdamW's would look for a step count on every kernel
