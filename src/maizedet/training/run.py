"""One training run, from a loaded config and dataset to a filled run folder."""

import os
import platform
from collections import Counter
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from mmengine.config import Config
from mmengine.dist import get_world_size, is_main_process
from mmengine.runner import Runner

from maizedet.checkpoints.format import Checkpoint, check_description
from maizedet.checkpoints.warm_start import Start
from maizedet.core.errors import UserError, brief
from maizedet.core.files import atomic_write
from maizedet.core.progress import log
from maizedet.engine.folder import CONFIG, Row
from maizedet.engine.hooks import ProgressHook, RunFolderHook
from maizedet.engine.optimiser import NonFiniteError
from maizedet.engine.resuming import check_same_run, identity
from maizedet.engine.runner import DeviceRunner, bare_model, find_hook
from maizedet.hardware import best_precision, keep_freed_memory
from maizedet.labels import LabelledSet
from maizedet.metrics.evaluation import FALLBACK_THRESHOLD
from maizedet.runtime import ModelInfo

from .deriving import chosen_recipe, is_oriented, runner_settings, settle
from .starts import begin, load_teacher

MOST_WORKERS = 8
# A larger validation batch falls out of a CPU's cache, and runs slower.
CPU_VALIDATION_PIXELS = 640 * 640


def run_training(
    config: Config,
    dataset: LabelledSet,
    folder: Path,
    device: torch.device,
    flags: dict[str, Any],
    resumed: Checkpoint | None = None,
    start: Start | None = None,
) -> Row:
    """Trains to the last epoch, and returns the best epoch's row of results."""
    _review_classes(config, dataset)
    named_teacher = config.recipe.get('teacher')
    config, reason = settle(config, dataset, get_world_size())
    teacher = load_teacher(config, device, may_go_without=not (resumed or named_teacher))
    recipe = f'{chosen_recipe(config).describe(config.batch_size * get_world_size())}: {reason}'
    this_run = identity(config, dataset, flags, get_world_size())
    if resumed and resumed.training:
        check_same_run(resumed.training['identity'], this_run, folder)
        log.info(f'resuming after epoch {resumed.epoch} of {config.epochs}')

    precision = best_precision(device) if config.precision == 'auto' else config.precision
    runner = _build_runner(config, dataset, folder, device, precision)
    model = bare_model(runner)
    parameters = sum(parameter.numel() for parameter in model.parameters())
    log.info(f'{parameters:,} parameters, {config.img_size} px, {config.epochs} epochs, seed {config.seed}')
    log.info(f'on {device} with {torch.get_num_threads()} threads, in {precision}')
    log.info(f'recipe: {recipe}')
    model.teacher = teacher
    info = resumed.info if resumed else _describe(config, dataset, model.head.coder, start, begin(model, config, start))

    recorder = find_hook(runner, RunFolderHook)
    recorder.begin(info, this_run, resumed)
    if is_main_process():
        with atomic_write(folder / CONFIG) as file:
            # MMEngine expands {{...}} even inside quotes, by which a class name could break out of them.
            file.write(config.pretty_text.replace('{{', r'{\x7b').encode('utf-8', 'backslashreplace'))
    if device.type == 'cpu':
        keep_freed_memory()
    _train(runner)
    return recorder.best_row()


def _describe(config: Config, dataset: LabelledSet, coder: Any, start: Start | None, start_name: str) -> ModelInfo:
    """A model has also seen whatever its starting weights were trained on."""
    hashes = {split: {photo.digest for photo in dataset.split(split)} for split in ('train', 'val')}
    trained_on = hashes['train'].union(start.trained_on if start else [])
    if seen := hashes['val'] & trained_on:
        log.warning(f'the starting model was trained on {len(seen)} validation photos, so their figures will read high')
    return ModelInfo(
        classes=dataset.classes,
        oriented=coder.oriented,
        img_size=config.img_size,
        margin=config.margin,
        nms_iou=coder.nms_iou,
        score_thr=FALLBACK_THRESHOLD,
        synthetic=dataset.synthetic,
        trained_on=sorted(trained_on),
        validated_on=sorted(hashes['val']),
        start=start_name,
        epochs=config.epochs,
    )


def _review_classes(config: Config, dataset: LabelledSet) -> None:
    counts = {
        split: Counter(shape.name for photo in dataset.split(split) for shape in photo.objects)
        for split in ('train', 'val')
    }
    for split, found in counts.items():
        if not found:
            raise UserError(f'{dataset.root}: the {split} split has no labelled object')
    if list(config.classes) != dataset.classes:
        log.info(
            f"training the data's classes ({brief(dataset.classes, 50)}), "
            f"not the config's ({brief(list(config.classes), 50)})"
        )
    if absent := [name for name in dataset.classes if name not in counts['train']]:
        log.warning(f'classes with no training example, which the model cannot learn: {brief(absent, 20)}')
    for names in dataset.similar_classes():
        log.warning(f'these class names look alike, and are trained as different classes: {", ".join(names)}')
    if note := dataset.conversion_note(is_oriented(config)):
        log.warning(note)


def _build_runner(config: Config, dataset: LabelledSet, folder: Path, device: torch.device, precision: str) -> Runner:
    settings = runner_settings(config, dataset, precision, get_world_size())
    # On a CPU, workers would only take cores from the network. Where they are spawned, each would copy the cache.
    forks = device.type != 'cpu' and platform.system() == 'Linux'
    loader = settings['train_dataloader']
    loader.setdefault('num_workers', min(MOST_WORKERS, (os.cpu_count() or 1) // get_world_size()) if forks else 0)
    loader.setdefault('persistent_workers', loader['num_workers'] > 0)
    if device.type == 'cpu':
        settings['val_dataloader']['batch_size'] = max(1, CPU_VALIDATION_PIXELS // config.img_size**2)
    launcher = 'pytorch' if get_world_size() > 1 else 'none'
    try:
        check_description(config.model.to_dict())  # else the run would write checkpoints that cannot be opened
        runner = DeviceRunner(
            device, **settings, work_dir=str(folder), launcher=launcher, experiment_name=uuid4().hex, cfg=config
        )
        _ = runner.train_loop, runner.val_loop  # the Runner builds these, with their datasets, on first use
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f'the config does not build: {error}') from None
    return runner


def _train(runner: Runner) -> None:
    progress = find_hook(runner, ProgressHook)
    try:
        runner.train()
    except NonFiniteError as error:
        raise UserError(
            f'the {error} is not finite in epoch {runner.epoch + 1}, so training stopped, its checkpoints unharmed. '
            f'The batch showed {brief(progress.batch_photos(), 128)}. Check their labels, or lower recipe.lr'
        ) from None
    except (MemoryError, RuntimeError) as error:
        if not (
            isinstance(error, MemoryError | torch.OutOfMemoryError)
            or 'allocate memory' in str(error)
            or 'bad_alloc' in str(error)
        ):
            raise
        config = runner.cfg
        raise UserError(
            f'out of memory; lower --batch-size (now {config.batch_size}) or --img-size (now {config.img_size})'
        ) from None
    finally:
        progress.close()
        runner.visualizer.close()
