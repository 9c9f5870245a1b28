"""Checkpoints, results and curves, written so that a run can be killed at any moment."""

import time
from bisect import bisect
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from maizedet.checkpoints.format import Checkpoint
from maizedet.checkpoints.resuming import BEST, LAST, check_same_run, optimizer_state
from maizedet.core.errors import UserError
from maizedet.core.files import atomic_write
from maizedet.core.held_files import catch_up, despite_held_files, latest_version
from maizedet.core.progress import log
from maizedet.registry import HOOKS
from maizedet.reports.curves import draw_training_curves
from maizedet.reports.history import Row, epoch_line, write_history

from ..optim import NonFiniteError
from .initialisation import InitHook
from .lookup import bare_model, description_of, find_hook
from .run_record import check_consistent, config_text, identity_of, model_info, photo_rates_of
from .summary import add_summaries

CONFIG, RESULTS, CURVES = 'config.py', 'results.csv', 'curves.png'
BEST_BY = ('mAP50-95', 'mAP50', 'F1', 'P', 'R')
REDRAW_SECONDS = 300


@HOOKS.register_module()
class RunFolderHook(Hook):
    """Saves ``last.pth`` after each epoch's validation. That holds the history, so nothing else has to survive a kill.

    MMEngine's ``CheckpointHook`` deletes before it writes, writes in place, and saves what cannot be loaded safely.

    Args:
        interval: Also keeps the checkpoint of every such epoch, as ``epoch_N.pth``.
        max_keep_ckpts: Of those, only so many of the latest.
        save_best: The validation figure that chooses ``best.pth``. ``auto`` is mAP50-95.

    Attributes:
        flags: The command line's, which resuming remembers.
    """

    priority = 'VERY_LOW'

    def __init__(self, interval: int = -1, max_keep_ckpts: int = -1, save_best: str = 'auto') -> None:
        self.interval, self.max_keep_ckpts = interval, max_keep_ckpts
        self.best_by = BEST_BY[0] if save_best == 'auto' else save_best
        if self.best_by not in BEST_BY:
            raise UserError(f'save_best is {save_best!r}; it must be auto or one of {", ".join(BEST_BY)}')
        self.flags: dict[str, Any] = {}
        self.history: list[Row] = []
        self.best: Row = {}

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if 'identity' not in checkpoint:
            return
        check_same_run(checkpoint['identity'], identity_of(runner), checkpoint['path'])
        self.history, self.best, self.info = checkpoint['history'], checkpoint['best'], checkpoint['info']
        self.flags = checkpoint['flags'] | self.flags
        best, earlier_best = Path(runner.work_dir, BEST), checkpoint['path'].with_name(BEST)
        if not (earlier_best.is_file() and Checkpoint.load(earlier_best).epoch >= (self.best['epoch'] or 0)):
            self.best = {}  # its weights are gone, so the coming epochs compete alone
        elif not best.exists() and is_main_process():
            Checkpoint.load(earlier_best).save(best)

    def before_train(self, runner: Runner) -> None:
        self.folder, self.description = Path(runner.work_dir), description_of(runner)
        check_consistent(runner)
        if not self.history:
            if (self.folder / LAST).exists():
                raise UserError(f'{self.folder} holds an earlier run; resume it, or choose another work_dir')
            self.info = model_info(runner, self.description, find_hook(runner, InitHook))
        self.identity = identity_of(runner)
        if is_main_process():
            with despite_held_files(), atomic_write(self.folder / CONFIG) as file:
                file.write(config_text(runner).encode('utf-8', 'backslashreplace'))
        self.clock = self.drawn_at = time.perf_counter()

    def before_train_epoch(self, runner: Runner) -> None:
        self.sums: dict[str, Any] = defaultdict(float)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        self.rate = runner.optim_wrapper.param_groups[-1]['lr']  # MMEngine's last group has the base rate

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        for name, value in outputs.items():
            self.sums[name] += value.detach()

    def after_train_epoch(self, runner: Runner) -> None:
        epoch, loop = runner.epoch + 1, runner.train_loop
        interval = loop.dynamic_intervals[bisect(loop.dynamic_milestones, epoch + 1) - 1]  # as the loop is about to
        if epoch < loop.val_begin or (epoch % interval and epoch < runner.max_epochs):
            self._finish_epoch(runner, epoch, {})

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        if hasattr(self, 'sums') and runner.epoch > len(self.history):  # and not `Runner.val` on its own
            self._finish_epoch(runner, runner.epoch, metrics)

    def after_train(self, runner: Runner) -> None:
        if is_main_process():
            write_history(self.history, self.folder / RESULTS)
            self._draw_curves()
            self._catch_up()
            add_summaries(runner, self.folder)
            for name in (BEST, LAST, RESULTS):
                latest_version(self.folder / name)  # warns of each that is still held

    def _finish_epoch(self, runner: Runner, epoch: int, metrics: dict[str, Any]) -> None:
        started, self.clock = self.clock, time.perf_counter()
        losses = {name: float(total) / len(runner.train_dataloader) for name, total in self.sums.items()}
        figures = {
            name: None if value is None else float(value) for name, value in metrics.items() if _is_figure(name, value)
        }
        row: Row = {'epoch': epoch, 'seconds': self.clock - started, 'lr': self.rate, **losses, **figures}
        self.history.append(row)
        self.info = replace(
            self.info,
            score_thr=figures.get('score_thr') or self.info.score_thr,
            photo_rates=photo_rates_of(runner) if metrics else {},
            feature_summary=None,
        )
        # The latest of the equally good, so that a run that has found nothing yet still saves its progress.
        if self._merit(row) >= self._merit(self.best):
            self.best = row
        if not is_main_process():
            return
        self._catch_up()
        self._save(runner, epoch, is_best=self.best is row)
        write_history(self.history, self.folder / RESULTS)
        if self.clock - self.drawn_at > REDRAW_SECONDS:
            self._draw_curves()
            self.drawn_at = self.clock
        runner.visualizer.add_scalars({name: value for name, value in row.items() if value is not None}, step=epoch)
        log.info(epoch_line(self.history, runner.max_epochs) + '  best' * (self.best is row and bool(metrics)))

    def _draw_curves(self) -> None:
        with despite_held_files():
            draw_training_curves(self.history, self.folder / CURVES)

    def _catch_up(self) -> None:
        for name in (BEST, LAST, CONFIG):
            catch_up(self.folder / name)

    def _merit(self, row: Row) -> float:
        return -1.0 if (value := row.get(self.best_by)) is None else value

    def _save(self, runner: Runner, epoch: int, is_best: bool) -> None:
        model = bare_model(runner)
        state: dict[str, Any] = {'state_dict': dict(model.state_dict()), 'meta': {'epoch': epoch}}
        runner.call_hook('before_save_checkpoint', checkpoint=state)  # a weight average puts its own in
        del state['meta']
        checkpoint = Checkpoint(self.info, self.description, state.pop('state_dict'), epoch)
        floats = [value for value in checkpoint.state_dict.values() if value.is_floating_point()]
        if not torch.stack(torch._foreach_norm(floats, torch.inf)).isfinite().all():
            raise NonFiniteError('weight')
        if is_best:  # before last.pth: killed between the two, the run repeats this epoch and finds the same best
            with despite_held_files():
                checkpoint.save(self.folder / BEST)
        schedulers = [
            {key: value for key, value in scheduler.state_dict().items() if not callable(value)}
            for scheduler in runner.param_schedulers or ()
        ]
        state.update(optimizer=optimizer_state(model, runner.optim_wrapper), schedulers=schedulers)
        state.update(history=self.history, best=self.best, identity=self.identity, flags=self.flags)
        resumable = replace(checkpoint, training=state)
        if self.interval > 0 and epoch % self.interval == 0:
            with despite_held_files():
                resumable.save(self.folder / f'epoch_{epoch}.pth')
            if self.max_keep_ckpts > 0:
                with suppress(FileNotFoundError, PermissionError):  # one that is held open stays
                    (self.folder / f'epoch_{epoch - self.interval * self.max_keep_ckpts}.pth').unlink()
        with despite_held_files():
            resumable.save(self.folder / LAST)


def _is_figure(name: str, value: Any) -> bool:
    return name != 'objects' and isinstance(value, Real | None)
