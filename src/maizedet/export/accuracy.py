"""The accuracy that an export must keep, on validation photos."""

from collections.abc import Callable
from dataclasses import dataclass, field

from maizedet.core.errors import UserError, counted
from maizedet.labels import Photo
from maizedet.metrics import Evaluation, PhotoMatch, evaluate
from maizedet.metrics.bootstrap import RESAMPLES, difference, weighted_map
from maizedet.metrics.running import limit_for, match_photos, predict_photos
from maizedet.metrics.units import Units
from maizedet.reports.tables import table
from maizedet.runtime import Network

# The most points of validation mAP50-95 that an export may lose.
FLOAT_LOSS, INT8_LOSS = 0.2, 1.0
# Input sizes within these multiples of the trained one need no check. Any other must keep this share of mAP50-95.
SAFE_SCALES, KEPT_AT_OTHER_SIZE = (0.8, 1.25), 0.5

Figures = dict[str, dict[str, float]]


def figures_table(figures: Figures) -> str:
    rows = [
        [form, f'{100 * row["mAP50"]:.1f}', f'{100 * row["mAP50-95"]:.1f}', f'{row["ms"]:.1f}']
        for form, row in figures.items()
    ]
    return table([['validation', 'mAP50', 'mAP50-95', 'ms here'], *rows])


def check_unmeasured_size(trained: int, exported: int) -> None:
    low, high = SAFE_SCALES
    if not low <= exported / trained <= high:
        raise UserError(
            f'the model was trained at {trained} px, and may find far less at {exported}. '
            'Add --data, so that its accuracy is checked and its threshold chosen at that size'
        )


@dataclass
class AccuracyCheck:
    """Scores each form of a model on the same ``photos``. ``latency`` gives a network's milliseconds a photo."""

    photos: list[Photo]
    latency: Callable[[Network, list[Photo]], float]
    figures: Figures = field(default_factory=dict)
    matches: dict[str, list[PhotoMatch]] = field(default_factory=dict)

    def score(self, form: str, network: Network) -> Evaluation:
        """Records the form's figures. The evaluation is at the threshold with the best F1."""
        info = network.info
        matches = self.matches[form] = match_photos(predict_photos(network, self.photos), self.photos, info.oriented)
        evaluation = evaluate(matches, info.classes, info.oriented, max_detections=limit_for(self.photos))
        accuracy = {key: evaluation.overall[key] or 0 for key in ('mAP50', 'mAP50-95')}
        self.figures[form] = {**accuracy, 'ms': self.latency(network, self.photos)}
        return evaluation

    def points(self, form: str) -> float:
        return 100 * self.figures[form]['mAP50-95']

    def int8_verdict(self) -> str:
        """The loss against float32 with its paired interval, and whether these photos can tell it from the limit."""
        units, objects = Units.of(self.photos), [len(photo.objects) for photo in self.photos]
        counts = units.draws(RESAMPLES)
        in_float, in_int8 = (weighted_map(self.matches[form], counts)[None] for form in ('float32', 'int8'))
        loss, low, high = (100 * value for value in difference(in_float, in_int8, units.effective(objects))[:3])
        verdict = f'INT8 loses {loss:.1f} points of mAP50-95 (95% interval {low:.1f} to {high:.1f}, from {units})'
        # Among few objects, resampling cannot show a rare miss, of which one alone would pass the limit.
        if low <= INT8_LOSS < high or 100 / sum(objects) > INT8_LOSS:
            verdict += (
                f'. The validation set, with {counted(sum(objects), "object")}, is too small to decide whether it '
                f'loses more than {INT8_LOSS:g} point; label more photos'
            )
        return verdict

    def check_size(self, form: str, at_trained_size: str) -> None:
        if self.points(form) < KEPT_AT_OTHER_SIZE * self.points(at_trained_size):
            raise self.refusal(f'at this size the model keeps under {KEPT_AT_OTHER_SIZE:.0%} of its mAP50-95')

    def check_float(self, form: str, reference: str) -> None:
        if abs(self.points(form) - self.points(reference)) > FLOAT_LOSS:
            raise self.refusal(f'the export scores over {FLOAT_LOSS} points from PyTorch')

    def refusal(self, reason: str, advice: str = '') -> UserError:
        return UserError(f'{reason}, so no file was written{advice}\n{figures_table(self.figures)}')
