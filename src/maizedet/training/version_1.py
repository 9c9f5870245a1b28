"""Resuming a run that was interrupted under format version 1, whose config had keys of its own.

Such a run goes on with the recipe that it began with, written out as a config of today. Its folder's ``config.py`` is
read as data and not run, since the user may have named another config.
"""

import ast
import copy
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

from mmengine.config import Config

from maizedet.checkpoints.description import build, is_oriented
from maizedet.checkpoints.format import Checkpoint
from maizedet.checkpoints.migrations import baseline_name
from maizedet.checkpoints.resuming import decisive_settings
from maizedet.core.errors import UserError
from maizedet.core.nested import dictionaries, flattened, value_at
from maizedet.datasets.photo_dataset import read_source
from maizedet.labels import LabelledSet, Photo

from .config import load_config

BEGAN_IN_VERSION_1 = 'began_in_version_1'
LOSS_NAMES = {
    'loss_class': 'loss_cls',
    'loss_box': 'loss_bbox',
    'loss_naming': 'loss_cls_aux',
    'loss_teacher': 'loss_distill',
}


def began_in_version_1(checkpoint: Checkpoint) -> bool:
    state = checkpoint.training or {}
    return 'version_1' in state or bool(state['flags'].get(BEGAN_IN_VERSION_1))


def stored_config(checkpoint: Checkpoint, path: Path, options: dict[str, Any]) -> tuple[Config, dict[str, Any]]:
    """The run's config, and those of the options that it does not hold already. ``path`` is its ``config.py``."""
    saved, old = _as_data(path), (checkpoint.training or {}).get('version_1')
    config = _translated(old['identity'], checkpoint, saved) if old else Config(saved, filename=path)
    config.pop('custom_imports', None)
    for settings in dictionaries(config._cfg_dict):
        if str(settings.get('type', '')).rpartition('.')[0] not in ('', 'maizedet', 'mmdet', 'mmrotate'):
            raise UserError(f'{path} names {settings["type"]}, which is not a registered component')
    held = flattened(saved)
    return config, {key: value for key, value in options.items() if key != 'init' and not _is_held(key, value, held)}


def _is_held(key: str, value: Any, held: dict[str, Any]) -> bool:
    return all(name in held and held[name] == item for name, item in flattened({key: value}).items())


def _as_data(path: Path) -> dict[str, Any]:
    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.Call) and getattr(node.func, 'id', '') == 'dict':
            pairs = {str(keyword.arg): value(keyword.value) for keyword in node.keywords}
            return {**(value(node.args[0]) if node.args else {}), **pairs}
        if isinstance(node, ast.List | ast.Tuple):
            return (list if isinstance(node, ast.List) else tuple)(map(value, node.elts))
        return ast.literal_eval(node)

    try:
        statements: Any = ast.parse(path.read_bytes()).body if path.is_file() else []
        return {statement.targets[0].id: value(statement.value) for statement in statements}
    except (SyntaxError, ValueError, AttributeError, RecursionError):
        raise UserError(f'{path} has been changed since the run wrote it') from None


def _translated(identity: dict[str, Any], checkpoint: Checkpoint, saved: dict[str, Any]) -> Config:
    """``saved`` may be in either form: a sitting that ended within its first epoch has rewritten it."""
    old, flags = identity['settings'], identity['flags']
    recipe, model = old['recipe'], copy.deepcopy(checkpoint.model)
    baseline = baseline_name(old['model'])
    options = {
        'data_root': flags.get('data_root')
        or saved.get('data_root')
        or value_at(saved, 'train_dataloader.dataset.data_root'),
        **{key: flags.get(key) or saved.get(key) for key in ('exif_frame', 'label_format')},
        'img_size': old['img_size'],
        'tile': 'off',
        'padding': old['margin'],
        'init': 'none',
        'randomness.seed': old['seed'],
        'train_cfg.max_epochs': old['epochs'],
        'train_dataloader.batch_size': old['batch_size'],
        'train_dataloader.batch_sampler.scales': old['multi_scale'],
        'train_pipeline': [*map(dict, old['augmentation']), {'type': 'PackPhoto'}],
    }
    config = load_config(f'baselines/{baseline or ("yolo11_obb" if is_oriented(model) else "yolo11")}', options)
    for step in config.train_dataloader.dataset.pipeline:
        if step['type'] == 'MosaicWarp':
            step.pop('mosaic_until', None)
            step['mosaic_off_epochs'] = recipe['mosaic_off_epochs']
    if not baseline:
        model['bbox_head']['loss_cls']['loss_weight'] *= recipe['class_gain']
        if model['bbox_head']['type'] == 'YOLO11Head':
            model['bbox_head']['sample_box_towers'] = False
        if weight := recipe['naming_weight']:
            model['bbox_head']['loss_cls_aux'] = {'type': 'SmoothedCrossEntropyLoss', 'loss_weight': weight}
        if teacher := recipe['teacher']:
            file = saved.get('teacher_file') or value_at(saved, 'model.distillation.weights_file')
            weights = {'loss_weight': recipe['teacher_weight'], 'weights_file': file}
            model['distillation'] = {'type': 'FeatureDistillation', 'teacher': teacher, **weights}
    config.model = model
    config.default_hooks.pop('distillation', None)  # its weight was constant
    _translate_recipe(config, recipe, old['batch_size'] * old['processes'])
    config.optim_wrapper.precision = saved.get('precision') or value_at(saved, 'optim_wrapper.precision', 'auto')
    config.optim_wrapper.clip_grad = value_at(saved, 'optim_wrapper.clip_grad', {'max_norm': 10.0})
    config.default_hooks.ema.update(value_at(saved, 'default_hooks.ema', {}))
    config.train_cfg.val_interval = value_at(saved, 'train_cfg.val_interval', 1)
    config.update({key: saved[key] for key in ('custom_hooks', 'visualizer') if key in saved})
    return config


def _translate_recipe(config: Config, recipe: dict[str, Any], batch_size: int) -> None:
    counts, is_sgd = max(1, round(recipe['nominal_batch'] / batch_size)), recipe['optimizer'] == 'SGD'
    momentum = {'momentum': recipe['momentum'], 'nesterov': True} if is_sgd else {'betas': (recipe['momentum'], 0.999)}
    decay = recipe['weight_decay'] * batch_size * counts / max(recipe['nominal_batch'], 1)
    config.optim_wrapper.optimizer = {
        'type': recipe['optimizer'],
        'lr': recipe['lr'],
        'weight_decay': decay,
        **momentum,
    }
    config.optim_wrapper.paramwise_cfg = {'flat_decay_mult': 0, 'backbone_lr_mult': recipe['backbone_rate']}
    config.optim_wrapper.update(accumulative_counts=counts, sum_gradients=True, warmup_epochs=recipe['warmup_epochs'])
    warmup = {'warmup_bias_lr': 0.1, 'warmup_momentum': 0.8} if is_sgd else {}
    schedule = {'decay': recipe['schedule'], 'warmup_epochs': recipe['warmup_epochs'], **warmup}
    config.param_scheduler = [{'type': 'YOLOScheduler', 'convert_to_iter_based': True, **schedule}]


def converted(checkpoint: Checkpoint, filled: Config, dataset: LabelledSet) -> Checkpoint:
    """With the state that resuming needs today. ``filled`` is the stored config, without any new option."""
    old = (checkpoint.training or {})['version_1']
    settings = old['identity']['settings']
    identity = {
        'settings': {**decisive_settings(filled.to_dict()), 'processes': settings['processes']},
        'data': old['identity']['data'],
    }
    history = [{LOSS_NAMES.get(key, key): value for key, value in row.items()} for row in old['history']]
    batches = checkpoint.epoch * ceil(
        ceil(len(dataset.split('train')) / settings['processes']) / settings['batch_size']
    )
    training = {
        'weight_average': {'raw_weights': old['weights'], 'steps': old['steps']},
        'optimizer': {'state': _state_by_name(checkpoint, old['optimizer'], settings['recipe']), 'groups': []},
        'schedulers': [{'last_step': batches, '_global_step': batches}],
        'history': history,
        'best': max(reversed(history), key=lambda row: -1.0 if row.get('mAP50-95') is None else row['mAP50-95']),
        'identity': identity,
        'flags': {BEGAN_IN_VERSION_1: True},
    }
    return replace(checkpoint, training=training)


def remembered_data(config: Config, checkpoint: Checkpoint) -> dict[str, LabelledSet]:
    """Split as the run was. Version 1 kept near copies in a given split, and frames of a video apart in its own."""
    source = config.train_dataloader.dataset
    dataset = read_source(source.data_root, source.get('exif_frame'), source.get('label_format'), whole=True)
    dataset.hash_photos()
    roles = dict.fromkeys(checkpoint.info.trained_on, 'train') | dict.fromkeys(checkpoint.info.validated_on, 'val')

    def role(photo: Photo) -> str | None:
        """Of two equal files, the one that lay in another split was left out."""
        remembered = roles.get(photo.digest)
        if photo.split == 'train' and remembered != 'val':
            return 'train'
        return remembered if photo.split in (None, 'train', remembered) else None

    split = replace(dataset, photos=[photo.in_split(role(photo)) for photo in dataset.photos])
    return {'train': split, 'val': split}


def _state_by_name(checkpoint: Checkpoint, optimizer: dict[str, Any], recipe: dict[str, Any]) -> dict[str, Any]:
    """Version 1 numbered kernels, then biases, then the rest; a slower backbone's came after all others."""

    def group(item: tuple[str, Any]) -> tuple[bool, int]:
        name, parameter = item
        slower = recipe['backbone_rate'] != 1 and 'backbone' in name.split('.')
        return slower, 0 if parameter.ndim > 1 else 1 if name.endswith('bias') else 2

    names = [name for name, _ in sorted(build(checkpoint.model).named_parameters(), key=group)]
    return {names[position]: state for position, state in optimizer['state'].items()}
