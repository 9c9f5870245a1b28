"""The settings of the default recipe that follow the run. Each is used only where the config leaves it out."""

from typing import Any

import numpy as np
from mmengine.config import Config

from maizedet.core.nested import of_type, type_name, value_at
from maizedet.engine.optim.constructor import USUAL_RATE
from maizedet.engine.optim.wrapper import batches_per_step

# A step takes more batches, up to so many photos, as long as the run keeps this many steps.
ENOUGH_STEPS, MOST_PHOTOS_A_STEP = 4000, 64
# Distillation is a download and a slower step, which a brief trial can do without. Between these run lengths, in
# batches, its weight rises from 0.
DISTILLATION_WEIGHT, DISTILLATION_RAMP = 60.0, (300, 500)
# A pretrained backbone takes this share of the learning rate. At more, it loses the features that tell classes apart.
BACKBONE_SHARE = 0.15
# The share of the run without mosaic, by where the pretrained weights come from.
MOSAIC_OFF_SHARES = {'imagenet': 1 / 4, 'model': 1 / 2}
# A high rate learns small objects far sooner, and loses the deep features that tell large ones apart. It falls to the
# usual one between these sizes, as shares of the input's side.
OBJECT_SIZES, HIGH_RATE = (0.1, 0.4), 0.012


def fill_recipe(config: Config, photos: int, processes: int, object_size: float) -> None:
    """``photos`` are those of an epoch. ``object_size`` is the usual one, as a share of the input's side."""
    wrapper, epochs = config.optim_wrapper, config.train_cfg.max_epochs
    batch_size = config.train_dataloader.get('batch_size', 1) * processes
    batches = photos * epochs / batch_size
    if type_name(wrapper) == 'AutocastOptimWrapper' and not wrapper.get('nominal_batch_size'):
        counts = min(batches // ENOUGH_STEPS, round(MOST_PHOTOS_A_STEP / batch_size))
        wrapper.setdefault('accumulative_counts', max(1, int(counts)))

    pretraining = _pretraining(config)
    if type_name(wrapper) == 'AutocastOptimWrapper':
        follows_size = type_name(wrapper.optimizer) == 'Muon' and pretraining != 'model'
        highest = HIGH_RATE if follows_size else USUAL_RATE
        rate = np.interp(np.log(object_size), np.log(OBJECT_SIZES), (highest, USUAL_RATE))
        wrapper.optimizer.setdefault('lr', round(float(rate), 4))

    # Distillation stands in for pretraining. Beside pretrained weights it only pulls them away from the task.
    distils = config.init == 'imagenet' and not pretraining
    for distillation in of_type(config.model, 'FeatureDistillation'):
        first, last = DISTILLATION_RAMP
        share = min(1.0, max(0.0, (batches - first) / (last - first))) if distils else 0.0
        distillation.setdefault('loss_weight', round(DISTILLATION_WEIGHT * share, 3))

    if pretraining:
        if type_name({'type': wrapper.get('constructor')}) == 'MergedGroupsConstructor':
            wrapper['paramwise_cfg'] = paramwise = wrapper.get('paramwise_cfg') or {}
            if not any('backbone' in key for key in paramwise.get('custom_keys', ())):
                wrapper['paramwise_cfg'].setdefault('backbone_lr_mult', BACKBONE_SHARE)
        for warp in of_type(config.train_dataloader, 'MosaicWarp'):
            warp.setdefault('mosaic_off_epochs', int(epochs * MOSAIC_OFF_SHARES[pretraining]))


def _pretraining(config: Config) -> str | None:
    if config.init != 'imagenet':
        return None if config.init == 'none' else 'model'
    backbone = config.model.get('backbone', {})
    from_timm = type_name(backbone) == 'TimmBackbone' and backbone.get('pretrained', True)
    return 'imagenet' if from_timm or of_type(backbone, 'Pretrained') else None


def describe_recipe(config: Config, processes: int) -> str:
    """For the log. The run folder's config has all of it."""
    wrapper: dict[str, Any] = config.optim_wrapper
    optimizer, batch_size = wrapper['optimizer'], config.train_dataloader.get('batch_size', 1) * processes
    counts = wrapper.get('accumulative_counts') or batches_per_step(wrapper.get('nominal_batch_size', 0), batch_size)
    schedulers = config.get('param_scheduler') or []
    parts = [
        type_name(optimizer) + f' at {optimizer.get("lr")}' * ('lr' in optimizer),
        ' and '.join(map(type_name, [schedulers] if isinstance(schedulers, dict) else schedulers)) or 'a constant rate',
        f'{counts} x {batch_size} photos a step',
    ]
    if value_at(config._cfg_dict, 'auto_scale_lr.enable'):
        parts[0] += f', scaled by {batch_size} / {config.auto_scale_lr.base_batch_size}'
    if (share := value_at(wrapper, 'paramwise_cfg.backbone_lr_mult', 1)) != 1:
        parts.append(f'the backbone at {share:g} of the rate')
    return ', '.join(parts)
