"""One training run, from a loaded config to a filled run folder."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import get_world_size
from mmengine.runner import Runner

from maizedet.checkpoints.description import describe
from maizedet.checkpoints.format import Checkpoint
from maizedet.core.errors import UserError, brief, counted
from maizedet.core.nested import of_type, type_name, value_at
from maizedet.core.progress import log
from maizedet.datasets.photo_dataset import read_source
from maizedet.engine.hooks import InitHook, ProgressHook, RunFolderHook
from maizedet.engine.hooks.lookup import bare_model, find_hook
from maizedet.engine.optim import NonFiniteError
from maizedet.hardware import keep_freed_memory
from maizedet.labels import LabelledSet
from maizedet.registry import MODELS
from maizedet.reports.history import Row

from .adopting import datasets_of
from .filling import fill
from .machine import batch_divisors, fitting_divisor, is_out_of_memory, split_batch, worker_count
from .recipe import describe_recipe
from .review import review
from .runner import DeviceRunner
from .shorthands import DEFAULT_BATCH

BATCH_DIVISOR = 'batch_divisor'


def read_data(config: Config) -> dict[str, LabelledSet]:
    """What the training and validation datasets name, each place read once."""
    read, datasets = cache(read_source), datasets_of(config)
    if datasets['train'].data_root is None:
        log.warning('no --data given: training on the generated, synthetic sample of maize rows')
    return {
        role: read(*map(datasets[role].get, ('data_root', 'exif_frame', 'label_format')), datasets[role].split == 'all')
        for role in ('train', 'val')
    }


def fill_for_machine(config: Config, data: dict[str, LabelledSet], device: torch.device) -> Config:
    with building():
        return fill(config, data, get_world_size(), worker_count(device), device.type)


def run_training(
    config: Config,
    data: dict[str, LabelledSet],
    folder: Path,
    device: torch.device,
    flags: dict[str, Any],
    resumed: tuple[Path, Checkpoint] | None = None,
) -> Row:
    """Trains to the last epoch, and returns the best epoch's row of results.

    A batch size that the user did not set is split where memory is short, with as many photos in a step as before.
    """
    filled = fill_for_machine(config, data, device)
    review(filled, data, get_world_size())
    _check_runs_on(filled, device)
    _settle_default_teacher(config, filled, resumed and resumed[1])
    may_split = config.get(DEFAULT_BATCH) and not value_at(filled._cfg_dict, 'auto_scale_lr.enable')
    with building():
        describe(filled.model.to_dict(), filled.default_scope)  # else the run would save what cannot be opened
        if resumed:
            stored = (resumed[1].training or {})['flags'].get(BATCH_DIVISOR)
            divisors = [stored if may_split and stored in batch_divisors(filled) else 1]
        else:
            first = fitting_divisor(filled, device) if may_split else 1
            retries = may_split and get_world_size() == 1  # the other processes would not know to begin again
            divisors = [divisor for divisor in batch_divisors(filled) if divisor >= first] if retries else [first]
    if device.type == 'cpu':
        keep_freed_memory()

    def attempt(divisor: int) -> Row | None:
        if divisor > 1:
            size = filled.train_dataloader.batch_size
            log.info(f'to fit the memory, each batch of {size} is taken in {divisor} parts')
        remembered = {**flags, BATCH_DIVISOR: divisor} if may_split else flags
        runner = _runner(split_batch(filled, divisor), data, folder, device, remembered, resumed)
        return _train(runner, may_retry=divisor != divisors[-1])

    while (best := attempt(divisors[0])) is None:
        del divisors[0]
        gc.collect()  # the failed Runner holds its memory through cycles
    return best


def _check_runs_on(config: Config, device: torch.device) -> None:
    if device.type == 'mps' and type_name(config.model) != 'YOLODetector':
        raise UserError(
            f'{config.model.type} cannot train on MPS, whose index tensors MMEngine refuses; use --device cpu'
        )


def _runner(
    config: Config,
    data: dict[str, LabelledSet],
    folder: Path,
    device: torch.device,
    flags: dict[str, Any],
    resumed: tuple[Path, Checkpoint] | None,
) -> Runner:
    with building():
        runner = DeviceRunner(config, data, folder, device)
    find_hook(runner, RunFolderHook).flags = flags
    if resumed:
        initialisation = find_hook(runner, InitHook)
        initialisation.resumed_path, initialisation.resumed = resumed
    parameters = sum(parameter.numel() for parameter in bare_model(runner).parameters())
    size, epochs = config.val_dataloader.dataset.img_size, config.train_cfg.max_epochs
    log.info(f'{parameters:,} parameters, {size} px, {counted(epochs, "epoch")}, seed {config.randomness.seed}')
    log.info(f'recipe: {describe_recipe(config, get_world_size())}')
    return runner


def _settle_default_teacher(config: Config, filled: Config, resumed: Checkpoint | None) -> None:
    """A teacher that only the default recipe asked for is dropped, aloud, where it cannot be downloaded."""
    for written, settings in zip(*(of_type(one.model, 'FeatureDistillation') for one in (config, filled)), strict=True):
        if 'loss_weight' in written or written.get('weights_file') or not settings['loss_weight']:
            continue
        if resumed:
            if (resumed.training or {})['identity']['settings'].get('model.distillation.loss_weight') == 0:
                settings['loss_weight'] = 0.0
            continue
        try:
            MODELS.build(settings).init_weights()
        except UserError as error:
            log.warning(f'training WITHOUT DISTILLATION, as {error}')
            settings['loss_weight'] = 0.0


@contextmanager
def building() -> Iterator[None]:
    """A config's components refuse a setting with any of these."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AssertionError, AttributeError, IndexError) as error:
        raise UserError(f'the config does not build: {error.args[0] if error.args else repr(error)}') from None


def _train(runner: Runner, may_retry: bool) -> Row | None:
    """Gives the best epoch's row, or None if memory ran out before the first checkpoint and it ``may_retry``."""
    progress = next((hook for hook in runner.hooks if isinstance(hook, ProgressHook)), None)
    recorder = find_hook(runner, RunFolderHook)
    try:
        runner.train()
    except NonFiniteError as error:
        photos = f'The batch showed {brief(progress.batch_photos(), 128)}. Check their labels, or ' if progress else ''
        raise UserError(
            f'a {error} is not finite in epoch {len(recorder.history) + 1}, so training stopped, its checkpoints '
            f'unharmed. {photos}lower optim_wrapper.optimizer.lr'
        ) from None
    except Exception as error:
        if is_out_of_memory(error):
            if may_retry and not recorder.history:
                return None
            loader = runner.cfg.train_dataloader
            raise UserError(
                f'out of memory; lower --batch-size (now {loader.batch_size}) '
                f'or --img-size (now {loader.dataset.img_size})'
            ) from None
        if recorder.history:
            raise
        with building():  # the Runner builds most parts only now
            raise
    finally:
        if progress:
            progress.close()
        runner.visualizer.close()
    return recorder.best
