"""What a run knows before its first step: another model's weights, an ImageNet backbone, or a teacher."""

from typing import Any

import torch
from mmengine.config import Config

from maizedet.checkpoints.warm_start import Start, warm_start
from maizedet.core.errors import UserError
from maizedet.core.progress import log
from maizedet.hardware import best_memory_format
from maizedet.models import TimmBackbone
from maizedet.models.teacher import Teacher


def load_teacher(config: Config, device: torch.device, may_go_without: bool) -> Teacher | None:
    """The recipe's teacher. One that only the rule asked for is dropped, aloud, where it cannot be downloaded."""
    if not config.recipe.teacher:
        return None
    backbone = TimmBackbone(config.recipe.teacher)
    try:
        backbone.load_pretrained(config.get('teacher_file'), 'teacher_file')
    except UserError as error:
        if not may_go_without or config.get('teacher_file'):
            raise
        log.warning(f'training WITHOUT A TEACHER, which costs accuracy on a small dataset: {error}')
        config.recipe.teacher = None
        return None
    backbone.to(device, memory_format=best_memory_format(device))  # type: ignore[call-overload]
    return Teacher(backbone, config.recipe.teacher_weight)


def begin(model: Any, config: Config, start: Start | None) -> str:
    """Loads the starting weights, and names the start for the model's record."""
    taught = f', taught by {config.recipe.teacher}' if config.recipe.teacher else ''
    if start:
        log.info(f'start: {start.name}, {warm_start(model, start, list(config.classes))}')
        name = start.name
    else:
        pretrained = [part for part in model.modules() if isinstance(part, TimmBackbone) and config.start == 'imagenet']
        for backbone in pretrained:
            backbone.load_pretrained(config.get('backbone_file'), 'backbone_file')
        name = f'ImageNet {pretrained[0].name}' if pretrained else 'random'
        log.info(f'start: {name}{taught}')
    return name + taught
