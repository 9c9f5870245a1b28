"""Starting a run from another model's weights."""

import torch
from torch import nn

from maizedet.core.errors import UserError, brief
from maizedet.models.heads.yolo11 import ClassOutput

from .checkpoint import Checkpoint


def warm_start(model: nn.Module, source: Checkpoint, classes: list[str]) -> str:
    """Copies every tensor that fits by name and shape, and says what was left. Class outputs follow their names."""
    own = model.state_dict()
    class_outputs = {
        f'{name}.{part}'
        for name, layer in model.named_modules()
        if isinstance(layer, ClassOutput)
        for part in ('weight', 'bias')
    }
    fitting = {
        name: value
        for name, value in source.state_dict.items()
        if name in own and name not in class_outputs and own[name].shape == value.shape
    }
    for name in class_outputs & source.state_dict.keys():
        if own[name].shape[1:] == source.state_dict[name].shape[1:] and set(classes) & set(source.info.classes):
            rows = dict(zip(source.info.classes, source.state_dict[name], strict=True))
            fitting[name] = torch.stack(
                [rows.get(label, row.cpu()) for label, row in zip(classes, own[name], strict=True)]
            )
    share = sum(value.numel() for value in fitting.values()) / sum(value.numel() for value in own.values())
    if share < 0.1:
        raise UserError(f'only {share:.0%} of the weights fit this network; start from a related one at the same scale')
    model.load_state_dict(fitting, strict=False)
    left = list(dict.fromkeys('.'.join(name.split('.')[:3]) for name in own if name not in fitting))
    return f'{share:.0%} of the weights loaded' + (f'; starting at random in {brief(left, 8)}' if left else '')
