"""``maizedet train``."""

import logging
import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mmengine.dist import broadcast_object_list, get_world_size, is_main_process

from maizedet.checkpoints.warm_start import Start
from maizedet.core.errors import Interrupted, UserError
from maizedet.core.files import PathLike, absolute
from maizedet.core.progress import log
from maizedet.engine import folder as run_folder
from maizedet.engine.resuming import load_last, stored_flags
from maizedet.hardware import choose_device, use_threads
from maizedet.labels import ReadOptions, read_dataset
from maizedet.labels.splitting import with_splits
from maizedet.labels.writing import check_outside
from maizedet.training.config import load_config
from maizedet.training.distributed import process_group
from maizedet.training.run import run_training

from .data import built_in_sample


def train(
    config: PathLike,
    data: PathLike | None = None,
    *,
    epochs: int | None = None,
    img_size: int | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    init: PathLike | None = None,
    work_dir: PathLike | None = None,
    resume: bool = False,
    amp: bool = False,
    cfg_options: dict[str, Any] | None = None,
    read_options: ReadOptions | None = None,
    launcher: str = 'none',
    device: str | None = None,
    threads: int | None = None,
) -> Path:
    """Trains a config, given by path or shipped name, and returns the path of the best checkpoint."""
    chosen_device = choose_device(device)
    use_threads(threads)
    given = {
        'data_root': data and str(absolute(data)),
        'epochs': epochs,
        'img_size': img_size,
        'batch_size': batch_size,
        'seed': seed,
        'start': init and ('random' if str(init).lower() == 'none' else 'model'),
    }
    flags = {key: value for key, value in {**given, **vars(read_options or ReadOptions())}.items() if value is not None}
    options = {**(cfg_options or {}), **({'precision': 'bfloat16'} if amp else {})}
    settings = load_config(config, {**options, **flags})

    with ExitStack() as stack:
        stack.enter_context(process_group(launcher, on_cpu=chosen_device.type == 'cpu'))
        folder = _agreed_folder(work_dir or settings.get('work_dir'), Path(settings.filename).stem, resume)
        check_outside(folder, [Path(settings.data_root)] if settings.data_root else [])
        if is_main_process():
            stack.enter_context(run_folder.occupied(folder, resume))
        else:
            log.setLevel(logging.ERROR)

        resumed = load_last(folder) if resume else None
        if resume and not resumed:
            log.warning(f'nothing to resume: {folder} never reached its first checkpoint, so it starts again')
        if resumed:
            flags = {key: value for key, value in stored_flags(resumed).items() if key not in options} | flags
            settings = load_config(config, {**options, **flags})
        start = None
        if not resumed and settings.start != 'random' and (init := init or settings.get('load_from')):
            start, settings.start, flags['start'] = Start.load(init), 'model', 'model'
        elif not resumed and settings.start == 'model':
            raise UserError(
                f'{config} is of a run that started from a model; name one with --init, or give --init none'
            )

        if settings.data_root is None:
            log.warning('no --data given: training on the generated, synthetic sample of maize rows')
        dataset = read_dataset(
            settings.data_root or built_in_sample(), ReadOptions(settings.exif_frame, settings.label_format)
        )
        log.info(f'run folder: {folder}')
        try:
            best = run_training(settings, with_splits(dataset), folder, chosen_device, flags, resumed, start)
        except KeyboardInterrupt:
            raise Interrupted(_how_to_resume(folder)) from None
        figures = ', '.join(f'{name} {100 * (best.get(name) or 0):.1f}' for name in ('mAP50', 'mAP50-95'))
        kind = 'synthetic validation' if dataset.synthetic else 'validation'
        log.info(f'best: epoch {best["epoch"]}, {kind} {figures}, in {folder / run_folder.BEST}')
    return folder / run_folder.BEST


def _agreed_folder(named: PathLike | None, config_name: str, resume: bool) -> Path:
    """The first process chooses, as the others might see its new folder and take the next."""
    choice = [Path(named or run_folder.default_folder(config_name, resume))]
    broadcast_object_list(choice)
    return choice[0]


def _how_to_resume(folder: Path) -> str:
    if not (folder / run_folder.LAST).exists():
        return 'stopped before the first epoch ended, so there is nothing to resume yet'
    config, processes = str(folder / run_folder.CONFIG), get_world_size()
    start = ['maizedet', 'train', config] if processes == 1 else ['tools/dist_train.sh', config, str(processes)]
    command = shlex.join([*start, '--work-dir', str(folder), '--resume'])
    return f'stopped. To go on from the last finished epoch:\n  {command}'
