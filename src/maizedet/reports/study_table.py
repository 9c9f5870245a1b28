"""A study's table: means and spreads over seeds, and each difference from the baseline."""

from dataclasses import dataclass, replace

import numpy as np

from maizedet.core.errors import counted
from maizedet.core.progress import track
from maizedet.core.results import Result
from maizedet.labels import Photo
from maizedet.metrics.bootstrap import CONFIDENCE, Difference, difference, draws, weighted_map
from maizedet.metrics.running import match_photos

from .comparing import Facts
from .tables import table


@dataclass(frozen=True)
class Run:
    """One model with one seed: its results on the study's photos, their figures, and its rows of ``results.csv``."""

    facts: Facts
    results: list[Result]
    figures: dict[str, float]
    history: list[dict[str, float]]


@dataclass(frozen=True)
class StudyTable:
    """``oriented`` says whether the differences are on oriented boxes, as they are where every model has them."""

    rows: list[list[str]]
    notes: list[str]
    differences: dict[str, Difference]
    oriented: bool

    @classmethod
    def of(cls, runs: dict[str, list[Run]], photos: list[Photo], notes: list[str]) -> 'StudyTable':
        oriented, counts = all(own[0].facts.oriented for own in runs.values()), draws(len(photos))
        resampled = {
            name: np.array([weighted_map(match_photos(run.results, photos, oriented), counts) for run in own])
            for name, own in track(runs.items(), 'resampling')
        }
        baseline, *others = runs
        differences = {name: difference(resampled[name], resampled[baseline]) for name in others}

        keys = list(dict.fromkeys(key for own in runs.values() for key in own[0].figures))
        rows = [['model', 'initialisation', 'epochs', 'px', *keys, 'gain', 'from', 'to', 'verdict', *Facts.HEADINGS]]
        for name, own in runs.items():
            facts, gap = own[0].facts, differences.get(name)
            facts = replace(facts, milliseconds=float(np.median([run.facts.milliseconds or 0 for run in own])))
            figures = [_spread([run.figures[key] for run in own]) if key in own[0].figures else '-' for key in keys]
            gain = [*(f'{100 * value:+.1f}' for value in gap[:3]), gap.verdict] if gap else ['-', '-', '-', 'baseline']
            rows.append([name, facts.start, str(facts.epochs), str(facts.img_size), *figures, *gain, *facts.costs()])
        method = (
            f'Means ± standard deviations over {counted(len(runs[baseline]), "seed")}. The gain is in '
            f'{"oriented " * oriented}mAP50-95 over {baseline}, with a {CONFIDENCE:.0%} paired bootstrap interval '
            'over photos and seeds. An interval that holds zero is within noise: it shows no difference.'
        )
        return cls(rows, [method, *notes], differences, oriented)

    def __str__(self) -> str:
        return '\n'.join([table(self.rows), *self.notes])


def _spread(values: list[float]) -> str:
    return f'{100 * np.mean(values):.1f}' + (f' ± {100 * np.std(values, ddof=1):.1f}' if len(values) > 1 else '')
