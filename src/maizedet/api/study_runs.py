"""One model, seed and fold of a study: training it, testing it, and reading it back."""

import csv
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from maizedet.checkpoints.resuming import LAST, load_resumable
from maizedet.core.errors import Interrupted, UserError
from maizedet.core.files import PathLike, atomic_write
from maizedet.core.held_files import latest_version
from maizedet.core.results import read_results
from maizedet.engine.hooks.run_folder import RESULTS
from maizedet.labels import LabelledSet, ReadOptions
from maizedet.labels.folds import Fold
from maizedet.metrics.pairing import pair_results
from maizedet.reports.comparing import Facts, like_for_like
from maizedet.reports.study_table import Run
from maizedet.training.folder import LOG
from maizedet.training.study_records import read_record, write_record
from maizedet.training.version_1 import began_in_version_1

from .comparison import run_model
from .detector import Detector
from .training import train

PREDICTIONS, RECORD = 'predictions.jsonl', 'finished.json'


@dataclass(frozen=True)
class Trainer:
    """What a study's runs share. With ``names_photos``, each is told its photos, and makes no split of its own."""

    dataset: LabelledSet
    data: PathLike | None
    settings: dict[str, Any]
    names_photos: bool
    read_options: ReadOptions | None
    device: str | None
    threads: int | None

    def finish(self, config: str, seed: int, fold: Fold, place: Path) -> None:
        """Trains from wherever the run in ``place`` stopped, and stores its results on the fold's test photos."""
        options = {**self.settings['cfg_options'], **self._photo_options(fold, place)}
        try:
            best = train(
                config,
                self.data,
                seed=seed,
                work_dir=place,
                resume=(place / LAST).exists() or (place / LOG).exists(),
                read_options=self.read_options,
                device=self.device,
                threads=self.threads,
                **{**self.settings, 'cfg_options': options},
            )
        except KeyboardInterrupt:
            raise Interrupted('stopped. The same command goes on from the last finished epoch') from None
        detector = Detector(best, None, self.device, self.threads)
        chose_it = set(detector.info.validated_on) - {photo.digest for photo in fold.val}
        if seen := {photo.digest for photo in fold.test} & {*detector.info.trained_on, *chose_it}:
            raise UserError(
                f'{best} or its initial weights have seen {len(seen)} of the photos that would score it; '
                'choose another --init and --work-dir'
            )
        results, facts = run_model(detector, fold.test, self.dataset)
        with atomic_write(place / PREDICTIONS) as file:
            file.writelines(result.to_line() for result in results)
        write_record(place / RECORD, asdict(facts))

    def _photo_options(self, fold: Fold, place: Path) -> dict[str, Any]:
        last = place / LAST
        if not self.names_photos or (last.exists() and began_in_version_1(load_resumable(last))):
            return {}  # a run of version 1 goes on with the settings that it stored
        positions = {photo.name: index for index, photo in enumerate(self.dataset.photos)}
        options: dict[str, Any] = {}
        for role, photos in (('train', fold.train), ('val', fold.val)):
            key = f'{role}_dataloader.dataset'
            options |= {f'{key}.split': 'all', f'{key}.indices': [positions[photo.name] for photo in photos]}
        return options


def is_finished(place: Path) -> bool:
    return (place / RECORD).exists()


def finished_run(place: Path, fold: Fold, dataset: LabelledSet) -> Run:
    facts, scored = Facts(**read_record(place / RECORD)), replace(dataset, photos=fold.test)
    results = [result for result, _ in pair_results(read_results(place / PREDICTIONS), scored)]
    with latest_version(place / RESULTS).open(encoding='utf-8') as file:
        history = [{key: float(value) for key, value in row.items() if value} for row in csv.DictReader(file)]
    return Run(facts, results, like_for_like(results, fold.test, dataset.classes, facts), history)
