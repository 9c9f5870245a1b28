"""Looking over a filled config and its data for what would spoil a run, before it begins."""

from collections import Counter
from dataclasses import replace
from math import ceil

from mmengine.config import Config

from maizedet.checkpoints.description import detection_cap, is_oriented
from maizedet.core.errors import UserError, brief, counted
from maizedet.core.nested import dictionaries, of_type, type_name
from maizedet.core.progress import log
from maizedet.datasets.photo_dataset import photos_in
from maizedet.labels import LabelledSet, Photo
from maizedet.labels.backgrounds import background_warning
from maizedet.labels.dataset import boxes_of
from maizedet.labels.sizes import check_learnable
from maizedet.models.heads.predictions import BINS

from .adopting import datasets_of
from .tiling import epoch_length, tile_of

# A cell of the coarsest level reaches so far to each side.
LONGEST_SIDE = 2 * (BINS - 1) * 32


def review(config: Config, data: dict[str, LabelledSet], processes: int) -> None:
    datasets, oriented = datasets_of(config), is_oriented(config.model)
    photos = {role: photos_in(data[role], datasets[role].split, datasets[role].get('indices')) for role in data}
    for role, chosen in photos.items():
        if not any(photo.objects for photo in chosen):
            raise UserError(f'{data[role].root}: the {role} split has no labelled object')
    _review_classes(data['train'], photos['train'], oriented)
    if lacking := background_warning(photos['train'], photos['val']):
        log.warning(lacking)
    train, length = datasets['train'], epoch_length(datasets['train'], photos['train'])
    if tile := tile_of(train):
        log.info(
            f'working scale {train.img_size / tile:.2g}: training on crops of {tile} pixels, {length} in an epoch, and '
            'validating whole photos in tiles. --tile overrides that'
        )
    check_learnable(photos['train'], train.img_size, oriented, tile)
    _review_limits(config, photos['train'], oriented)
    _review_schedule(config, ceil(length / processes))
    if any(not step.get('keep_ratio') for step in of_type(datasets['val'], 'Resize')):
        log.warning('the validation pipeline stretches photos, which `predict` does not; set keep_ratio=True in Resize')
    for key in ('model_wrapper_cfg', 'sync_bn', 'find_unused_parameters'):
        if processes == 1 and config.get(key):
            log.warning(f'{key} applies only to a run with several processes')


def _review_classes(dataset: LabelledSet, photos: list[Photo], oriented: bool) -> None:
    counts = Counter(shape.name for photo in photos for shape in photo.objects)
    if absent := [name for name in dataset.classes if name not in counts]:
        log.warning(f'classes with no training example, which the model cannot learn: {brief(absent, 20)}')
    for names in dataset.similar_classes():
        log.warning(f'these class names look alike, and are trained as different classes: {", ".join(names)}')
    if note := replace(dataset, photos=photos).conversion_note(oriented):
        log.warning(note)


def _review_limits(config: Config, photos: list[Photo], oriented: bool) -> None:
    """What the network cannot express, however it is trained."""
    img_size, most = config.train_dataloader.dataset.img_size, max(len(photo.objects) for photo in photos)
    tile = tile_of(config.train_dataloader.dataset)
    if (cap := detection_cap(config.model)) and most > cap and not tile:
        raise UserError(f"a photo has {most} objects, and the model's max_per_img or num_queries is {cap}; raise it")
    if type_name(config.model) == 'YOLODetector' and img_size > LONGEST_SIDE and not tile:
        sides = [
            side * img_size / max(photo.header.size)
            for photo in photos
            for side in boxes_of(photo.objects, oriented)[:, 2:4].max(axis=1).tolist()
        ]
        if too_long := sum(side > LONGEST_SIDE for side in sides):
            message = (
                f'{too_long} of {len(sides)} objects are longer at an input size of {img_size} than the '
                f'{LONGEST_SIDE} pixels that a box can span; lower --img-size'
            )
            if 2 * too_long > len(sides):
                raise UserError(message)
            log.warning(message)


def _review_schedule(config: Config, photos: int) -> None:
    """``--epochs`` changes the run's length and not the schedule that a config spells out."""
    epochs = config.train_cfg.max_epochs
    batches = epochs * ceil(photos / config.train_dataloader.get('batch_size', 1))
    for scheduler in dictionaries(config.get('param_scheduler')):
        length, unit = (epochs, 'epoch') if scheduler.get('by_epoch', True) else (batches, 'iteration')
        if (end := scheduler.get('end', 0)) > length:
            log.warning(
                f"param_scheduler's {type_name(scheduler)} runs from {unit} {scheduler.get('begin', 0)} to {end}, but "
                f'this run has only {counted(length, unit)}; shorten it in the config'
            )
