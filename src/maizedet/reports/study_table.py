"""A study's table: means and spreads over seeds and folds, and each difference from the baseline."""

from dataclasses import dataclass, replace

import numpy as np

from maizedet.core.errors import brief, counted
from maizedet.core.progress import track
from maizedet.core.results import Result
from maizedet.labels import Photo
from maizedet.labels.folds import Fold
from maizedet.metrics.bootstrap import (
    CONFIDENCE,
    RESAMPLES,
    Difference,
    difference,
    difference_over_folds,
    weighted_map,
)
from maizedet.metrics.running import match_photos
from maizedet.metrics.units import Units

from .comparing import Facts
from .tables import table


@dataclass(frozen=True)
class Run:
    """One model with one seed and fold: its results, their figures, and its rows of ``results.csv``."""

    facts: Facts
    results: list[Result]
    figures: dict[str, float]
    history: list[dict[str, float]]


@dataclass(frozen=True)
class StudyTable:
    """``oriented`` says whether the differences are on oriented boxes, as they are where every model has them.

    ``fold_rows`` are a second table, with each model's figure in each fold, where the study has several.
    """

    rows: list[list[str]]
    notes: list[str]
    differences: dict[str, Difference]
    oriented: bool
    fold_rows: list[list[str]]

    @classmethod
    def of(cls, runs: dict[str, list[Run]], folds: list[Fold], notes: list[str]) -> 'StudyTable':
        """Each model's ``runs`` go by seed, and then by fold."""
        oriented, (baseline, *others) = all(own[0].facts.oriented for own in runs.values()), runs
        figure, seeds = 'oriented ' * oriented + 'mAP50-95', counted(len(runs[baseline]) // len(folds), 'seed')
        if len(folds) > 1:
            by_fold = {
                name: np.reshape([run.figures[figure] for run in own], (-1, len(folds))) for name, own in runs.items()
            }
            differences = {name: difference_over_folds(by_fold[name] - by_fold[baseline]) for name in others}
            over, interval = f'{len(folds)} folds and {seeds}', 't interval over the folds'
            fold_rows = _fold_rows(by_fold, folds, figure)
        else:
            units = Units.of(folds[0].test)
            differences = _resampled_differences(runs, folds[0].test, units, oriented)
            over, interval, fold_rows = seeds, f'bootstrap interval over the seeds and {units}', []

        keys = list(dict.fromkeys(key for own in runs.values() for key in own[0].figures))
        rows = [['model', 'initialisation', 'epochs', 'px', *keys, 'gain', 'from', 'to', 'verdict', *Facts.HEADINGS]]
        for name, own in runs.items():
            facts, gap = own[0].facts, differences.get(name)
            facts = replace(facts, milliseconds=float(np.median([run.facts.milliseconds or 0 for run in own])))
            figures = [_spread([run.figures[key] for run in own]) if key in own[0].figures else '-' for key in keys]
            gain = [*(f'{100 * value:+.1f}' for value in gap[:3]), gap.verdict] if gap else ['-', '-', '-', 'baseline']
            rows.append([name, facts.start, str(facts.epochs), str(facts.img_size), *figures, *gain, *facts.costs()])
        method = (
            f'Means ± standard deviations over {over}. The gain is in {figure} over {baseline}, with a '
            f'{CONFIDENCE:.0%} paired {interval}. An interval that holds zero is within noise: it shows no difference.'
        )
        return cls(rows, [method, *notes], differences, oriented, fold_rows)

    def __str__(self) -> str:
        return '\n'.join([*map(table, filter(None, (self.rows, self.fold_rows))), *self.notes])


def _resampled_differences(
    runs: dict[str, list[Run]], photos: list[Photo], units: Units, oriented: bool
) -> dict[str, Difference]:
    counts, effective = units.draws(RESAMPLES), units.effective([len(photo.objects) for photo in photos])
    resampled = {
        name: np.array([weighted_map(match_photos(run.results, photos, oriented), counts) for run in own])
        for name, own in track(runs.items(), 'resampling')
    }
    baseline, *others = runs
    return {name: difference(resampled[name], resampled[baseline], effective) for name in others}


def _fold_rows(by_fold: dict[str, np.ndarray], folds: list[Fold], figure: str) -> list[list[str]]:
    rows = [[f'{figure} by fold', 'photos', *by_fold]]
    for index, fold in enumerate(folds):
        name = f'{index + 1}: {brief(fold.groups, 3)}' if fold.groups else str(index + 1)
        rows.append([name, str(len(fold.test)), *(_spread(own[:, index].tolist()) for own in by_fold.values())])
    return rows


def _spread(values: list[float]) -> str:
    return f'{100 * np.mean(values):.1f}' + (f' ± {100 * np.std(values, ddof=1):.1f}' if len(values) > 1 else '')
