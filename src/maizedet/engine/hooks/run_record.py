"""What a run records about itself, read from its Runner."""

import copy
from pathlib import Path
from typing import Any

from mmengine.runner import Runner

from maizedet.checkpoints.description import Description, class_count, is_oriented, nms_iou
from maizedet.checkpoints.resuming import data_digest, decisive_settings
from maizedet.core.errors import UserError, counted
from maizedet.core.progress import log
from maizedet.datasets import PhotoDataset
from maizedet.datasets.photo_dataset import DEFAULT_IMG_SIZE
from maizedet.metrics.evaluation import FALLBACK_THRESHOLD
from maizedet.metrics.photo_rates import PhotoRates
from maizedet.runtime import ModelInfo
from maizedet.runtime.working_scale import working_scale_of

from ..metric import DetectionMetric
from .initialisation import InitHook
from .lookup import description_of


def _datasets(runner: Runner) -> tuple[PhotoDataset, PhotoDataset]:
    if runner.val_loop is None:
        raise UserError('a run needs a val_dataloader, to choose its best checkpoint and its threshold')
    datasets = runner.train_dataloader.dataset, runner.val_dataloader.dataset
    if not all(isinstance(dataset, PhotoDataset) for dataset in datasets):
        raise UserError('RunFolderHook needs a PhotoDataset; `maizedet train` turns other datasets into one')
    return datasets


def check_consistent(runner: Runner) -> None:
    """Under another tool than ours, nothing has carried the config's shorthands to its parts or sized the head."""
    (train, val), description = _datasets(runner), description_of(runner)
    classes, advice = train.metainfo['classes'], 'or pass the config through maizedet.fill_config'
    for key, default in (('data_root', None), ('img_size', DEFAULT_IMG_SIZE)):
        if runner.cfg.get(key, default) != default == getattr(train, key):
            raise UserError(f'only `maizedet train` follows {key}; set it on each dataset, {advice}')
    if class_count(description) != len(classes) or list(classes) != list(val.metainfo['classes']):
        raise UserError(
            f'the data has {len(classes)} classes and the head {class_count(description)}; set num_classes, and the '
            f'same metainfo.classes on each dataset, {advice}'
        )
    if shared := {photo.digest for photo in train.photos} & {photo.digest for photo in val.photos}:
        raise UserError(f'train_dataloader and val_dataloader share {counted(len(shared), "photo")}; keep them apart')


def identity_of(runner: Runner) -> dict[str, Any]:
    """What must be the same for a later run to resume this one."""
    train, val = _datasets(runner)
    return {
        'settings': {**decisive_settings(runner.cfg.to_dict()), 'processes': runner.world_size},
        'data': data_digest(train.metainfo['classes'], {'train': train.photos, 'val': val.photos}),
    }


def model_info(runner: Runner, description: Description, initialisation: InitHook) -> ModelInfo:
    """A model has also seen whatever its initial weights were trained on."""
    train, val = _datasets(runner)
    trained_on = {photo.digest for photo in train.photos}.union(initialisation.trained_on)
    validated_on = {photo.digest for photo in val.photos}
    if seen := validated_on & trained_on:
        log.warning(f'the initial model was trained on {len(seen)} validation photos, so their figures will read high')
    return ModelInfo(
        classes=list(train.metainfo['classes']),
        oriented=is_oriented(description),
        img_size=val.img_size,
        padding=val.padding,
        nms_iou=nms_iou(description),
        score_thr=FALLBACK_THRESHOLD,
        synthetic=train.labelled.synthetic,
        trained_on=sorted(trained_on),
        validated_on=sorted(validated_on),
        initialisation=initialisation.name,
        epochs=runner.max_epochs,
        working_scale=working_scale_of(train.photos, val.img_size, train.tile),
    )


def photo_rates_of(runner: Runner) -> PhotoRates:
    """From the validation that has just ended, if our metric was among its evaluators."""
    ours = [metric for metric in runner.val_evaluator.metrics if isinstance(metric, DetectionMetric)]
    return (ours[0].photo_rates or {}) if ours else {}


def config_text(runner: Runner) -> str:
    """The config as a file that trains the same run again, in a folder beside this one."""
    config, folder = copy.deepcopy(runner.cfg), Path(runner.work_dir)
    config.work_dir = str(folder.with_name(f'{folder.name}-again'))
    if config.pop('resume', False):
        config.pop('load_from', None)
    config.pop('launcher', None)
    # MMEngine expands {{...}} even inside quotes, by which a class name could break out of them.
    return config.pretty_text.replace('{{', r'{\x7b')
