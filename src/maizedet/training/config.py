"""Finding and loading a config."""

import os
import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mmengine.config import Config

from maizedet.core.errors import UserError, brief
from maizedet.core.files import PathLike, absolute
from maizedet.core.shipped import shipped_folder

from .adopting import adopt
from .config_files import read_config
from .settings import check_option_keys, check_settings
from .shorthands import apply_options


def shipped_configs(deploy: bool = False) -> dict[str, Path]:
    """Those for training, or those for mmdeploy, by name."""
    folder = shipped_folder() / 'configs'
    named = {path.relative_to(folder).with_suffix('').as_posix(): path for path in sorted(folder.rglob('*.py'))}
    return {
        name: path
        for name, path in named.items()
        if not name.startswith('_base_/') and name.startswith('deploy/') == deploy
    }


def find_config(name: PathLike, deploy: bool = False) -> Path:
    """A file as it is, a shipped config by its name, or one of MMDetection's or MMRotate's as in ``_base_``."""
    path, shipped = Path(name), shipped_configs(deploy)
    if str(name).startswith(('mmdet::', 'mmrotate::')):
        path = Path(Config._get_cfg_path(str(name), '')[0])
    if not path.is_file():
        stem = path.as_posix().removesuffix('.py').removeprefix('configs/')
        matches = [file for key, file in shipped.items() if stem in (key, file.stem)]
        if not matches:
            raise UserError(_no_such_config(path, stem, list(shipped)))
        path = matches[0]
    if path.suffix != '.py':
        raise UserError(f'{path} is not a config, which is a Python file; a dataset goes after --data')
    return path


def _no_such_config(path: Path, stem: str, shipped: list[str]) -> str:
    if path.is_dir():
        return f'{path} is a folder, and a config is wanted first, such as pgi_yolo_obb; a dataset goes after --data'
    hint = ''.join(f' Did you mean {name}?' for name in get_close_matches(stem, shipped, n=1))
    ranked = sorted(shipped, key=lambda name: ('/' in name, name.startswith('ablations/')))
    return f'{path}: no such config.{hint} The shipped ones are {brief(ranked, 12)}'


def evaluate_config(path: Path) -> Config:
    """Runs the file as MMEngine does. Its ``custom_imports`` may lie beside it, or in the working directory."""
    if 'custom_imports' in path.read_text(encoding='utf-8', errors='replace'):
        # They stay, as a spawned worker has to find the same modules.
        sys.path += [place for place in (str(absolute(path).parent), str(Path.cwd())) if place not in sys.path]
    try:
        return Config.fromfile(os.fspath(path), lazy_import=False)
    except Exception as error:  # a config is code, and can fail in any way
        cause = error.__cause__ or error
        raise UserError(f'{path}: the config does not load ({type(cause).__name__}: {cause})') from None


def _require(config: Config, path: Path, keys: tuple[str, ...]) -> Config:
    if missing := [key for key in keys if not config.get(key)]:
        raise UserError(f'{path} lacks {", ".join(missing)}; start from a shipped config with _base_')
    return config


def load_deploy_config(name: PathLike) -> Config:
    path = find_config(name, deploy=True)
    return _require(evaluate_config(path), path, ('onnx_config', 'codebase_config', 'backend_config'))


def load_config(name: PathLike, options: dict[str, Any] | None = None) -> Config:
    """A config with dotted ``options`` laid over it, in which every key is one that will take effect."""
    path = find_config(name)
    config = read_config(path, evaluate_config)
    _require(config, path, ('model', 'train_dataloader', 'val_dataloader', 'train_cfg', 'optim_wrapper'))
    return with_options(config, options or {})


def with_options(config: Config, options: dict[str, Any]) -> Config:
    check_option_keys(options)
    try:
        apply_options(config, options)
    except (TypeError, KeyError, AttributeError) as error:
        raise UserError(f'the options do not fit {config.filename}: {error}') from None
    adopt(config)
    check_settings(config)
    return config
