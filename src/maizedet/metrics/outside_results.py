"""How results that come without their model are scored: on which kind of box, and at which threshold."""

from maizedet.core.postprocess import SCORE_FLOOR
from maizedet.core.progress import log
from maizedet.core.results import Result
from maizedet.labels import LabelledSet, Photo
from maizedet.labels.layout import split_word

from .evaluation import FALLBACK_THRESHOLD

MODEL_THRESHOLD = 'chosen on validation data and stored with the model'
# Results whose lowest score is above this were saved for use, and not for mAP.
HIGH_FLOOR = 0.05


def are_oriented(results: list[Result]) -> bool:
    """Whether they come from a model with oriented boxes: by their own word, or else by their corners."""
    return any(result.is_tilted if result.oriented is None else result.oriented for result in results)


def default_threshold(results: list[Result], photos: list[Photo], dataset: LabelledSet) -> tuple[float | None, str]:
    """The threshold for P, R and F1, and where it comes from. None asks for the best F1 on the scored photos.

    Only validation photos may choose it. On any others that would flatter the figures.
    """
    stored = {result.model_score_thr for result in results} - {None}
    if len(stored) == 1:
        return stored.pop(), MODEL_THRESHOLD
    splits = {photo.split or split_word(dataset.root.name) for photo in photos}
    if splits == {'val'} and any(photo.objects for photo in photos):
        return None, 'the best F1 on these validation photos'
    return FALLBACK_THRESHOLD, 'a fixed value, as the results do not state one (--score-thr sets another)'


def warn_of_high_floor(results: list[Result], name: str) -> None:
    lowest = min((result.scores.min() for result in results if len(result)), default=0)
    if lowest > HIGH_FLOOR:
        log.warning(
            f'no score in {name} is below {lowest:.2f}, and mAP reads low without the faint detections; '
            f'`maizedet predict --score-thr {SCORE_FLOOR} --all-classes` saves them'
        )
