"""Filling in what a config leaves to the data, the run's length and the machine."""

import copy
from statistics import median
from typing import Any

from mmengine.config import Config

from maizedet.checkpoints.description import is_oriented
from maizedet.core.errors import UserError, brief
from maizedet.core.letterbox import SIZE_MULTIPLE, rounded_size
from maizedet.core.nested import dictionaries, of_type, type_name
from maizedet.datasets.photo_dataset import DEFAULT_IMG_SIZE, photos_in
from maizedet.labels import LabelledSet, Photo
from maizedet.labels.sizes import usual_object_size
from maizedet.registry import HOOKS

from .adopting import datasets_of, is_foreign
from .recipe import fill_recipe
from .shorthands import DEFAULT_BATCH, OTHER_DATA
from .tiling import epoch_length, fill_tile, tile_of

# The settings of MMDetection's transforms that are sizes in pixels.
SIZE_KEYS = ('scale', 'scales', 'size', 'img_scale', 'crop_size', 'border', 'random_size_range')
# A larger validation batch falls out of a CPU's cache, and runs slower.
CPU_VALIDATION_PIXELS = 640 * 640


def fill(
    config: Config, data: dict[str, LabelledSet], processes: int = 1, workers: int = 0, device: str = 'cpu'
) -> Config:
    """The whole config of a run. A pure function, which keeps every setting that the config has.

    Args:
        config: From ``load_config``.
        data: What the datasets' ``data_root`` hold, by role. ``train`` is needed.
        processes: Those that train together.
        workers: The loader workers that suit the machine.
        device: The kind that the network runs on, such as ``cpu`` or ``cuda``.
    """
    config = copy.deepcopy(config)
    config.pop(DEFAULT_BATCH, None)
    train = config.train_dataloader.dataset
    photos = photos_in(data['train'], train.split, train.get('indices'))
    _fill_classes(config, data['train'].classes)
    fill_box_type(config)
    fill_img_size(config, photos)
    fill_tile(config, photos)
    fill_recipe(config, epoch_length(train, photos), processes, usual_object_size(photos, tile_of(train)))
    config.train_dataloader.setdefault('num_workers', workers)
    for role in datasets_of(config):
        loader = config[f'{role}_dataloader']
        if device == 'cuda':
            loader.setdefault('pin_memory', True)
        loader['persistent_workers'] = bool(loader.get('num_workers') and loader.get('persistent_workers', True))
        for sampler in of_type(loader, 'SameShapeBatchSampler') if device == 'cpu' else ():
            sampler.setdefault('max_pixels', CPU_VALIDATION_PIXELS)
    _fill_logging(config)
    return config


def _fill_classes(config: Config, classes: list[str]) -> None:
    datasets, other_data = datasets_of(config), config.pop(OTHER_DATA, False)
    stated = list((datasets['train'].get('metainfo') or {}).get('classes', classes))
    if set(stated) == set(classes):
        classes = stated
    elif not other_data:
        raise UserError(f'metainfo.classes is {brief(stated, 20)}, but the data has {brief(classes, 20)}; leave it out')
    for dataset in datasets.values():
        dataset['metainfo'] = {**(dataset.get('metainfo') or {}), 'classes': tuple(classes)}

    model = config.model
    if type_name(model) in ('YOLODetector', 'TransformersDetector'):
        head = model.get('bbox_head', model)
        if head.setdefault('num_classes', len(classes)) != len(classes) and not other_data:
            raise UserError(f'num_classes is {head["num_classes"]}, but the data has {len(classes)}; leave it out')
    for part in dictionaries(model):  # MMDetection's heads cannot leave it out, so theirs is never a choice
        if 'num_classes' in part or type_name(part) in ('YOLO11Head', 'LSDECDHead'):
            part['num_classes'] = len(classes)


def fill_box_type(config: Config) -> None:
    """The datasets give the kind of box that the model predicts."""
    box_type = 'rbox' if is_oriented(config.model) else 'hbox'
    for role, dataset in datasets_of(config).items():
        if dataset.setdefault('box_type', box_type) == 'hbox' != box_type:
            raise UserError(f"{role}_dataloader.dataset.box_type is 'hbox', but the model predicts oriented boxes")
    for loader in of_type([datasets_of(config), config.get('custom_hooks')], 'LoadAnnotations'):
        if box_type == 'rbox' and loader.setdefault('box_type', 'rbox') not in ('rbox', 'qbox'):
            raise UserError("LoadAnnotations needs box_type='rbox', as the model predicts oriented boxes")


def fill_img_size(config: Config, photos: list[Photo]) -> None:
    """A model stores one size for prediction. Where a validation pipeline has a ``Resize``, that decides it.

    In a config of MMDetection's, which has no ``img_size`` of its own, one that is given scales all the pipelines.
    """
    datasets = datasets_of(config)
    val, resized = datasets['val'], _resized_long_side(datasets['val'].get('pipeline', ()), photos)
    size = val.setdefault('img_size', rounded_size(resized or datasets['train'].get('img_size', DEFAULT_IMG_SIZE)))
    if resized and abs(resized - size) > SIZE_MULTIPLE:
        if not is_foreign(config):
            raise UserError(
                f'img_size is {size}, but the validation pipeline resizes to {resized:.0f}; make them agree'
            )
        for step in dictionaries([datasets, config.get('custom_hooks'), config.model.get('data_preprocessor')]):
            step.update({key: _scaled(step[key], size / resized) for key in SIZE_KEYS if key in step})
    datasets['train'].setdefault('img_size', size)


def _resized_long_side(pipeline: list[dict[str, Any]], photos: list[Photo]) -> float | None:
    for step in of_type(pipeline, 'Resize', 'FixScaleResize'):
        if scale := step.get('scale'):
            short, long = (scale, scale) if isinstance(scale, int) else sorted(scale)
            aspect = median(max(photo.header.size) / min(photo.header.size) for photo in photos)
            return min(long, short * aspect) if step.get('keep_ratio') else long
    return None


def _scaled(sizes: Any, factor: float) -> Any:
    """Whole numbers are pixels, and stay multiples of the coarsest stride. Others are fractions."""
    if isinstance(sizes, list | tuple):
        return type(sizes)(_scaled(size, factor) for size in sizes)
    return round(sizes * factor / SIZE_MULTIPLE) * SIZE_MULTIPLE if isinstance(sizes, int) else sizes


def _fill_logging(config: Config) -> None:
    """MMEngine's bookkeeping waits for the device at each step, so it runs only for hooks that may read it."""
    hooks = [*filter(None, config.default_hooks.values()), *(config.get('custom_hooks') or ())]
    HOOKS.import_from_location()
    ours = {name for name, kind in HOOKS.module_dict.items() if kind.__module__.startswith('maizedet.')}
    if all(type_name(hook) in (*ours, 'ParamSchedulerHook') for hook in hooks):
        for name in ('runtime_info', 'timer'):
            config.default_hooks.setdefault(name, None)
    config.setdefault('log_level', 'INFO' if of_type(hooks, 'LoggerHook') else 'WARNING')
