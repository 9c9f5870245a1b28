"""Giving a config that was written for MMDetection or MMRotate the parts that a run of ours needs.

Its model, pipelines, optimiser, schedule and hooks stay as they are. A config of ours that borrows one of those
libraries' datasets, loops or hooks is treated the same way.
"""

from pathlib import Path
from typing import Any

from mmengine.config import Config

from maizedet.core.errors import UserError
from maizedet.core.files import absolute
from maizedet.core.nested import of_type, type_name

from .shorthands import ROLES

# The settings of another dataset that mean the same in ours. The rest say where its files are.
SHARED_DATASET_KEYS = ('pipeline', 'metainfo', 'indices', 'img_size', 'padding', 'exif_frame', 'label_format')
LIBRARY_METRICS = ('CocoMetric', 'VOCMetric', 'DOTAMetric', 'RotatedCocoMetric')
NEEDED_HOOKS = {'init': 'InitHook', 'seed': 'SeedHook', 'run_folder': 'RunFolderHook'}
HELPFUL_HOOKS = {'progress': 'ProgressHook', 'preview': 'BatchPreviewHook'}
RUNNER_HOOKS = ('runtime_info', 'timer', 'sampler_seed', 'logger', 'param_scheduler', 'checkpoint')


def is_foreign(config: Config) -> bool:
    return config.get('default_scope') != 'maizedet'


def datasets_of(config: Config) -> dict[str, Any]:
    return {role: loader['dataset'] for role in ROLES if (loader := config.get(f'{role}_dataloader'))}


def adopt(config: Config) -> None:
    _adopt_datasets(config)
    _adopt_loops(config)
    _adopt_hooks(config)
    if config.get('load_from') and not config.get('resume'):
        if config.get('init', 'imagenet') == 'imagenet':  # else --init has been given, and wins
            config.init = config.load_from
        config.load_from = None
    config.init = (
        'none' if str(config.get('init', 'imagenet')).lower() == 'none' else str(config.get('init', 'imagenet'))
    )
    if config.setdefault('randomness', {}).get('seed') is None:
        config.randomness['seed'] = 0  # resuming needs it
    if is_foreign(config):
        imports = config.setdefault('custom_imports', {}).get('imports', [])
        config.custom_imports['imports'] = list(
            dict.fromkeys(['maizedet.ops', *([imports] if isinstance(imports, str) else imports)])
        )


def _adopt_datasets(config: Config) -> None:
    for role, dataset in datasets_of(config).items():
        dataset = _unwrapped(dataset)
        if type_name(dataset) != 'PhotoDataset':
            dataset = _as_photo_dataset(dataset, role)
            if role != 'train':
                kept = [
                    metric
                    for metric in _listed(config.get(f'{role}_evaluator'))
                    if type_name(metric) not in LIBRARY_METRICS
                ]
                config[f'{role}_evaluator'] = kept
        config[f'{role}_dataloader']['dataset'] = dataset

    datasets = datasets_of(config)
    train = datasets['train']
    for role, dataset in datasets.items():
        dataset['data_root'] = dataset.get('data_root') or train.get('data_root')
        dataset['data_root'] = dataset['data_root'] and str(absolute(dataset['data_root']))
        dataset.setdefault('split', role)
        if role != 'train':
            dataset.setdefault('test_mode', True)
    val = datasets['val']
    is_divided = train.get('indices') is not None and val.get('indices') is not None
    if train['split'] == val['split'] == 'all' and train['data_root'] == val['data_root'] and not is_divided:
        for role, dataset in datasets.items():  # MMRotate's configs validate on their training photos
            dataset.update(data_root=train['data_root'], split=role)


def _unwrapped(dataset: dict[str, Any]) -> dict[str, Any]:
    """Our dataset repeats photos and mixes them by itself, and so can keep each sample's random numbers apart."""
    if 'dataset' not in dataset and 'datasets' not in dataset:
        return dataset
    if type_name(dataset) not in ('MultiImageMixDataset', 'RepeatDataset'):
        raise UserError(f'{dataset["type"]} cannot apply; put all the photos in one folder, and name it in data_root')
    inner = _unwrapped(dataset['dataset'])
    if 'times' in dataset:
        return {**inner, 'repeat': dataset['times'] * inner.get('repeat', 1)}
    return {**inner, 'pipeline': [*inner.get('pipeline', ()), *dataset['pipeline']]}


def _as_photo_dataset(dataset: dict[str, Any], role: str) -> dict[str, Any]:
    """On its annotation file where that exists, and else on this role's split of its ``data_root``."""
    root, annotations = dataset.get('data_root') or '', dataset.get('ann_file')
    place = {'data_root': root or annotations, 'split': role}
    if annotations and (path := Path(root, annotations)).exists():
        place = {'data_root': str(path.parent if path.is_dir() else path), 'split': 'all'}
    shared = {key: dataset[key] for key in (*SHARED_DATASET_KEYS, 'repeat') if key in dataset}
    return {'type': 'maizedet.PhotoDataset', **place, **shared}


def _listed(value: Any) -> list[Any]:
    return [] if not value else list(value) if isinstance(value, list | tuple) else [value]


def _adopt_loops(config: Config) -> None:
    """Our metric chooses the best checkpoint and its threshold, on the model in the form that prediction uses."""
    if 'type' in config.train_cfg and config.train_cfg.get('by_epoch') is True:
        del config.train_cfg['by_epoch']  # MMEngine takes either one
    for role, loop in (('val', 'ValLoop'), ('test', 'TestLoop')):
        if not config.get(f'{role}_dataloader'):
            config[f'{role}_cfg'] = config[f'{role}_evaluator'] = None
            continue
        settings = dict(config.get(f'{role}_cfg') or {})
        if type_name(settings) in ('', loop):
            config[f'{role}_cfg'] = {**settings, 'type': f'maizedet.Fused{loop}'}
        metrics = _listed(config.get(f'{role}_evaluator'))
        if not of_type(metrics, 'DetectionMetric'):
            config[f'{role}_evaluator'] = [{'type': 'maizedet.DetectionMetric'}, *metrics]


def _adopt_hooks(config: Config) -> None:
    config.setdefault('default_hooks', {})
    hooks = config.default_hooks
    for name in [name for name, hook in hooks.items() if hook is None and name not in RUNNER_HOOKS]:
        del hooks[name]  # MMEngine lets only its own be turned off
    every_hook = [hooks, config.get('custom_hooks')]
    for name, kind in {**NEEDED_HOOKS, **(HELPFUL_HOOKS if is_foreign(config) else {})}.items():
        if not of_type(every_hook, kind):
            if kind == 'RunFolderHook' and hooks.get('checkpoint', {}) is None:
                raise UserError('default_hooks.checkpoint cannot be None, as a run is there to save its model')
            hooks[name] = {'type': f'maizedet.{kind}'}
    if of_type(every_hook, 'EMAHook'):  # it takes the place of ours
        for name in [name for name, hook in hooks.items() if type_name(hook) == 'WeightAverageHook']:
            del hooks[name]
