"""Out-of-fold predictions, for a review of the photos that a model was trained on."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from maizedet.core.progress import log
from maizedet.core.results import Result
from maizedet.labels import Photo
from maizedet.labels.folds import folds_of_some
from maizedet.training.study_records import study_identity

from .study_runs import Trainer, finished_run, is_finished


def predict_out_of_fold(
    trainer: Trainer, config: str, photos: list[Photo], count: int, folder: Path
) -> Iterator[tuple[Photo, Result, float]]:
    """Each photo's result and threshold, from a model that was trained without it. Finished runs are used again."""
    folds = folds_of_some(trainer.dataset, photos, count)
    identity = study_identity(config, trainer.settings, trainer.dataset.classes, folds)['settings']
    runs = folder / hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
    for number, fold in enumerate(folds, start=1):
        place = runs / f'fold{number}'
        log.info(f'fold {number} of {count}: {"finished" if is_finished(place) else "training"}')
        if not is_finished(place):
            trainer.finish(config, 0, fold, place)
        run = finished_run(place, fold, trainer.dataset)
        for photo, result in zip(fold.test, run.results, strict=True):
            yield photo, result, run.facts.score_thr or 0
