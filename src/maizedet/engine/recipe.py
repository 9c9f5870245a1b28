"""The papers' training recipes, and the rule that fits them to a small dataset or a short run."""

from dataclasses import dataclass, fields
from math import cos, isfinite, pi
from typing import Any, Literal, NamedTuple

from maizedet.core.errors import UserError

# Both papers' runs take more optimiser steps than this. With fewer, SGD is still far from converged at the end.
ENOUGH_STEPS = 4000
OPTIMIZERS = {
    'AdamW': {'lr': 0.0015, 'momentum': 0.9},
    'Muon': {'lr': 0.004, 'momentum': 0.9, 'weight_decay': 0.05},
}
SMALL_DATA = {'optimizer': 'Muon', 'schedule': 'linear', 'class_gain': 4.0, 'naming_weight': 4.0}
# For a start that knows something: the backbone's share of the rate, and the share of the run without mosaic.
STARTS = {'backbone': (0.6, 1 / 4), 'model': (0.15, 1 / 2)}
# A teacher is a download and a slower step, which a brief trial run can do without.
TEACHER, TAUGHT_STEPS = 'efficientnet_b0.ra_in1k', 500
FINAL_RATE = 0.01


@dataclass(frozen=True)
class Recipe:
    """Gradients are summed over ``nominal_batch`` photos for each step. ``momentum`` is AdamW's first beta.

    ``backbone_rate`` is the backbone's share of ``lr``, and ``class_gain`` multiplies the head's class loss.
    ``teacher`` names a timm network to distil.
    """

    optimizer: str
    lr: float
    momentum: float
    weight_decay: float
    schedule: str
    nominal_batch: int
    warmup_epochs: float
    mosaic_off_epochs: int
    backbone_rate: float = 1.0
    class_gain: float = 1.0
    naming_weight: float = 0.0
    teacher: str | None = None
    teacher_weight: float = 60.0

    def __post_init__(self) -> None:
        for name, choices in (('optimizer', ('SGD', 'AdamW', 'Muon')), ('schedule', ('linear', 'cosine'))):
            if getattr(self, name) not in choices:
                raise UserError(f'recipe.{name} is {getattr(self, name)!r}; it must be {" or ".join(choices)}')
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type in (int, float) and not (isinstance(value, int | float) and isfinite(value) and value >= 0):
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
            + f', backbone at {self.backbone_rate:g} of the rate' * (self.backbone_rate != 1)
            + f', class loss x {self.class_gain:g}' * (self.class_gain != 1)
            + f', naming loss {self.naming_weight:g}' * bool(self.naming_weight)
            + f', teacher {self.teacher}' * bool(self.teacher)
        )


class Choice(NamedTuple):
    recipe: Recipe
    reason: str
    small_data: bool


def choose_recipe(
    paper: dict[str, Any],
    settings: dict[str, Any],
    photos: int,
    epochs: int,
    batch_size: int,
    start: Literal['random', 'taught', 'backbone', 'model'] = 'random',
) -> Choice:
    """The recipe for this run and why. ``settings`` win over the rule, and ``adapt=False`` among them turns it off.

    A ``taught`` start is random but may have a teacher, and so may one with an ImageNet ``backbone``.
    """
    settings = dict(settings)
    adapt, known = settings.pop('adapt', True), [field.name for field in fields(Recipe)]
    if unknown := sorted({*paper, *settings} - set(known)):
        raise UserError(f'the recipe has no setting {", ".join(unknown)}; it has adapt, {", ".join(known)}')
    original = Recipe(**paper)
    steps = photos * epochs // (original.accumulation(batch_size) * batch_size)
    small_data = adapt and original.optimizer == 'SGD' and steps < ENOUGH_STEPS
    chosen = dict(paper)
    if adapt:
        chosen.update(
            warmup_epochs=min(original.warmup_epochs, epochs / 5),
            mosaic_off_epochs=min(original.mosaic_off_epochs, epochs // 5),
        )
    if small_data:
        chosen.update(SMALL_DATA, nominal_batch=batch_size * max(1, photos * epochs // (ENOUGH_STEPS * batch_size)))
        if start in STARTS:
            chosen.update(backbone_rate=STARTS[start][0], mosaic_off_epochs=int(epochs * STARTS[start][1]))
        if start in ('taught', 'backbone') and photos * epochs >= TAUGHT_STEPS * batch_size:
            chosen['teacher'] = TEACHER
    reason = "the paper's"
    if chosen != paper:
        reason = (
            f"adapted, as the paper's would take {steps} steps in {epochs} epochs here (recipe.adapt=False keeps it)"
        )
    if (optimizer := settings.get('optimizer', chosen['optimizer'])) != paper['optimizer']:
        chosen.update(OPTIMIZERS.get(str(optimizer), {}))
    reason += f', with your {", ".join(settings)}' if settings else ''
    return Choice(Recipe(**{**chosen, **settings}), reason, small_data)
