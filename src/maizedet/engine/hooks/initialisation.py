"""The weights that a run begins with."""

from pathlib import Path
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from maizedet.checkpoints.format import Checkpoint
from maizedet.checkpoints.pretrained import Pretrained, load_fitting
from maizedet.checkpoints.resuming import LAST, load_resumable, restore_optimizer
from maizedet.core.errors import UserError, counted
from maizedet.core.nested import of_type
from maizedet.core.progress import log
from maizedet.hardware import use_best_memory_format
from maizedet.models import FeatureDistillation, TimmBackbone
from maizedet.registry import HOOKS
from maizedet.zoo import find_model

from ..optim import AutocastOptimWrapper
from ..quiet import mmengine_silenced
from .lookup import bare_model


@HOOKS.register_module()
class InitHook(Hook):
    """Follows the config's ``init``, or resumes a run.

    It takes ``load_from`` and ``resume`` over from the Runner, whose loader runs code from a file that it cannot
    otherwise open, and only prints of weights that do not fit.

    Attributes:
        name: How the weights were initialised, for the model's record.
        trained_on: The hashes of the photos that those weights have seen.
        resumed: The checkpoint to go on from. A caller that has opened it already may set it, with ``resumed_path``.
    """

    priority = 'HIGHEST'

    def __init__(self) -> None:
        self.name, self.resumed_path = 'random', Path()
        self.trained_on: list[str] = []
        self.resumed: Checkpoint | None = None

    def before_run(self, runner: Runner) -> None:
        model, runner._has_loaded = bare_model(runner), True
        use_best_memory_format(model)
        if runner._resume and not self.resumed:
            self.resumed_path = Path(runner._load_from or Path(runner.work_dir, LAST))
            self.resumed = load_resumable(self.resumed_path)
        self.source = str(runner._load_from or runner.cfg.get('init', 'imagenet'))
        if self.resumed or self.source != 'imagenet':
            for module in model.modules():
                _forgo_pretrained(module)
        self.name = _pretrained_name(model)
        self._initialise(model)

    @staticmethod
    def _initialise(model: Any) -> None:
        try:
            with mmengine_silenced():
                model.init_weights()
        except OSError as error:
            raise UserError(
                f'the pretrained weights in init_cfg did not load ({error}). Name a file in its checkpoint setting, or '
                'train without them with --init none'
            ) from None
        model.init_weights = lambda: None  # the Runner calls it next

    def before_train(self, runner: Runner) -> None:
        model, loader = bare_model(runner), runner.train_dataloader
        if isinstance(runner.optim_wrapper, AutocastOptimWrapper):
            runner.optim_wrapper.fit_to_loader(loader.batch_sampler.batch_size * runner.world_size, len(loader))
        precision = getattr(runner.optim_wrapper, 'precision', None)
        device = f'{model.data_preprocessor.device} with {counted(torch.get_num_threads(), "thread")}'
        log.info(f'on {device}' + f', in {precision}' * bool(precision))
        if self.resumed:
            self._resume(runner, self.resumed)
            self.resumed = None
            return
        report = ''
        if self.source not in ('imagenet', 'none'):
            source = Pretrained.load(self.source)
            report = f' ({load_fitting(model, source, list(loader.dataset.metainfo["classes"]))})'
            self.name, self.trained_on = source.name, source.trained_on
        for part in model.modules():
            if isinstance(part, FeatureDistillation) and part.loss_weight:
                self.name += f', distilled from {part.name}'
        log.info(f'initialisation: {self.name}{report}')

    def _resume(self, runner: Runner, checkpoint: Checkpoint) -> None:
        """Other hooks get their state, and may refuse, through MMEngine's ``after_load_checkpoint``."""
        state, loop, model = checkpoint.training or {}, runner.train_loop, bare_model(runner)
        if 'version_1' in state:
            raise UserError(f'{self.resumed_path} is from an earlier release; resume it with `maizedet train --resume`')
        loop._epoch, loop._iter, runner._resume = checkpoint.epoch, checkpoint.epoch * len(loop.dataloader), True
        content = {**state, 'state_dict': checkpoint.state_dict, 'info': checkpoint.info, 'path': self.resumed_path}
        content['meta'] = {'epoch': loop.epoch, 'iter': loop.iter}
        runner.call_hook('after_load_checkpoint', checkpoint=content)
        model.load_state_dict(content['state_dict'])
        restore_optimizer(model, runner.optim_wrapper, state['optimizer'])
        runner.optim_wrapper.initialize_count_status(runner.model, loop.iter, loop.max_iters)
        for scheduler, stored in zip(runner.param_schedulers or (), state['schedulers'], strict=True):
            scheduler.load_state_dict(stored)
        runner.message_hub.update_info_dict({'epoch': loop.epoch, 'iter': loop.iter})
        log.info(f'resuming after epoch {checkpoint.epoch} of {runner.max_epochs}')

    def before_test(self, runner: Runner) -> None:
        """For ``Runner.test``, which takes its weights from ``load_from``, or else from the training before it."""
        if runner._load_from and isinstance(runner._train_loop, dict | None):
            bare_model(runner).load_state_dict(Checkpoint.load(find_model(runner._load_from)).state_dict)

    before_val = before_test


def _forgo_pretrained(module: Any) -> None:
    if isinstance(module, TimmBackbone):
        module.pretrained = False
    elif of_type(getattr(module, 'init_cfg', None), 'Pretrained'):
        steps = module.init_cfg if isinstance(module.init_cfg, list) else [module.init_cfg]
        module.init_cfg = [step for step in steps if not of_type(step, 'Pretrained')] or None


def _pretrained_name(model: Any) -> str:
    for module in model.modules():
        if isinstance(module, TimmBackbone) and module.pretrained:
            return f'ImageNet {module.name}'
        for step in of_type(getattr(module, 'init_cfg', None), 'Pretrained'):
            return f'pretrained {Path(step["checkpoint"]).name}'
    return 'random'
