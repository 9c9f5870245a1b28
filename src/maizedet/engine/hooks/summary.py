"""Giving a finished run's checkpoints the summary of their training photos."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from mmengine.runner import Runner

from maizedet.checkpoints.format import Checkpoint
from maizedet.checkpoints.network import inference_model, pooled_features
from maizedet.checkpoints.resuming import BEST, LAST
from maizedet.core.held_files import despite_held_files
from maizedet.core.progress import log
from maizedet.metrics.familiarity import FEWEST_PHOTOS, summarise
from maizedet.runtime.feature_summary import FeatureSummary

from .lookup import bare_model


def add_summaries(runner: Runner, folder: Path) -> None:
    """Works from the files, so each summary belongs to the weights beside it, and resuming adds a missing one."""
    photos = runner.train_dataloader.dataset.photos, runner.val_dataloader.dataset.photos
    by_epoch: dict[int, FeatureSummary | None] = {}
    for path in filter(Path.is_file, (folder / BEST, folder / LAST)):
        checkpoint = Checkpoint.load(path)
        info = checkpoint.info
        if info.feature_summary:
            continue
        if checkpoint.epoch not in by_epoch:
            weights = {name: value.clone() for name, value in checkpoint.state_dict.items()}
            model = inference_model(checkpoint.model, weights, bare_model(runner).data_preprocessor.device)
            if not hasattr(model, 'backbone'):
                log.warning('this model cannot flag unfamiliar photos, as it has no backbone')
                return
            by_epoch[checkpoint.epoch] = summarise(partial(pooled_features, model, info), info, *photos)
        if not (summary := by_epoch[checkpoint.epoch]):
            log.warning(f'this model cannot flag unfamiliar photos, which takes {FEWEST_PHOTOS} training photos')
            return
        with despite_held_files():
            replace(checkpoint, info=replace(info, feature_summary=summary)).save(path)
