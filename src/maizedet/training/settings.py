"""Which keys a config may have, and the values that can be checked before anything is built."""

from difflib import get_close_matches
from typing import Any

from mmengine.config import Config

from maizedet.core.errors import UserError
from maizedet.core.letterbox import MAX_PADDING, check_img_size
from maizedet.core.nested import type_name, value_at

from .shorthands import ROLES, SHORTHANDS

# What MMEngine's Runner reads, and our `init`.
RUNNER_KEYS = {
    *(f'{role}_{part}' for role in ROLES for part in ('dataloader', 'cfg')),
    *('model', 'init', 'load_from', 'resume', 'val_evaluator', 'test_evaluator', 'work_dir', 'experiment_name'),
    *('optim_wrapper', 'param_scheduler', 'auto_scale_lr', 'randomness', 'default_hooks', 'custom_hooks'),
    *('default_scope', 'custom_imports', 'env_cfg', 'launcher', 'log_level', 'log_processor', 'visualizer'),
    *('model_wrapper_cfg', 'find_unused_parameters', 'sync_bn', 'compile'),
    *('activation_checkpointing', 'efficient_conv_bn_eval'),
}
# Names that people expect at the top, and where each of these settings is.
ELSEWHERE = {
    'epochs': 'train_cfg.max_epochs',
    'max_epochs': 'train_cfg.max_epochs',
    'batch_size': 'train_dataloader.batch_size',
    'num_workers': 'train_dataloader.num_workers',
    'seed': 'randomness.seed',
    'lr': 'optim_wrapper.optimizer.lr',
    'base_lr': 'optim_wrapper.optimizer.lr',
    'optimizer': 'optim_wrapper.optimizer',
    'precision': 'optim_wrapper.precision',
    'recipe': 'optim_wrapper and param_scheduler',
    'paper_recipe': 'optim_wrapper and param_scheduler',
    'augmentation': 'train_pipeline',
    'multi_scale': 'train_dataloader.batch_sampler.scales',
    'classes': 'train_dataloader.dataset.metainfo.classes',
    'metainfo': 'train_dataloader.dataset.metainfo',
    'margin': 'padding',
    'data_preprocessor': 'model.data_preprocessor',
}
WHOLE_NUMBERS = {
    'train_cfg.max_epochs': (1, 10**6),
    'train_cfg.val_interval': (1, 10**6),
    'train_dataloader.batch_size': (1, 10**5),
    'randomness.seed': (0, 2**32 - 1),
    'val_dataloader.dataset.padding': (0, MAX_PADDING),
}
# Sections that the Runner reads key by key, and would let a misspelt one pass in.
SECTIONS = {
    'auto_scale_lr': ('enable', 'base_batch_size'),
    'env_cfg': ('cudnn_benchmark', 'mp_cfg', 'dist_cfg', 'resource_limit'),
}


def near_miss(name: str) -> bool:
    """Whether it looks like a slip for a setting, and not like a helper variable such as ``max_epochs``."""
    return name in ('epoch', 'epochs') or bool(get_close_matches(name, RUNNER_KEYS, n=1, cutoff=0.92))


def unknown_key_error(name: str, place: str = '') -> UserError:
    known = {**{key: key for key in (*RUNNER_KEYS, *SHORTHANDS)}, **ELSEWHERE}
    hint = ''.join(f'; did you mean {known[match]}?' for match in get_close_matches(name, known, n=1, cutoff=0.75))
    return UserError(f'{place}there is no setting {name}, and nothing uses it{hint}')


def check_option_keys(options: dict[str, Any]) -> None:
    for name in (key.split('.')[0] for key in options):
        if name not in RUNNER_KEYS and name not in SHORTHANDS:
            raise unknown_key_error(name)


def check_settings(config: Config) -> None:
    settings = config._cfg_dict
    if type_name(config.train_cfg) == 'IterBasedTrainLoop' or 'max_iters' in config.train_cfg:
        raise UserError('train_cfg cannot count iterations, as a run saves and resumes by epochs; set max_epochs')
    for key, (low, high) in WHOLE_NUMBERS.items():
        if type(value := value_at(settings, key, low)) is not int or not low <= value <= high:
            raise UserError(f'{key} is {value!r}; it must be a whole number from {low} to {high}')
    for role in ROLES:
        if (size := value_at(settings, f'{role}_dataloader.dataset.img_size')) is not None:
            check_img_size(size)
    for section, keys in SECTIONS.items():
        if unknown := sorted(set(config.get(section) or ()) - {*keys, '_scope_'}):
            raise UserError(f'{section} has no setting {unknown[0]}; it has {", ".join(keys)}')
    if value_at(settings, 'auto_scale_lr.enable') and not value_at(settings, 'auto_scale_lr.base_batch_size'):
        raise UserError('auto_scale_lr needs its base_batch_size: the batch that the learning rate is meant for')
    if 'head' in config.model and type_name(config.model) == 'YOLODetector':
        raise UserError('there is no setting model.head; did you mean model.bbox_head?')
