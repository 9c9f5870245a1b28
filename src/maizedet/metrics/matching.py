"""Which detections of one photo are right."""

from dataclasses import dataclass

import numpy as np

from maizedet.core.boxes import angle_errors, envelopes, from_xyxy, polygon_areas, stem_feet, to_corners
from maizedet.core.iou import intersection_matrix, iou_matrix, prob_iou
from maizedet.core.results import Result
from maizedet.labels.dataset import Photo, boxes_of

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)


@dataclass(frozen=True)
class PhotoMatch:
    """Detections by falling score. ``hits`` and ``ignored`` have a column for each IoU threshold.

    ``pairs`` lists (detection, object) at IoU 0.5 whatever their classes, for the confusion matrix. ``partners``
    has the object that each detection hit at that IoU, or -1.
    """

    names: np.ndarray
    scores: np.ndarray
    hits: np.ndarray
    prob_hits: np.ndarray
    ignored: np.ndarray
    duplicates: np.ndarray
    angle_errors: np.ndarray
    point_errors: np.ndarray
    truth_names: np.ndarray
    pairs: np.ndarray
    partners: np.ndarray


def greedy_match(overlaps: np.ndarray, thresholds: np.ndarray = IOU_THRESHOLDS) -> np.ndarray:
    """COCO's matching: each detection in turn takes the free object that it overlaps most. -1 is no match."""
    matches = np.full((len(overlaps), len(thresholds)), -1)
    rows, columns = np.nonzero(overlaps >= thresholds[0])
    values = overlaps[rows, columns]
    order = np.lexsort((-values, rows))
    candidates = list(zip(rows[order].tolist(), columns[order].tolist(), values[order].tolist(), strict=True))
    for step, threshold in enumerate(thresholds.tolist()):
        taken, last_row = set(), -1
        for row, column, value in candidates:
            if value >= threshold and row != last_row and column not in taken:
                matches[row, step], last_row = column, row
                taken.add(column)
    return matches


def match_photo(result: Result, photo: Photo, oriented: bool) -> PhotoMatch:
    """Compares boxes as they are if ``oriented``, and else the upright envelopes of both sides."""
    order = np.argsort(-result.scores, kind='stable')
    names, corners = np.array(result.names, object)[order], result.corners[order]
    if not oriented:
        corners = to_corners(from_xyxy(envelopes(corners)))
    objects, crowds = photo.objects, [shape for shape in photo.shapes if shape.crowd]
    truth, truth_names = boxes_of(objects, oriented), np.array([shape.name for shape in objects], object)

    any_class = iou_matrix(corners, truth) + 1e-9  # an overlap of exactly a half is a hit, however it rounds
    same_class = names[:, None] == truth_names
    matches = greedy_match(any_class * same_class)
    hits = matches >= 0

    ignored = np.zeros_like(hits)
    if crowds:
        inside = (
            intersection_matrix(corners, boxes_of(crowds, oriented)) / np.maximum(polygon_areas(corners), 1e-9)[:, None]
        )
        inside *= names[:, None] == np.array([shape.name for shape in crowds], object)
        ignored = inside.max(axis=1)[:, None] >= IOU_THRESHOLDS

    prob_hits, (errors, gaps) = hits, np.full((2, len(names)), np.nan)
    if oriented:
        found, (rows, columns), similarity = result.boxes[order], np.nonzero(same_class), np.zeros(same_class.shape)
        similarity[rows, columns] = prob_iou(found[rows], truth[columns])
        prob_hits = greedy_match(similarity) >= 0
        right, wanted = found[hits[:, 0]], truth[matches[hits[:, 0], 0]]
        errors[hits[:, 0]] = angle_errors(right, wanted)
        gaps[hits[:, 0]] = np.hypot(*(stem_feet(right, True)[0] - stem_feet(wanted, True)[0]).T)

    duplicates = ~hits[:, 0] & (any_class * same_class >= IOU_THRESHOLDS[0]).any(axis=1)
    pairs = np.argwhere(any_class >= IOU_THRESHOLDS[0])
    is_hit = matches[pairs[:, 0], 0] == pairs[:, 1]
    pairs = pairs[np.lexsort((-any_class[pairs[:, 0], pairs[:, 1]], pairs[:, 0], ~is_hit))]
    return PhotoMatch(
        names,
        result.scores[order],
        hits,
        prob_hits,
        ignored,
        duplicates,
        errors,
        gaps,
        truth_names,
        pairs,
        matches[:, 0],
    )
