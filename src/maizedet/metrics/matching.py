"""Which detections of one photo are right."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maizedet.core.boxes import angle_errors, envelopes, from_xyxy, polygon_areas, stem_feet, to_corners, to_xyxy
from maizedet.core.iou import intersection_matrix, overlapping_pairs, paired_ious, prob_iou
from maizedet.core.results import Result
from maizedet.labels.dataset import Photo, boxes_of

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
HIT_IOU = IOU_THRESHOLDS[0]


class Overlaps(NamedTuple):
    """Pairs of a detection and a labelled object, with their IoU."""

    detections: np.ndarray
    targets: np.ndarray
    ious: np.ndarray

    def where(self, mask: np.ndarray) -> 'Overlaps':
        return Overlaps(*(column[mask] for column in self))


@dataclass(frozen=True)
class PhotoMatch:
    """A photo's detections by falling score, matched twice.

    For mAP all of them take part, and ``hits``, ``prob_hits`` and ``ignored`` have a column for each IoU threshold.

    All else is about each object's best class, at IoU 0.5. ``counted`` marks the hits and false alarms among those,
    ``partners`` has the object that each hit or -1, and ``pairs`` lists (detection, object) whatever their classes,
    for the confusion matrix.

    ``overlaps``, ``crowd_shares`` and the areas are what it takes to match again within a band of sizes.
    """

    names: np.ndarray
    scores: np.ndarray
    truth_names: np.ndarray
    hits: np.ndarray
    prob_hits: np.ndarray
    ignored: np.ndarray
    counted: np.ndarray
    partners: np.ndarray
    duplicates: np.ndarray
    angle_errors: np.ndarray
    point_errors: np.ndarray
    pairs: np.ndarray
    crowd_names: frozenset[str]
    overlaps: Overlaps
    crowd_shares: np.ndarray
    areas: np.ndarray
    truth_areas: np.ndarray

    @property
    def is_background(self) -> bool:
        return not (len(self.truth_names) or self.crowd_names)

    def reported(self, score_thr: float) -> set[str]:
        """The classes that ``predict`` names in this photo, outside crowd regions."""
        return set(self.names[self.counted & (self.scores >= score_thr)])


def greedy_match(
    overlaps: Overlaps, detections: int, thresholds: np.ndarray = IOU_THRESHOLDS, preferred: np.ndarray | None = None
) -> np.ndarray:
    """COCO's matching: each detection in turn takes the free object that it overlaps most. -1 is no match.

    Where ``preferred`` marks some objects, a detection takes another only if it can take none of those.
    """
    matches = np.full((detections, len(thresholds)), -1)
    last = [] if preferred is None else [~preferred[overlaps.targets]]
    ordered = overlaps.where(np.lexsort((overlaps.targets, -overlaps.ious, *last, overlaps.detections)))
    candidates = list(zip(*(column.tolist() for column in ordered), strict=True))
    for step, threshold in enumerate(thresholds.tolist()):
        candidates = [candidate for candidate in candidates if candidate[2] >= threshold]
        taken, last_matched = set(), -1
        for detection, target, _ in candidates:
            if detection != last_matched and target not in taken:
                matches[detection, step], last_matched = target, detection
                taken.add(target)
    return matches


def match_photo(result: Result, photo: Photo, oriented: bool) -> PhotoMatch:
    """Compares boxes as they are if ``oriented``, and else the axis-aligned envelopes of both sides."""
    order = np.argsort(-result.scores, kind='stable')
    names, corners, is_best = np.array(result.names, object)[order], result.corners[order], result.is_best_class[order]
    boxes = result.boxes[order] if oriented else from_xyxy(envelopes(corners))
    corners = corners if oriented else to_corners(boxes)
    objects = photo.objects
    truth, truth_names = boxes_of(objects, oriented), np.array([shape.name for shape in objects], object)

    detections, targets = overlapping_pairs(to_xyxy(boxes), to_xyxy(truth))
    # An overlap of exactly a half is a hit, however it rounds.
    nearby = Overlaps(detections, targets, paired_ious(corners[detections], truth[targets]) + 1e-9)
    same_class, close = names[detections] == truth_names[targets], nearby.ious >= HIT_IOU
    overlaps = nearby.where(same_class & close)
    hits = prob_hits = greedy_match(overlaps, len(names)) >= 0
    if oriented:  # boxes whose envelopes are apart are far below 0.5 by ProbIoU too
        gaussian = nearby._replace(ious=prob_iou(boxes[detections], truth[targets]))
        prob_hits = greedy_match(gaussian.where(same_class & (gaussian.ious >= HIT_IOU)), len(names)) >= 0
    crowd_shares = _crowd_shares(names, corners, photo, oriented)
    ignored = crowd_shares[:, None] >= IOU_THRESHOLDS

    eligible = nearby.where(same_class & close & is_best[detections])
    partners = greedy_match(eligible, len(names), IOU_THRESHOLDS[:1])[:, 0]
    is_hit, duplicates = partners >= 0, np.zeros(len(names), bool)
    duplicates[eligible.detections] = True
    angles, distances = np.full((2, len(names)), np.nan)
    if oriented:
        predicted, target = boxes[is_hit], truth[partners[is_hit]]
        angles[is_hit] = angle_errors(predicted, target)
        feet = stem_feet(np.concatenate((predicted, target)), True)[0].clip(0, photo.header.size)
        distances[is_hit] = np.hypot(*np.subtract(*np.split(feet, 2)).T)

    pairs = nearby.where(close)
    is_other = partners[pairs.detections] != pairs.targets
    pairs = pairs.where(np.lexsort((pairs.targets, -pairs.ious, pairs.detections, is_other)))
    return PhotoMatch(
        names=names,
        scores=result.scores[order],
        truth_names=truth_names,
        hits=hits,
        prob_hits=prob_hits,
        ignored=ignored,
        counted=is_best & (is_hit | ~ignored[:, 0]),
        partners=partners,
        duplicates=duplicates & ~is_hit,
        angle_errors=angles,
        point_errors=distances,
        pairs=np.column_stack((pairs.detections, pairs.targets)),
        crowd_names=frozenset(shape.name for shape in photo.shapes if shape.crowd),
        overlaps=overlaps,
        crowd_shares=crowd_shares,
        areas=boxes[:, 2] * boxes[:, 3],
        truth_areas=truth[:, 2] * truth[:, 3],
    )


def _crowd_shares(names: np.ndarray, corners: np.ndarray, photo: Photo, oriented: bool) -> np.ndarray:
    """The largest share of each detection that lies in one crowd region of its class."""
    crowds = [shape for shape in photo.shapes if shape.crowd]
    if not crowds:
        return np.zeros(len(names))
    areas = np.maximum(polygon_areas(corners), 1e-9)
    inside = intersection_matrix(corners, boxes_of(crowds, oriented)) / areas[:, None]
    inside *= names[:, None] == np.array([shape.name for shape in crowds], object)
    return inside.max(axis=1)
