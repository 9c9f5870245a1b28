"""Models side by side, like for like."""

from dataclasses import dataclass, field

from maizedet.core.errors import UserError
from maizedet.core.results import Result
from maizedet.labels import Photo
from maizedet.metrics.running import evaluate_results

from .tables import table

FIGURES, ORIENTED_FIGURES = ('P', 'R', 'F1', 'mAP50', 'mAP50-95'), ('mAP50', 'mAP50-95')


@dataclass(frozen=True)
class Facts:
    """What a table says of a model beside its accuracy. Imported results come with none of it."""

    oriented: bool
    start: str = 'imported'
    epochs: int | None = None
    img_size: int | None = None
    score_thr: float | None = None
    parameters: int | None = None
    gflops: float | None = None
    megabytes: float | None = None
    milliseconds: float | None = None

    HEADINGS = ('M params', 'GFLOPs', 'MB', 'ms')

    def costs(self) -> list[str]:
        millions = self.parameters and self.parameters / 1e6
        values = (millions, 2), (self.gflops, 1), (self.megabytes, 1), (self.milliseconds, 1)
        return [f'{value:.{digits}f}' if value else '-' for value, digits in values]


@dataclass(frozen=True)
class Comparison:
    """``figures`` are on axis-aligned envelopes for every model, and under ``oriented ...`` on the boxes themselves."""

    facts: dict[str, Facts]
    figures: dict[str, dict[str, float]]
    notes: list[str] = field(default_factory=list)

    def rows(self) -> list[list[str]]:
        keys = list(dict.fromkeys(key for row in self.figures.values() for key in row))
        rows = [['model', 'boxes', 'initialisation', 'epochs', 'px', *keys, *Facts.HEADINGS]]
        for name, facts in self.facts.items():
            figures = [f'{100 * self.figures[name][key]:.1f}' if key in self.figures[name] else '-' for key in keys]
            training = facts.start, str(facts.epochs or '-'), str(facts.img_size or '-')
            rows.append([name, 'oriented' if facts.oriented else 'axis-aligned', *training, *figures, *facts.costs()])
        return rows

    def __str__(self) -> str:
        return '\n'.join([table(self.rows()), *self.notes])


def like_for_like(results: list[Result], photos: list[Photo], classes: list[str], facts: Facts) -> dict[str, float]:
    figures = {}
    for oriented, prefix, keys in ((False, '', FIGURES), (True, 'oriented ', ORIENTED_FIGURES))[: 1 + facts.oriented]:
        overall = evaluate_results(results, photos, classes, oriented, facts.score_thr).overall
        if not overall['objects']:
            raise UserError('models are compared on labelled objects, and these photos have none; `test` each alone')
        figures.update({prefix + key: overall[key] or 0 for key in keys})
    return figures
