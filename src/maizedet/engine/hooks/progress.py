"""The progress bar, and what the run is working on."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from maizedet.core.progress import log, progress_bar
from maizedet.registry import HOOKS


@HOOKS.register_module()
class ProgressHook(Hook):
    """One bar for the whole run, with the time left. ``batch`` lets an error name the photos that caused it.

    Args:
        interval: Also logs the losses of every such batch.
    """

    def __init__(self, interval: int = -1) -> None:
        self.bar, self.interval = progress_bar(), interval
        self.batch: Any = None

    def before_train(self, runner: Runner) -> None:
        self.task = self.bar.add_task('training', total=runner.max_iters, completed=runner.iter)
        self.bar.start()

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        self.batch = data_batch

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self.bar.update(self.task, advance=1, description=f'epoch {runner.epoch + 1}/{runner.max_epochs}')
        if self.every_n_inner_iters(batch_idx, self.interval):
            losses = '  '.join(f'{name} {float(value.detach()):.3f}' for name, value in outputs.items())
            log.info(f'epoch {runner.epoch + 1}, batch {batch_idx + 1}/{len(runner.train_dataloader)}  {losses}')

    def after_train(self, runner: Runner) -> None:
        self.close()

    def close(self) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def batch_photos(self) -> list[str]:
        return sorted({name for sample in self.batch['data_samples'] for name in sample.get('sources', ())})
