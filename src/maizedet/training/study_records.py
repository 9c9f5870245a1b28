"""What a study's folder remembers, so that all seeds of a model share its settings however often it is taken up."""

import json
from pathlib import Path
from typing import Any

from maizedet.checkpoints.description import describe
from maizedet.checkpoints.migrations import model_from_version_1
from maizedet.checkpoints.resuming import data_digest, decisive_settings
from maizedet.core.errors import UserError, brief
from maizedet.core.files import atomic_write
from maizedet.core.nested import flattened
from maizedet.core.progress import log
from maizedet.labels.folds import Fold
from maizedet.runtime.model_info import check_format_version

from .config import load_config
from .launching import as_settings

FORMAT_VERSION = 2
SETTINGS = 'settings.json'


def study_identity(config: str, settings: dict[str, Any], classes: list[str], folds: list[Fold]) -> dict[str, Any]:
    """All that decides a run, but for its seed. ``settings`` has the study's flags and its ``cfg_options``."""
    flags = as_settings(**{key: value for key, value in settings.items() if key != 'cfg_options'})
    loaded = load_config(config, {**settings['cfg_options'], **flags})
    identity = decisive_settings(loaded.to_dict())
    del identity['randomness.seed']
    identity['data'] = folds_digest(classes, folds)
    if len(folds) > 1:
        identity['folds'] = len(folds)
        if any(loaded[f'{role}_dataloader'].dataset.get('indices') is not None for role in ('train', 'val')):
            raise UserError(f'{config} chooses its own photos with indices, so it cannot take those of a fold')
    return {'settings': identity, 'model': describe(loaded.model.to_dict(), loaded.default_scope)}


def folds_digest(classes: list[str], folds: list[Fold]) -> str:
    return ' '.join(data_digest(classes, fold.splits()) for fold in folds)


def stored_digests(folders: list[Path]) -> set[str]:
    """Of the data on which the models in these folders have begun."""
    records = [read_record(folder / SETTINGS) for folder in folders if any(folder.glob('seed*'))]
    return {record.get('settings', record).get('data') for record in records}


def claim_folder(folder: Path, identity: dict[str, Any]) -> None:
    if not any(folder.glob('seed*')):
        write_record(folder / SETTINGS, {'settings': identity['settings']})
        return
    stored = read_record(folder / SETTINGS)
    before, now = (stored['settings'], identity['settings']) if 'settings' in stored else _comparable(stored, identity)
    if changed := [key for key in {**before, **now} if before.get(key) != now.get(key)]:
        raise UserError(f'{folder} was run with other {brief(changed)}; choose another --work-dir')
    if 'settings' not in stored:
        log.warning(f"{folder} began under an earlier release; a seed that has not begun takes today's default recipe")


def _comparable(version_1: dict[str, Any], identity: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Version 1 had a config of other keys. Its data, size, length and network can still be compared."""
    before = {
        'data': version_1['data'],
        'train_cfg.max_epochs': version_1['epochs'],
        'val_dataloader.dataset.img_size': version_1['img_size'],
        'init': 'imagenet' if version_1['init'] == 'None' else version_1['init'],
    }
    now = {key: identity['settings'].get(key) for key in before}
    for settings, model in ((before, model_from_version_1(version_1['model'])), (now, identity['model'])):
        settings.update(flattened({part: model.get(part) for part in ('scale', 'backbone', 'neck')}, 'model'))
    return before, now


def write_record(path: Path, record: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps({'format_version': FORMAT_VERSION, **record}).encode())


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        check_format_version(path, record.pop('format_version'), FORMAT_VERSION)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f'{path} is damaged') from None
    return record
