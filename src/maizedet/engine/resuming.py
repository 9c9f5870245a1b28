"""Making sure that a resumed run is the run that was interrupted."""

import hashlib
from pathlib import Path
from typing import Any

from mmengine.config import Config

from maizedet.checkpoints.format import Checkpoint
from maizedet.core.errors import UserError
from maizedet.labels import LabelledSet

from .folder import LAST

# Settings that decide the result. Workers, threads, device and the data's location may change between sittings.
DECISIVE = ('epochs', 'batch_size', 'img_size', 'margin', 'seed', 'recipe', 'multi_scale', 'augmentation', 'model')
FLAG_TYPES = {
    'data_root': str,
    'epochs': int,
    'img_size': int,
    'batch_size': int,
    'seed': int,
    'exif_frame': str,
    'label_format': str,
    'start': str,
}


def data_digest(dataset: LabelledSet, splits: tuple[str, ...] = ('train', 'val')) -> str:
    content = hashlib.sha256(repr(dataset.classes).encode())
    for split in splits:
        for photo in dataset.split(split):
            content.update(repr((split, photo.digest, [tuple(shape) for shape in photo.shapes])).encode())
    return content.hexdigest()


def identity(config: Config, dataset: LabelledSet, flags: dict[str, Any], processes: int) -> dict[str, Any]:
    settings = {key: value for key, value in config.to_dict().items() if key in DECISIVE}
    return {'settings': {**settings, 'processes': processes}, 'data': data_digest(dataset), 'flags': flags}


def load_last(folder: Path) -> Checkpoint | None:
    if not (folder / LAST).exists():
        return None
    checkpoint = Checkpoint.load(folder / LAST)
    state = checkpoint.training
    if not (isinstance(state, dict) and state.keys() >= {'weights', 'optimizer', 'steps', 'history', 'identity'}):
        raise UserError(f'{folder / LAST} has no training state to resume from; start from it with --init')
    return checkpoint


def stored_flags(checkpoint: Checkpoint | None) -> dict[str, Any]:
    """The plain flags that the run was started with. Nothing else from a checkpoint may reach a config."""
    flags = checkpoint.training['identity']['flags'] if checkpoint and checkpoint.training else {}
    return {key: flags[key] for key, kind in FLAG_TYPES.items() if type(flags.get(key)) is kind}


def check_same_run(stored: dict[str, Any], current: dict[str, Any], folder: Path) -> None:
    advice = f'To go on from its weights in a new run, use --init {folder / LAST}'
    if stored['data'] != current['data']:
        raise UserError(f'cannot resume {folder}: the data has changed (photos, labels or classes). {advice}')
    before, now = _flat(stored['settings']), _flat(current['settings'])
    if changes := [
        f'{key} was {before.get(key)}, is {now.get(key)}'
        for key in {**before, **now}
        if before.get(key) != now.get(key)
    ]:
        raise UserError(f'cannot resume {folder} with changed settings: {"; ".join(changes)}. {advice}')


def _flat(value: Any, prefix: str = '') -> dict[str, Any]:
    if not isinstance(value, dict | list | tuple):
        return {prefix.lstrip('.'): value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {path: leaf for key, item in items for path, leaf in _flat(item, f'{prefix}.{key}').items()}
