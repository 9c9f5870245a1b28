"""Deriving the rest of a run from a config's few settings and the data."""

import copy
from dataclasses import asdict
from functools import partial
from typing import Any

from mmengine.config import Config

from maizedet.engine.recipe import Recipe, choose_recipe
from maizedet.labels import LabelledSet
from maizedet.registry import TASK_UTILS

from .config import resolved, rounded_size


def is_oriented(config: Config) -> bool:
    return TASK_UTILS.build(config.model.head.coder).oriented


def settle(config: Config, dataset: LabelledSet, processes: int = 1) -> tuple[Config, str]:
    """The config with the data's classes and the whole recipe filled in, and why that recipe was chosen."""
    config = copy.deepcopy(config)
    start = config.start
    if start == 'imagenet':
        start = 'backbone' if config.model.get('backbone', {}).get('type') == 'TimmBackbone' else 'taught'
    choose = partial(choose_recipe, config.paper_recipe, config.recipe, len(dataset.split('train')), config.epochs)
    config.batch_size = resolved(config.batch_size, choose(resolved(config.batch_size, False) * processes).small_data)
    recipe, reason, small_data = choose(config.batch_size * processes, start)
    config.multi_scale, config.augmentation = (
        resolved(config[key], small_data) for key in ('multi_scale', 'augmentation')
    )
    config.classes, config.model.head.num_classes = list(dataset.classes), len(dataset.classes)
    config.recipe = {'adapt': config.recipe.get('adapt', True), **asdict(recipe)}
    return config, reason


def chosen_recipe(config: Config) -> Recipe:
    return Recipe(**{key: value for key, value in config.recipe.items() if key != 'adapt'})


def runner_settings(config: Config, dataset: LabelledSet, precision: str, processes: int = 1) -> dict[str, Any]:
    """The arguments of MMEngine's Runner for a settled config. A pure function of what it is given."""
    settings = copy.deepcopy(config.to_dict())
    recipe, batch = chosen_recipe(config), config.batch_size * processes

    for step in settings['augmentation']:
        if step['type'] == 'MosaicWarp':
            step['mosaic_until'] = config.epochs - recipe.mosaic_off_epochs
    train, val = settings['train_dataloader'], settings['val_dataloader']
    train['batch_size'] = config.batch_size
    val.setdefault('batch_size', config.batch_size)
    val['dataset']['margin'] = config.margin
    train['batch_sampler']['sizes'] = [rounded_size(config.img_size * factor) for factor in config.multi_scale]
    train['dataset']['pipeline'] = [*settings['augmentation'], {'type': 'PackPhoto'}]
    for loader, split in ((train, 'train'), (val, 'val')):
        loader['dataset'].update(data=dataset, split=split, img_size=config.img_size, oriented=is_oriented(config))
    settings['train_cfg']['max_epochs'] = config.epochs
    head = settings['model']['head']
    if recipe.class_gain != 1 or recipe.naming_weight:
        head.update(
            class_loss_weight=head['class_loss_weight'] * recipe.class_gain, naming_loss_weight=recipe.naming_weight
        )

    # Gradients are sums over photos, so decay keeps its weight against them by growing with the photos in a step.
    decay = recipe.weight_decay * batch * recipe.accumulation(batch) / max(recipe.nominal_batch, 1)
    momentum = (
        {'momentum': recipe.momentum, 'nesterov': True}
        if recipe.optimizer == 'SGD'
        else {'betas': (recipe.momentum, 0.999)}
    )
    optimizer = {'type': recipe.optimizer, 'lr': recipe.lr, 'weight_decay': decay, **momentum}
    settings['optim_wrapper'].update(
        optimizer=optimizer, batch_size=batch, precision=precision, backbone_rate=recipe.backbone_rate
    )
    settings['default_hooks']['param_scheduler']['recipe'] = asdict(recipe)

    passed = 'model', 'train_dataloader', 'val_dataloader', 'train_cfg', 'val_cfg', 'val_evaluator', 'optim_wrapper'
    passed += 'default_hooks', 'custom_hooks', 'visualizer', 'log_level', 'default_scope', 'env_cfg'  # type: ignore[assignment]
    return {**{key: settings[key] for key in passed if key in settings}, 'randomness': {'seed': config.seed}}
