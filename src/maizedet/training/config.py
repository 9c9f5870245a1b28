"""Finding, loading and checking a config."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mmengine.config import Config

from maizedet.core.errors import UserError, brief
from maizedet.core.files import PathLike
from maizedet.core.letterbox import MAX_IMG_SIZE, MAX_MARGIN, SIZE_MULTIPLE
from maizedet.core.shipped import shipped_folder

SMALLEST_IMG_SIZE = 64
# MMEngine's usual keys that would have no effect here, and the setting that takes the place of each.
DERIVED = {
    'train_cfg.max_epochs': 'epochs',
    'train_dataloader.batch_size': 'batch_size',
    'optim_wrapper.optimizer': 'recipe',
    'param_scheduler': 'recipe',
    'randomness': 'seed',
    'resume': '--resume',
}
# Top-level keys of MMEngine's that a config may add.
RUNNER_KEYS = {'work_dir', 'load_from', 'custom_hooks', 'custom_imports', 'env_cfg'}


def shipped_configs(deploy: bool = False) -> dict[str, Path]:
    """Those for training, or those for mmdeploy, by name."""
    folder = shipped_folder() / 'configs'
    named = {path.relative_to(folder).with_suffix('').as_posix(): path for path in sorted(folder.rglob('*.py'))}
    return {
        name: path
        for name, path in named.items()
        if not name.startswith('_base_/') and name.startswith('deploy/') == deploy
    }


def _read(name: PathLike, shipped: dict[str, Path], keys: tuple[str, ...]) -> Config:
    path = Path(name)
    if not path.is_file():
        wanted = path.as_posix().removesuffix('.py').removeprefix('configs/')
        found = [file for key, file in shipped.items() if wanted in (key, file.stem)]
        if not found:
            raise UserError(_no_such_config(path, wanted, list(shipped)))
        path = found[0]
    if path.suffix != '.py':
        raise UserError(f'{path} is not a config, which is a Python file; a dataset goes after --data')
    try:
        config = Config.fromfile(os.fspath(path))
    except Exception as error:  # a config is code, and can fail in any way
        raise UserError(f'{path}: the config does not load ({type(error).__name__}: {error})') from None
    if missing := [key for key in keys if key not in config]:
        raise UserError(f'{path} lacks {", ".join(missing)}; start from a shipped config with _base_')
    return config


def _no_such_config(path: Path, wanted: str, shipped: list[str]) -> str:
    if path.is_dir():
        return f'{path} is a folder, and a config is wanted first, such as pgi_yolo_obb; a dataset goes after --data'
    hint = ''.join(f' Did you mean {name}?' for name in get_close_matches(wanted, shipped, n=1))
    ranked = sorted(shipped, key=lambda name: ('/' in name, name.startswith('ablations/')))
    return f'{path}: no such config.{hint} The shipped ones are {brief(ranked, 12)}'


def load_deploy_config(name: PathLike) -> Config:
    return _read(name, shipped_configs(deploy=True), ('onnx_config', 'codebase_config', 'backend_config'))


def load_config(name: PathLike, options: dict[str, Any] | None = None) -> Config:
    """A config file, or a shipped config by name, with dotted ``options`` laid over it."""
    config = _read(name, shipped_configs(), ('model', 'paper_recipe', 'train_dataloader'))
    path = config.filename
    if unknown := sorted({key.split('.')[0] for key in options or {}} - set(config) - RUNNER_KEYS):
        raise UserError(f'{path} has no setting {", ".join(unknown)}; it has {", ".join(sorted(config))}')
    try:
        config.merge_from_dict(options or {})
    except (TypeError, KeyError) as error:
        raise UserError(f'the options do not fit {path}: {error}') from None
    _check_settings(config)
    return config


def _check_settings(config: Config) -> None:
    for small_data in (False, True):
        _check_whole('batch_size', resolved(config.batch_size, small_data), 1, 10**5)
    limits = {'epochs': (1, 10**6), 'seed': (0, 2**32 - 1), 'margin': (0, MAX_MARGIN)}
    for key, (low, high) in limits.items():
        _check_whole(key, config[key], low, high)
    check_img_size(config.img_size)
    if config.setdefault('start', 'imagenet') not in ('imagenet', 'random', 'model'):
        raise UserError(f'start is {config.start!r}; leave it as it is, and choose a start with --init')
    if config.precision not in ('auto', 'bfloat16', 'float32'):
        raise UserError(f'precision is {config.precision!r}; it must be auto, bfloat16 or float32')
    for key, setting in DERIVED.items():
        section, _, name = key.rpartition('.')
        if name in (config[section] if section else config):
            raise UserError(f'{key} is derived when a run starts; set {setting} instead')


def _check_whole(key: str, value: Any, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise UserError(f'{key} is {value!r}; it must be a whole number from {low} to {high}')


def check_img_size(size: int) -> None:
    _check_whole('img_size', size, SMALLEST_IMG_SIZE, MAX_IMG_SIZE)
    if size % SIZE_MULTIPLE:
        raise UserError(f'img_size is {size}; use a multiple of {SIZE_MULTIPLE}, such as {rounded_size(size)}')


def rounded_size(size: float) -> int:
    return max(SMALLEST_IMG_SIZE, round(size / SIZE_MULTIPLE) * SIZE_MULTIPLE)


def resolved(value: Any, small_data: bool) -> Any:
    """With each ``dict(paper=..., small_data=...)`` replaced by the value for this run."""
    if isinstance(value, list):
        return [resolved(item, small_data) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {'paper', 'small_data'}:
        return value['small_data' if small_data else 'paper']
    return {key: resolved(item, small_data) for key, item in value.items()}
