"""From a network's dense output to final boxes. Validation, testing and prediction all end here."""

import numpy as np

from .boxes import from_xyxy, to_le90, to_xyxy
from .errors import UserError
from .letterbox import Letterbox
from .nms import nms

SCORE_FLOOR = 0.001
MAX_CANDIDATES = 30_000
MAX_DETECTIONS = 300


def place_boxes(
    boxes: np.ndarray, scores: np.ndarray, letterbox: Letterbox, score_thr: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(N, 5) boxes on the photo, with scores and labels, before NMS.

    ``boxes`` is (cells, 4) as ``(cx, cy, w, h)``, or (cells, 5) with an angle; ``scores`` is (cells, classes).
    A cell yields every class that passes the threshold. Upright boxes are clipped to the photo; oriented ones stay
    whole, since clipping would change their angle.
    """
    cells, labels = np.nonzero(scores >= score_thr)
    scores = scores[cells, labels]
    if len(scores) > MAX_CANDIDATES:
        best = np.argpartition(-scores, MAX_CANDIDATES)[:MAX_CANDIDATES]
        cells, labels, scores = cells[best], labels[best], scores[best]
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
    letterbox: Letterbox,
    score_thr: float,
    nms_iou: float,
    max_detections: int = MAX_DETECTIONS,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those of them that survive NMS, best first."""
    candidates, scores, labels = place_boxes(boxes, scores, letterbox, score_thr)
    kept = nms(candidates, scores, nms_iou, labels, max_detections)
    return (
        to_le90(candidates[kept]) if boxes.shape[1] == 5 else candidates[kept],
        scores[kept].astype(float),
        labels[kept],
    )


def check_threshold(score_thr: float | None) -> None:
    if score_thr is not None and not 0 <= score_thr <= 1:
        raise UserError(f'the score threshold is {score_thr}; it must be from 0 to 1')
