"""From a command's config, flags and run folder to a finished run, new or resumed."""

import copy
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import broadcast_object_list, is_main_process

from maizedet.checkpoints.format import Checkpoint
from maizedet.checkpoints.resuming import BEST, LAST, load_resumable
from maizedet.core.errors import Interrupted, UserError
from maizedet.core.files import PathLike, absolute
from maizedet.core.nested import type_name
from maizedet.core.progress import log
from maizedet.engine.hooks.run_folder import CONFIG
from maizedet.labels.writing import check_outside

from . import version_1
from .adopting import datasets_of
from .config import evaluate_config, find_config, load_config, with_options
from .folder import default_folder, occupied, resume_command
from .run import fill_for_machine, read_data, run_training

# The setting behind each flag, and the type that a remembered one must have. Nothing else from a checkpoint may reach
# a config.
FLAGS = {
    'data': ('data_root', str),
    'epochs': ('train_cfg.max_epochs', int),
    'img_size': ('img_size', int),
    'tile': ('tile', str),
    'batch_size': ('train_dataloader.batch_size', int),
    'seed': ('randomness.seed', int),
    'init': ('init', str),
    'exif_frame': ('exif_frame', str),
    'label_format': ('label_format', str),
    'amp': ('optim_wrapper.precision', str),
    'auto_scale_lr': ('auto_scale_lr.enable', bool),
}


@dataclass(frozen=True)
class Request:
    """``options`` and ``flags`` both have dotted keys. Only the flags are remembered for resuming."""

    config: PathLike
    options: dict[str, Any]
    flags: dict[str, Any]
    device: torch.device

    def load(self, remembered: dict[str, Any] | None = None) -> Config:
        options = {**(remembered or {}), **self.options, **self.flags}
        config = load_config(self.config, options)
        if 'optim_wrapper.precision' in options and type_name(config.optim_wrapper) != 'AutocastOptimWrapper':
            if self.device.type != 'cuda' or config.optim_wrapper.pop('precision') == 'float32':
                raise UserError("MMEngine's own optim_wrapper has no precision setting, and takes --amp only on a GPU")
            config.optim_wrapper.update(type='AmpOptimWrapper', loss_scale='dynamic')
        return config


def as_settings(**flags: Any) -> dict[str, Any]:
    """The flags that were given, under the keys of their settings."""
    return {FLAGS[name][0]: value for name, value in flags.items() if value is not None}


def launch(request: Request, work_dir: PathLike | None, resume: bool | PathLike) -> Path:
    """Gives the path of the best checkpoint. ``resume`` may name a checkpoint or a run folder."""
    config_path = find_config(request.config)
    stated = {} if work_dir and resume else _stated_place(request, config_path)
    if not resume and stated.get('resume'):
        resume = stated.get('load_from') or True
    source = None if isinstance(resume, bool) else Path(resume, LAST) if Path(resume).is_dir() else Path(resume)
    if source and not source.is_file():
        raise UserError(f'nothing to resume: {source} does not exist')
    beside_config = config_path.parent if resume and config_path.with_name(LAST).is_file() else None
    named = work_dir or (source and source.parent) or beside_config or stated.get('work_dir')
    # The first process chooses, as the others might see its new folder and take the next.
    choice = [Path(named or default_folder(config_path.stem, bool(resume)))]
    broadcast_object_list(choice)
    folder = choice[0]
    in_place = bool(resume) and (source is None or absolute(source).parent == absolute(folder))
    config = None if resume else request.load()
    if config:
        _check_folder_outside_data(config, folder)

    with occupied(folder, in_place) if is_main_process() else nullcontext():
        source = source or (folder / LAST if resume and (folder / LAST).exists() else None)
        if resume and not source:
            log.warning(f'nothing to resume: {folder} never reached its first checkpoint, so it starts again')
        try:
            _run(request, config, folder, source)
        except KeyboardInterrupt:
            raise Interrupted(resume_command(folder)) from None
    return folder / BEST


def _stated_place(request: Request, path: Path) -> dict[str, Any]:
    """What the config says of the folder and of resuming. It is not checked yet, as it may be an earlier release's."""
    config = evaluate_config(path)
    return {key: request.options.get(key, config.get(key)) for key in ('work_dir', 'resume', 'load_from')}


def _check_folder_outside_data(config: Config, folder: Path) -> None:
    check_outside(folder, [Path(dataset.data_root) for dataset in datasets_of(config).values() if dataset.data_root])


def _run(request: Request, config: Config | None, folder: Path, source: Path | None) -> None:
    flags, checkpoint = request.flags, source and load_resumable(source)
    if source and checkpoint and version_1.began_in_version_1(checkpoint):
        config, data, checkpoint = _from_version_1(request, source, checkpoint)
        flags = {}
    else:
        stored = (checkpoint.training or {})['flags'] if checkpoint else {}
        config = config or request.load(
            {key: stored[key] for key, kind in FLAGS.values() if type(stored.get(key)) is kind}
        )
        _check_folder_outside_data(config, folder)
        data = read_data(config)
    if config.pop('resume', False):  # it has been dealt with
        config.load_from = None
    log.info(f'run folder: {folder}')
    best = run_training(
        config, data, folder, request.device, flags, (source, checkpoint) if source and checkpoint else None
    )
    figures = ', '.join(f'{name} {100 * (best.get(name) or 0):.1f}' for name in ('mAP50', 'mAP50-95'))
    kind = 'synthetic validation' if data['val'].synthetic else 'validation'
    log.info(f'best: epoch {best["epoch"]}, {kind} {figures}, in {folder / BEST}')


def _from_version_1(
    request: Request, source: Path, checkpoint: Checkpoint
) -> tuple[Config, dict[str, Any], Checkpoint]:
    log.info('this run began under an earlier release, and goes on with the settings that it stored')
    evaluate_config(find_config(request.config))  # for its custom_imports
    stored, options = version_1.stored_config(checkpoint, source.with_name(CONFIG), request.options | request.flags)
    config = with_options(copy.deepcopy(stored), options)
    data = version_1.remembered_data(config, checkpoint)
    if 'version_1' in (checkpoint.training or {}):
        checkpoint = version_1.converted(checkpoint, fill_for_machine(stored, data, request.device), data['train'])
    return config, data, checkpoint
