"""From a network's dense output to final boxes. Validation, testing and prediction all end here."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from .boxes import from_xyxy, to_le90, to_xyxy
from .errors import UserError
from .nms import nms

SCORE_FLOOR = 0.001
# What mAP ranks in each photo, unless the photos are crowded: see `detection_limit`. Prediction has no limit.
MAX_DETECTIONS, DETECTIONS_PER_OBJECT = 300, 4
# Two classes on one leaf overlap by 0.8 or more, and a rider and a bicycle by far less.
SAME_OBJECT_IOU = 0.7
# About so many candidates are tried at first for each box that may be kept.
CANDIDATES_PER_DETECTION = 16


class Placement(Protocol):
    """How a photo of this width and height lies on the network's input. ``Letterbox`` is one."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    def to_photo(self, boxes: np.ndarray) -> np.ndarray:
        """(N, 5) boxes on the input as boxes on the photo."""


def detection_limit(object_counts: Iterable[int]) -> int:
    """The most detections of one photo that mAP ranks, given each scored photo's number of labelled objects."""
    return max(MAX_DETECTIONS, DETECTIONS_PER_OBJECT * max(object_counts, default=0))


def place_boxes(
    boxes: np.ndarray, scores: np.ndarray, letterbox: Placement, score_thr: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(N, 5) boxes on the photo, with scores and labels, before NMS.

    ``boxes`` is (cells, 4) as ``(cx, cy, w, h)``, or (cells, 5) with an angle; ``scores`` is (cells, classes).
    A cell yields every class that passes the threshold. Axis-aligned boxes are clipped to the photo; oriented ones
    stay whole, since clipping would change their angle.
    """
    cells, labels = np.nonzero(scores >= score_thr)
    scores = scores[cells, labels]
    candidates = np.zeros((len(cells), 5))
    candidates[:, : boxes.shape[1]] = boxes[cells]
    candidates = letterbox.to_photo(candidates)
    if boxes.shape[1] == 4:
        candidates = from_xyxy(to_xyxy(candidates).clip(0, (letterbox.width, letterbox.height) * 2))
    visible = candidates[:, 2:4].min(axis=1) > 0
    return candidates[visible], scores[visible], labels[visible]


def select_boxes(
    boxes: np.ndarray,
    scores: np.ndarray,
    letterbox: Placement,
    score_thr: float,
    nms_iou: float,
    max_detections: int | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those of them that survive NMS within their class, best first: all, or the best ``max_detections``."""
    for cutoff in _cutoffs(scores, score_thr, max_detections):
        candidates, passing, labels = place_boxes(boxes, scores, letterbox, cutoff)
        kept = nms(candidates, passing, nms_iou, labels, max_detections)
        if len(kept) == max_detections:
            break
    return (
        to_le90(candidates[kept]) if boxes.shape[1] == 5 else candidates[kept],
        passing[kept].astype(float),
        labels[kept],
    )


def _cutoffs(scores: np.ndarray, score_thr: float, max_detections: int | None) -> list[float]:
    """Thresholds to try in turn. Where the best candidates fill the limit, the others cannot change the outcome."""
    if max_detections:
        passing, enough = scores[scores >= score_thr], CANDIDATES_PER_DETECTION * max_detections
        if len(passing) > enough:
            return [float(np.partition(passing, -enough)[-enough]), score_thr]
    return [score_thr]


def best_class_mask(boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which (N, 5) detections are not a weaker class on the object of a better one.

    A detection's fate depends only on better ones, so this and a score threshold may be applied in either order.
    """
    if (labels == labels[:1]).all():
        return np.ones(len(labels), bool)
    mask = np.zeros(len(labels), bool)
    mask[nms(boxes, scores, SAME_OBJECT_IOU, labels, across_labels=True)] = True
    return mask


def check_threshold(score_thr: float | None) -> None:
    if score_thr is not None and not 0 <= score_thr <= 1:
        raise UserError(f'the score threshold is {score_thr}; it must be from 0 to 1')
