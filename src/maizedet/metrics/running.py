"""The one loop from a network and labelled photos to figures, behind ``test``, ``study`` and ``export``."""

from collections.abc import Iterable, Iterator

from maizedet.core.postprocess import SCORE_FLOOR, detection_limit
from maizedet.core.progress import track
from maizedet.core.results import Result
from maizedet.core.windows import TileSetting
from maizedet.labels import Photo
from maizedet.runtime import Network, Predictor

from .evaluation import Evaluation, evaluate
from .matching import PhotoMatch, match_photo


def limit_for(photos: list[Photo]) -> int:
    return detection_limit(len(photo.objects) for photo in photos)


def predict_photos(
    network: Network,
    photos: list[Photo],
    score_thr: float | None = None,
    limit: int | None = None,
    tile: TileSetting = 'auto',
) -> Iterator[Result]:
    """Each photo's detections of all classes down to the score floor, as mAP needs them.

    The limit never drops one that passes ``score_thr``, which by default is the model's own.
    """
    score_thr, limit = network.info.score_thr if score_thr is None else score_thr, limit or limit_for(photos)
    limited = Predictor(network, min(SCORE_FLOOR, score_thr), all_classes=True, max_detections=limit, tile=tile)
    unlimited = Predictor(network, score_thr, all_classes=True)
    for photo, outcome in zip(track(photos, 'testing'), limited.outcomes(photos, photos), strict=True):
        result = outcome()[0]
        if len(result) == limit and result.scores[-1] >= score_thr:
            result = unlimited.detect_prepared(limited.prepare(photo))[0]
        yield result


def match_photos(results: Iterable[Result], photos: Iterable[Photo], oriented: bool) -> list[PhotoMatch]:
    return [match_photo(result, photo, oriented) for result, photo in zip(results, photos, strict=True)]


def evaluate_results(
    results: Iterable[Result], photos: Iterable[Photo], classes: list[str], oriented: bool, score_thr: float | None
) -> Evaluation:
    """Without ``score_thr``, takes the threshold with the best F1 on these very photos."""
    return evaluate(match_photos(results, photos, oriented), classes, oriented, score_thr)
