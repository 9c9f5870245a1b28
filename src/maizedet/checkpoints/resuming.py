"""What ``last.pth`` holds beyond a model, and making sure that a resumed run is the run that was interrupted."""

import hashlib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from maizedet.core.errors import UserError, brief
from maizedet.core.nested import flattened
from maizedet.labels import Photo

from .format import Checkpoint

BEST, LAST = 'best.pth', 'last.pth'
# The parts of a config that decide the result, and the settings within them that may change between sittings.
DECISIVE = (
    *('model', 'init', 'randomness', 'train_dataloader', 'val_dataloader', 'train_cfg'),
    *('optim_wrapper', 'param_scheduler', 'auto_scale_lr', 'default_hooks', 'custom_hooks', 'sync_bn'),
)
FREE = (
    *('*.data_root', '*.weights_file', '*.cache_megabytes', '*._scope_'),
    *(
        '*.num_workers',
        '*.persistent_workers',
        '*.pin_memory',
        '*.prefetch_factor',
        '*.multiprocessing_context',
        '*.collate_fn.*',
    ),
    *('val_dataloader.batch_*', 'train_cfg.val_*', 'train_cfg.dynamic_intervals.*'),
    *(f'default_hooks.{name}*' for name in ('logger', 'progress', 'preview', 'timer', 'runtime_info', 'visualization')),
    *('default_hooks.checkpoint.interval', 'default_hooks.checkpoint.max_keep_ckpts'),
)
# Stored digests were made with this spelling.
HASHED_KINDS: dict[str, Any] = {'axis-aligned': 'upright'}


def data_digest(classes: Sequence[str], splits: dict[str, list[Photo]]) -> str:
    content = hashlib.sha256(repr(list(classes)).encode())
    for split, photos in splits.items():
        for photo in photos:
            shapes = [tuple(shape._replace(kind=HASHED_KINDS.get(shape.kind, shape.kind))) for shape in photo.shapes]
            content.update(repr((split, photo.digest, shapes)).encode())
    return content.hexdigest()


def decisive_settings(config: dict[str, Any]) -> dict[str, Any]:
    """As plain values under dotted keys."""
    return {
        key: value if isinstance(value, str | int | float) else str(value)
        for key, value in flattened({key: config.get(key) for key in DECISIVE}).items()
        if value is not None and not any(fnmatchcase(key, pattern) for pattern in FREE)
    }


def load_resumable(path: Path) -> Checkpoint:
    checkpoint = Checkpoint.load(path)
    state = checkpoint.training
    if not (isinstance(state, dict) and ('version_1' in state or state.keys() >= {'optimizer', 'history', 'identity'})):
        raise UserError(f'{path} has no training state to resume from; name a {LAST}, or start from it with --init')
    return checkpoint


def check_same_run(stored: dict[str, Any], current: dict[str, Any], path: Path) -> None:
    """Each identity has its ``settings`` and the digest of its ``data``."""
    advice = f'To go on from its weights in a new run, use --init {path}'
    if stored['data'] != current['data']:
        raise UserError(f'cannot resume {path}: the data has changed (photos, labels or classes). {advice}')
    before, now = stored['settings'], current['settings']
    changed = [key for key in {**before, **now} if before.get(key) != now.get(key)]
    if changes := [f'{key} was {before.get(key, "not set")}, is {now.get(key, "not set")}' for key in changed]:
        raise UserError(f'cannot resume {path} with changed settings: {brief(changes, 8)}. {advice}')


def optimizer_state(model: nn.Module, wrapper: Any) -> dict[str, Any]:
    """By the parameters' names, so that it does not depend on how they are grouped."""
    state, scaler = wrapper.optimizer.state, getattr(wrapper, 'loss_scaler', None)
    return {
        'loss_scaler': scaler and scaler.state_dict(),
        'state': {name: dict(state[parameter]) for name, parameter in model.named_parameters() if parameter in state},
        'groups': [{key: value for key, value in group.items() if key != 'params'} for group in wrapper.param_groups],
    }


def restore_optimizer(model: nn.Module, wrapper: Any, stored: dict[str, Any]) -> None:
    optimizer, names = wrapper.optimizer, {parameter: name for name, parameter in model.named_parameters()}
    parameters = [parameter for group in optimizer.param_groups for parameter in group['params']]
    state = {
        position: {key: _laid_out_as(parameter, value) for key, value in stored['state'][names[parameter]].items()}
        for position, parameter in enumerate(parameters)
        if names[parameter] in stored['state']
    }
    optimizer.load_state_dict({**optimizer.state_dict(), 'state': state})
    for group, settings in zip(wrapper.param_groups, stored['groups'], strict=False):
        group.update(settings)
    if (scaler := getattr(wrapper, 'loss_scaler', None)) and stored.get('loss_scaler'):
        scaler.load_state_dict(stored['loss_scaler'])


def _laid_out_as(parameter: Tensor, value: Any) -> Any:
    """A fused step needs a state to have its parameter's strides, which differ between machines."""
    is_per_value = isinstance(value, Tensor) and value.ndim and value.shape == parameter.shape
    return parameter.detach().clone().copy_(value) if is_per_value else value
