"""The papers' training recipes, and the rule that fits them to a small dataset or a short run."""

from dataclasses import dataclass, fields
from math import cos, isfinite, pi
from typing import Any

from maizedet.core.errors import UserError

# Both papers' runs take more optimiser steps than this. With fewer, SGD is still far from converged at the end.
ENOUGH_STEPS = 4000
ADAMW = {'lr': 0.0015, 'momentum': 0.9}
FINAL_RATE = 0.01


@dataclass(frozen=True)
class Recipe:
    """Gradients are summed over ``nominal_batch`` photos for each step. ``momentum`` is AdamW's first beta."""

    optimizer: str
    lr: float
    momentum: float
    weight_decay: float
    schedule: str
    nominal_batch: int
    warmup_epochs: float
    mosaic_off_epochs: int

    def __post_init__(self) -> None:
        for name, choices in (('optimizer', ('SGD', 'AdamW')), ('schedule', ('linear', 'cosine'))):
            if getattr(self, name) not in choices:
                raise UserError(f'recipe.{name} is {getattr(self, name)!r}; it must be {" or ".join(choices)}')
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is not str and not (isinstance(value, int | float) and isfinite(value) and value >= 0):
                raise UserError(f'recipe.{field.name} is {value!r}; it must be a number from 0')
        if not 0 < self.momentum < 1:
            raise UserError(f'recipe.momentum is {self.momentum}; it must be between 0 and 1')

    def accumulation(self, batch_size: int) -> int:
        return max(1, round(self.nominal_batch / batch_size))

    def rate_factor(self, epoch: int, epochs: int) -> float:
        remaining = 1 - epoch / epochs if self.schedule == 'linear' else (1 + cos(pi * epoch / epochs)) / 2
        return FINAL_RATE + (1 - FINAL_RATE) * remaining

    def describe(self, batch_size: int) -> str:
        return (
            f'{self.optimizer} at {self.lr:g} ({self.schedule}), momentum {self.momentum:g}, '
            f'weight decay {self.weight_decay:g}, '
            f'{self.accumulation(batch_size)} x {batch_size} photos a step, warm-up for {self.warmup_epochs:g} epochs, '
            f'mosaic off for the last {self.mosaic_off_epochs}'
        )


def choose_recipe(
    paper: dict[str, Any], settings: dict[str, Any], photos: int, epochs: int, batch_size: int
) -> tuple[Recipe, str]:
    """The recipe for this run and why. ``settings`` win over the rule, and ``adapt=False`` among them turns it off."""
    settings = dict(settings)
    adapt, known = settings.pop('adapt', True), [field.name for field in fields(Recipe)]
    if unknown := sorted({*paper, *settings} - set(known)):
        raise UserError(f'the recipe has no setting {", ".join(unknown)}; it has adapt, {", ".join(known)}')
    original = Recipe(**paper)
    steps = photos * epochs // (original.accumulation(batch_size) * batch_size)
    chosen = dict(paper)
    if adapt:
        chosen.update(
            warmup_epochs=min(original.warmup_epochs, epochs / 5),
            mosaic_off_epochs=min(original.mosaic_off_epochs, epochs // 5),
        )
        if steps < ENOUGH_STEPS:
            chosen.update(
                optimizer='AdamW', nominal_batch=batch_size * max(1, photos * epochs // (ENOUGH_STEPS * batch_size))
            )
    reason = "the paper's"
    if chosen != paper:
        reason = (
            f"adapted, as the paper's would take {steps} steps in {epochs} epochs here (recipe.adapt=False keeps it)"
        )
    if settings.get('optimizer', chosen['optimizer']) == 'AdamW' != paper['optimizer']:
        chosen.update(ADAMW)
    return Recipe(**{**chosen, **settings}), reason + (f', with your {", ".join(settings)}' if settings else '')
