"""Checkpoints, results and curves, written so that a run can be killed at any moment."""

import time
from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from maizedet.checkpoints.format import Checkpoint
from maizedet.core.progress import log
from maizedet.registry import HOOKS
from maizedet.reports.curves import draw_training_curves
from maizedet.runtime import ModelInfo

from ..folder import BEST, CURVES, LAST, Row, write_results
from ..runner import bare_model, find_hook
from .weight_average import WeightAverageHook

SELECT_BY = 'mAP50-95'
REDRAW_SECONDS = 300


@HOOKS.register_module()
class RunFolderHook(Hook):
    """Saves after each epoch's validation. ``last.pth`` holds the history, so nothing else has to survive a kill."""

    priority = 'VERY_LOW'

    def __init__(self) -> None:
        self.history: list[Row] = []

    def begin(self, info: ModelInfo, identity: dict[str, Any], resumed: Checkpoint | None) -> None:
        """``identity`` is what must be the same for a later run to resume this one."""
        self.info, self.identity, self.resumed = info, identity, resumed

    def before_run(self, runner: Runner) -> None:
        self.folder, self.averager = Path(runner.work_dir), find_hook(runner, WeightAverageHook)
        if self.resumed and (state := self.resumed.training):
            bare_model(runner).load_state_dict(state['weights'])
            runner.optim_wrapper.optimizer.load_state_dict(state['optimizer'])
            self.averager.average, self.averager.steps, self.history = (
                self.resumed.state_dict,
                state['steps'],
                state['history'],
            )
            runner.train_loop._epoch = self.resumed.epoch
            runner.train_loop._iter = self.resumed.epoch * len(runner.train_dataloader)
        self.resumed = None

    def before_train(self, runner: Runner) -> None:
        self.clock = self.drawn_at = time.perf_counter()

    def before_train_epoch(self, runner: Runner) -> None:
        self.sums: dict[str, Any] = defaultdict(float)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        for name, value in outputs.items():
            self.sums[name] += value.detach()

    def after_train_epoch(self, runner: Runner) -> None:
        epoch, loop = runner.epoch + 1, runner.train_loop
        if epoch < loop.val_begin or (epoch % loop.val_interval and epoch < runner.max_epochs):
            self._finish_epoch(runner, epoch, {})

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        self._finish_epoch(runner, runner.epoch, metrics)

    def after_train(self, runner: Runner) -> None:
        if is_main_process():
            write_results(self.folder, self.history)
            draw_training_curves(self.history, self.folder / CURVES)

    def best_row(self) -> Row:
        """The latest of the equally good, so that a run that has found nothing yet still saves its progress."""
        return max(reversed(self.history), key=lambda row: -1.0 if (value := row.get(SELECT_BY)) is None else value)

    def _finish_epoch(self, runner: Runner, epoch: int, metrics: Row) -> None:
        started, self.clock = self.clock, time.perf_counter()
        losses = {name: float(total) / len(runner.train_dataloader) for name, total in self.sums.items()}
        figures = {name: value for name, value in metrics.items() if name != 'objects'}
        rate = runner.optim_wrapper.optimizer.param_groups[0]['lr']
        row: Row = {'epoch': epoch, 'seconds': self.clock - started, 'lr': rate, **losses, **figures}
        self.history.append(row)
        self.info = replace(self.info, score_thr=metrics.get('score_thr') or self.info.score_thr)
        if not is_main_process():
            return
        is_best = self.best_row() is row
        checkpoint = Checkpoint(self.info, runner.cfg.model.to_dict(), self.averager.average, epoch)
        if is_best:  # before last.pth: killed between the two, the run repeats this epoch and finds the same best
            checkpoint.save(self.folder / BEST)
        state = {'weights': self.averager.live, 'optimizer': runner.optim_wrapper.optimizer.state_dict()}
        state.update(steps=self.averager.steps, history=self.history, identity=self.identity)
        replace(checkpoint, training=state).save(self.folder / LAST)
        write_results(self.folder, self.history)
        if self.clock - self.drawn_at > REDRAW_SECONDS:
            draw_training_curves(self.history, self.folder / CURVES)
            self.drawn_at = self.clock
        runner.visualizer.add_scalars({name: value for name, value in row.items() if value is not None}, step=epoch)
        log.info(self._describe(row, runner.max_epochs) + '  best' * (is_best and bool(metrics)))

    def _describe(self, row: Row, epochs: int) -> str:
        recent = [past['seconds'] or 0 for past in self.history[-3:]]
        left = round(sum(recent) / len(recent) * (epochs - len(self.history)))
        figures = ''.join(
            f'  {name} {100 * value:.1f}'
            for name in ('P', 'R', 'mAP50', SELECT_BY)
            if (value := row.get(name)) is not None
        )
        timing = f'{row["seconds"]:.1f} s, {timedelta(seconds=left)} left'
        return f'epoch {row["epoch"]}/{epochs}  loss {row["loss"]:.3f}{figures}  {timing}'
