"""The evaluator as an MMEngine metric."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from mmengine.evaluator import BaseMetric

from maizedet.core.boxes import to_corners
from maizedet.core.errors import UserError
from maizedet.core.postprocess import detection_limit
from maizedet.core.results import Result
from maizedet.datasets.base_transform import is_oriented, to_array
from maizedet.metrics import PhotoMatch, evaluate, match_photo
from maizedet.metrics.photo_rates import PhotoRates
from maizedet.registry import METRICS


def result_of(sample: Mapping[str, Any], classes: Sequence[str]) -> Result:
    """A data sample's ``pred_instances``, for a photo of our dataset."""
    predicted, photo = sample['pred_instances'], sample['photo']
    names = [classes[label] for label in predicted['labels'].tolist()]
    corners, oriented = to_corners(to_array(predicted['bboxes'])), is_oriented(predicted['bboxes'])
    width, height = photo.header.size
    return Result(photo.name, width, height, names, predicted['scores'].cpu().double().numpy(), corners, oriented)


@METRICS.register_module()
class DetectionMetric(BaseMetric):
    """Gives the overall figures, ``score_thr`` as the threshold with the best F1, and any validation loss.

    ``CocoMetric`` and ``DOTAMetric`` cap detections, differ from each other in their AP, and choose no threshold.

    Attributes:
        photo_rates: Those of the latest evaluation, at its threshold. Only the first process has them.
    """

    default_prefix = ''
    oriented = False
    photo_rates: PhotoRates | None = None

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            if 'photo' not in sample:
                raise UserError('DetectionMetric needs a PhotoDataset with test_mode=True')
            result = result_of(sample, self.dataset_meta['classes'])
            self.oriented = bool(result.oriented)
            self.results.append((match_photo(result, sample['photo'], self.oriented), sample.get('loss')))

    def compute_metrics(self, results: list[tuple[PhotoMatch, float | None]]) -> dict[str, float | None]:
        matches, classes = [match for match, _ in results], list(self.dataset_meta['classes'])
        limit = detection_limit(len(match.truth_names) for match in matches)
        evaluation = evaluate(matches, classes, self.oriented, max_detections=limit)
        self.photo_rates = {name: evaluation.photo_rates[name] for name in classes}
        losses = [loss for _, loss in results if loss is not None]
        val_loss = {'val_loss': fmean(losses)} if losses else {}
        return {**val_loss, **evaluation.overall, 'score_thr': evaluation.score_thr}
