"""Deciding whether a run trains on crops."""

from typing import Any

from mmengine.config import Config

from maizedet.checkpoints.description import is_oriented
from maizedet.core.errors import UserError
from maizedet.core.nested import of_type, type_name
from maizedet.core.windows import aligned, tile_setting
from maizedet.datasets.crops import crop_counts
from maizedet.labels import Photo
from maizedet.labels.scale_choice import choose_tile


def fill_tile(config: Config, photos: list[Photo]) -> None:
    """Leaves the training dataset with a side in pixels as its ``tile``, with ``off``, or else with no such key."""
    train = config.train_dataloader.dataset
    setting, obstacle = tile_setting(train.get('tile', 'auto')), _obstacle(config)
    if setting == 'auto':
        train.pop('tile', None)
        if not obstacle and (tile := choose_tile(photos, train.img_size, is_oriented(config.model))):
            train.tile = tile
    elif isinstance(setting, int):
        if obstacle:
            raise UserError(f'this config cannot train on crops, as {obstacle}')
        train.tile = aligned(setting)


def tile_of(dataset: dict[str, Any]) -> int | None:
    """From a filled training dataset."""
    return tile if isinstance(tile := dataset.get('tile'), int) else None


def epoch_length(dataset: dict[str, Any], photos: list[Photo]) -> int:
    """In photos, or crops."""
    tile = tile_of(dataset)
    return (sum(crop_counts(photos, tile)) if tile else len(photos)) * dataset.get('repeat', 1)


def _obstacle(config: Config) -> str | None:
    train, val = config.train_dataloader.dataset, config.val_dataloader.dataset
    if of_type([train, config.get('custom_hooks')], 'LoadImageFromFile', 'LoadAnnotations'):
        return "MMDetection's loading steps take each photo whole"
    steps = [type_name(step) for step in val.get('pipeline', ())]
    if (
        type_name(config.val_cfg) != 'FusedValLoop'
        or steps[:-1] != ['LetterboxPhoto']
        or val.img_size != train.img_size
    ):
        return 'its own validation loop, pipeline or size would not be that of the tiles'
    return None
