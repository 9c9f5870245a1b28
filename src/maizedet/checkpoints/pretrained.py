"""Initialising a run from another model's weights."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from maizedet.core.download import is_address
from maizedet.core.errors import UserError, brief
from maizedet.core.files import PathLike
from maizedet.core.progress import log
from maizedet.models.heads.yolo11 import ClassOutput
from maizedet.zoo import find_model

from .format import Checkpoint
from .openmmlab_weights import downloaded, is_openmmlab, read_openmmlab
from .ultralytics_weights import is_ultralytics, read_ultralytics

LEAST_SHARE = 0.1
TOWER = re.compile(r'(?<=_towers\.)\d')


@dataclass(frozen=True)
class Pretrained:
    name: str
    weights: dict[str, Tensor]
    classes: list[str]
    trained_on: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, model: PathLike) -> 'Pretrained':
        """From a checkpoint, a zoo name, an Ultralytics ``.pt`` file, or MMDetection's file or its address."""
        path, name = downloaded(str(model)) if is_address(str(model)) else find_model(model), Path(model).name
        if path.suffix == '.onnx':
            raise UserError(f'{path} is exported, and cannot be trained; start from its checkpoint')
        if is_ultralytics(path):
            log.info("Ultralytics' weights are under the AGPL, which it holds to cover models trained from them too")
            return cls(name, *read_ultralytics(path))
        if is_openmmlab(path):
            return cls(name, *read_openmmlab(path))
        checkpoint = Checkpoint.load(path)
        return cls(name, checkpoint.state_dict, checkpoint.info.classes, checkpoint.info.trained_on)


def _roles(names: Iterable[str]) -> dict[str, str]:
    """Names by what related networks share: towers count from the coarsest level, and a block's add-ons are ignored."""
    last = max((int(found[0]) for name in names if (found := TOWER.search(name))), default=0)
    bare = {name: re.sub(r'^(backbone\.[a-z]+\d|neck\.layers\.\w+)\.0\.', r'\1.', name) for name in names}
    return {TOWER.sub(lambda found: str(last - int(found[0])), role): name for name, role in bare.items()}


def load_fitting(model: nn.Module, source: Pretrained, classes: list[str]) -> str:
    """Copies every tensor that fits by role and shape, and says what was left. Class outputs follow their names."""
    own, offered = model.state_dict(), _roles(source.weights)
    outputs = {name for name, layer in model.named_modules() if isinstance(layer, ClassOutput)}
    fitting = {}
    for role, name in _roles(own).items():
        if role not in offered:
            continue
        value = source.weights[offered[role]]
        if name.rpartition('.')[0] not in outputs:
            if value.shape == own[name].shape:
                fitting[name] = value
        elif value.shape == (len(source.classes), *own[name].shape[1:]) and set(classes) & set(source.classes):
            rows = dict(zip(source.classes, value.float(), strict=True))
            fitting[name] = torch.stack(
                [rows.get(label, row) for label, row in zip(classes, own[name].cpu(), strict=True)]
            )
    share = sum(value.numel() for value in fitting.values()) / sum(value.numel() for value in own.values())
    if share < LEAST_SHARE:
        raise UserError(f'only {share:.0%} of the weights fit this network; start from a related one at the same scale')
    model.load_state_dict(fitting, strict=False)
    layers: dict[str, list[bool]] = {}
    for name in own:
        layers.setdefault('.'.join(name.replace('.layers.', '.').split('.')[:2]), []).append(name in fitting)
    left = [layer + ' (in part)' * any(loaded) for layer, loaded in layers.items() if not all(loaded)]
    return f'{share:.0%} of the weights loaded' + (f'; left random in {brief(left, 30)}' if left else '')
