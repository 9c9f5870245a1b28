"""Top-level variables, such as ``train_pipeline``, that stand for a setting of each dataset."""

import copy
from pathlib import Path
from typing import Any

from mmengine.config import Config

from maizedet.core.errors import UserError
from maizedet.core.nested import flattened

ROLES = ('train', 'val', 'test')
# Each one's key in a dataset, and the datasets that it is for.
SHORTHANDS = {
    'data_root': ('data_root', ROLES),
    'exif_frame': ('exif_frame', ROLES),
    'label_format': ('label_format', ROLES),
    'img_size': ('img_size', ('train', 'val')),
    'tile': ('tile', ('train',)),
    'padding': ('padding', ('val',)),
    'train_pipeline': ('pipeline', ('train',)),
    'test_pipeline': ('pipeline', ('val', 'test')),
    'val_pipeline': ('pipeline', ('val',)),
}
# Notes that loading leaves in a config, and filling takes out: that an option has replaced the data which its classes
# were about, and that the user has set no batch size.
OTHER_DATA, DEFAULT_BATCH = '_other_data_', '_default_batch_'

Target = tuple[str, str]  # a role, and a key of its dataset


def _holder(config: Config, role: str, key: str) -> dict[str, Any] | None:
    """The dataset that has this key. A wrapper passes on all but a pipeline of its own."""
    dataset = (config.get(f'{role}_dataloader') or {}).get('dataset')
    while dataset and 'dataset' in dataset and key not in dataset:
        dataset = dataset['dataset']
    return dataset


def _get(config: Config, role: str, key: str) -> Any:
    return (_holder(config, role, key) or {}).get(key)


def _set(config: Config, role: str, key: str, value: Any) -> None:
    if (dataset := _holder(config, role, key)) is not None:
        dataset[key] = copy.deepcopy(value)


def _without_scopes(value: Any) -> Any:
    """MMEngine marks what comes from another library's config, in some places and not in others."""
    if isinstance(value, dict):
        return {key: _without_scopes(item) for key, item in value.items() if key != '_scope_'}
    return [_without_scopes(item) for item in value] if isinstance(value, list | tuple) else value


def _same(first: Any, second: Any) -> bool:
    return _without_scopes(first) == _without_scopes(second)


def follow_changes(before: Config, config: Config) -> set[Target]:
    """Carries each changed shorthand to the settings that were not changed too. Gives all that are now changed."""
    targets = {(role, key) for key, roles in SHORTHANDS.values() for role in roles}
    direct = {target for target in targets if not _same(_get(before, *target), _get(config, *target))}
    followed = set()
    for name, (key, roles) in SHORTHANDS.items():
        if name in config and not _same(before.get(name), config[name]):
            for role in roles:
                if (role, key) not in direct:
                    _set(config, role, key, config[name])
                    followed.add((role, key))
    return direct | followed


def inherit_followed(before: Config, base: Config, config: Config, changed: set[Target]) -> None:
    """Takes over what a base's own shorthands changed, which MMEngine's merging knows nothing of."""
    for key, roles in SHORTHANDS.values():
        for role in roles:
            value = _get(base, role, key)
            if (role, key) not in changed and _holder(base, role, key) and not _same(value, _get(before, role, key)):
                _set(config, role, key, value)


def check_agreeing(config: Config, names: list[str], path: Path) -> None:
    """In a file with no base, there is no telling which of two values is the newer."""
    for name in names:
        key, roles = SHORTHANDS[name]
        stated = [role for role in roles if _get(config, role, key) is not None]
        if stated and not any(_same(config[name], _get(config, role, key)) for role in stated):
            raise UserError(f'{path}: {name} differs from {stated[0]}_dataloader.dataset.{key}; keep one of them')
        for role in set(roles) - set(stated):
            _set(config, role, key, config[name])


def apply_options(config: Config, options: dict[str, Any]) -> None:
    """Dotted keys, as ``--cfg-options`` gives them. One that starts with a shorthand goes to each of its datasets."""
    if 'data_root' in options and _get(config, 'train', 'data_root') not in (None, options['data_root']):
        config[OTHER_DATA] = True
    if 'train_dataloader.batch_size' in flattened(options):
        config[DEFAULT_BATCH] = False
    config.merge_from_dict({key: value for key, value in options.items() if key.split('.')[0] not in SHORTHANDS})
    for option, value in options.items():
        name, dot, rest = option.partition('.')
        key, roles = SHORTHANDS.get(name, ('', ()))
        for role in roles:
            if f'{role}_dataloader.dataset.{key}{dot}{rest}' in options:  # the narrower option wins, as in a file
                continue
            part = Config({key: _get(config, role, key)})
            part.merge_from_dict({key + dot + rest: value})
            _set(config, role, key, part[key])
