"""The evaluator as an MMEngine metric."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from mmengine.evaluator import BaseMetric

from maizedet.core.boxes import to_corners
from maizedet.core.results import Result
from maizedet.datasets.packing import instance_boxes
from maizedet.metrics import PhotoMatch, evaluate, match_photo
from maizedet.registry import METRICS


@METRICS.register_module()
class DetectionMetric(BaseMetric):
    """Gives the validation loss, the overall figures, and under ``score_thr`` the threshold with the best F1."""

    default_prefix = ''
    oriented = False

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            found, photo = sample['pred_instances'], sample['photo']
            self.oriented = found['bboxes'].shape[1] == 5
            names = [self.dataset_meta['classes'][label] for label in found['labels'].tolist()]
            (width, height), corners = photo.header.size, to_corners(instance_boxes(found))
            result = Result(photo.name, width, height, names, found['scores'].numpy(), corners)
            self.results.append((match_photo(result, photo, self.oriented), sample['loss']))

    def compute_metrics(self, results: list[tuple[PhotoMatch, float]]) -> dict[str, float | None]:
        evaluation = evaluate([match for match, _ in results], self.dataset_meta['classes'], self.oriented)
        return {'val_loss': fmean(loss for _, loss in results), **evaluation.overall, 'score_thr': evaluation.score_thr}
