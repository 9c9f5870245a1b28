"""Labels that are likely to be wrong, judged by a model's detections."""

from collections.abc import Collection
from typing import Literal, NamedTuple, get_args

import numpy as np

from maizedet.core.boxes import envelopes, polygon_areas, to_corners, to_xyxy
from maizedet.core.iou import intersection_areas, overlapping_pairs, paired_ious
from maizedet.core.nms import nms
from maizedet.core.postprocess import SCORE_FLOOR
from maizedet.core.results import Result
from maizedet.labels import Photo
from maizedet.labels.dataset import boxes_of

Kind = Literal['loose', 'wrong_class', 'doubled', 'unseen', 'missing']

# The IoUs at which two boxes may be about one object, surely are, and agree.
NEARBY, SAME_OBJECT, GOOD_FIT = 0.25, 0.5, 0.7
# Each fault's score rises from 0 to 1 between these.
LOOSE_IOUS, DOUBLED_IOUS, COVERED_SHARES = (0.9, 0.65), (0.4, 0.8), (0.9, 0.3)
# By this share of the photo's or tile's long side, careful people differ too.
SLACK = 0.01
# People often leave out specks on purpose. A missing object's weight rises with its size, in units of that slack.
SPECK_SIZES, SPECK_WEIGHT = (1, 5), 0.6
# The model is more often the wrong one where objects touch, where its box is the larger, and where it sees nothing.
AMBIGUOUS_WEIGHT, TIGHT_WEIGHT, UNSEEN_WEIGHT = 0.5, 0.75, 0.3
# Even a faint detection can be sure of its class, so its confidence counts only to this power.
CLASS_POWER = 0.3
# A fainter detection gets no row, or most rows would be about the background.
LEAST_MISSING = 0.05


class Suspect(NamedTuple):
    """``score`` is from 0 to 1, for ranking, and is no probability. ``corners`` are the label's, or the missing box's.

    ``labelled`` and ``predicted`` are the classes on each side, and are empty where that side has no box.
    """

    photo: Photo
    kind: Kind
    score: float
    corners: np.ndarray
    labelled: str
    predicted: str = ''
    predicted_corners: np.ndarray | None = None


class _Pairs:
    """Each overlapping pair of (N, 4, 2) corners and (M, 5) boxes, with its IoU and the share of each in the other."""

    def __init__(self, corners: np.ndarray, boxes: np.ndarray) -> None:
        self.first, self.second = overlapping_pairs(envelopes(corners), to_xyxy(boxes))
        corners, boxes = corners[self.first], boxes[self.second]
        shared, self.ious = intersection_areas(corners, boxes), paired_ious(corners, boxes)
        self.share_of_first = shared / polygon_areas(corners).clip(min=1e-9)
        self.share_of_second = shared / boxes[:, 2:4].prod(axis=1).clip(min=1e-9)


def _largest(owners: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Each owner's largest value, or 0."""
    largest = np.zeros(count)
    np.maximum.at(largest, owners, values)
    return largest


def _ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """From 0 at ``start`` to 1 at ``end``."""
    return np.clip((values - start) / (end - start), 0, 1)


def find_suspects(photo: Photo, result: Result, score_thr: float, classes: Collection[str]) -> list[Suspect]:
    """Each label under its likeliest fault, and each detection that no label explains.

    ``result`` has every class down to faint scores, from a model that knows these ``classes``.
    """
    compared = _Comparison(photo, result, score_thr)
    labels, suspects = compared.labels, []
    scores = np.column_stack((compared.loose(), compared.wrong_class(), compared.doubled(), compared.unseen(classes)))
    for index, (row, partner) in enumerate(zip(scores, compared.partners, strict=True)):
        kind: Kind = get_args(Kind)[row.argmax()] if row.any() or partner >= 0 else 'unseen'
        shown = compared.likeliest(index) if kind == 'doubled' else partner  # its twin has taken the right one
        view = (result.names[shown], result.corners[shown]) if shown >= 0 else ()
        suspects.append(Suspect(photo, kind, float(row.max()), labels.corners[index], labels.names[index], *view))
    for index, score in compared.missing():
        corners = result.corners[index]
        suspects.append(Suspect(photo, 'missing', score, corners, '', result.names[index], corners))
    return suspects


class _Comparison:
    """One photo's labels against its detections. Each fault but ``missing`` gives a score for every label."""

    def __init__(self, photo: Photo, result: Result, score_thr: float) -> None:
        self.photo, self.result, self.labels = photo, result, photo.as_result(bool(result.oriented))
        self.slack = SLACK * (result.tile or max(photo.header.size))
        # The threshold becomes a half, so that models with different ones rank alike.
        self.confidences = np.interp(result.scores, (0, max(score_thr, SCORE_FLOOR), 1), (0, 0.5, 1))
        self.pairs = pairs = _Pairs(self.labels.corners, result.boxes)
        self.pair_confidences, self.is_best_class = self.confidences[pairs.second], result.is_best_class[pairs.second]
        eligible = np.flatnonzero((pairs.ious >= NEARBY) & self.is_best_class)
        self.surest_pairs = eligible[np.argsort(-(pairs.ious * self.pair_confidences)[eligible], kind='stable')]
        self.partners = self._partners()
        self.is_partner = self.partners[pairs.first] == pairs.second

    def _by_label(self, values: np.ndarray) -> np.ndarray:
        return _largest(self.pairs.first, values, len(self.labels))

    def _partners(self) -> np.ndarray:
        """The detection that is about each label's object, or -1. Sure and close pairs are made first."""
        pairs, partners, taken = self.pairs, np.full(len(self.labels), -1), set()
        for pair in self.surest_pairs:
            if partners[pairs.first[pair]] < 0 and pairs.second[pair] not in taken:
                partners[pairs.first[pair]] = pairs.second[pair]
                taken.add(pairs.second[pair])
        return partners

    def likeliest(self, label: int) -> int:
        """The label's surest and closest detection, even if that is another's partner, or -1."""
        own = self.surest_pairs[self.pairs.first[self.surest_pairs] == label]
        return int(self.pairs.second[own[0]]) if len(own) else -1

    def loose(self) -> np.ndarray:
        pairs, scores = self.pairs, np.zeros(len(self.labels))
        own = np.flatnonzero(self.partners >= 0)
        partners, growth = self.partners[own], np.array([0, 0, 2, 2, 0]) * self.slack
        labelled, predicted = self.labels.boxes[own], self.result.boxes[partners]
        misfit = _ramp(paired_ious(to_corners(labelled + growth), predicted + growth), *LOOSE_IOUS)
        is_tight = labelled[:, 2:4].prod(axis=1) < predicted[:, 2:4].prod(axis=1)
        # Objects that touch can be boxed as one or as several, and a second detection may fit where the best does not.
        is_other_object = ~self.is_partner & self.is_best_class & (self.pair_confidences >= 0.5)
        signs = (
            self._by_label(pairs.share_of_second * is_other_object)[own],
            _largest(pairs.second, pairs.share_of_first * ~self.is_partner, len(self.result))[partners],
            self._by_label(self.pair_confidences * (pairs.ious >= GOOD_FIT))[own],
        )
        weights = (1 - (1 - AMBIGUOUS_WEIGHT) * np.max(signs, axis=0)) * np.where(is_tight, TIGHT_WEIGHT, 1)
        scores[own] = self.confidences[partners] * misfit * weights
        return scores

    def wrong_class(self) -> np.ndarray:
        pairs = self.pairs
        agrees = np.array(self.labels.names, object)[pairs.first] == np.array(self.result.names, object)[pairs.second]
        overlap = self._by_label(pairs.ious * self.is_partner)
        other = self._by_label(self.pair_confidences * (self.is_partner & ~agrees))
        is_close = pairs.ious >= np.minimum(overlap, SAME_OBJECT)[pairs.first]
        own = self._by_label(self.pair_confidences * (agrees & is_close))
        margin = (1 - own / other.clip(min=1e-9)).clip(min=0)
        return margin * other**CLASS_POWER * _ramp(overlap, NEARBY, SAME_OBJECT)

    def doubled(self) -> np.ndarray:
        """Of two labels on one object, the one that the model agrees with less."""
        places = np.argsort(np.argsort(-self._by_label(self.pairs.ious * self.pair_confidences), kind='stable'))
        twins = _Pairs(self.labels.corners, self.labels.boxes)
        overlaps = twins.ious * (places[twins.first] > places[twins.second])
        return _ramp(_largest(twins.first, overlaps, len(self.labels)), *DOUBLED_IOUS)

    def unseen(self, classes: Collection[str]) -> np.ndarray:
        seen = self._by_label(self.pair_confidences * (self.pairs.ious >= SAME_OBJECT))
        return UNSEEN_WEIGHT * _ramp(seen, 0.5, 0) * [name in classes for name in self.labels.names]

    def missing(self) -> list[tuple[int, float]]:
        """Detections by how sure they are, and how little of them lies in a label or crowd region of their class."""
        result, shapes = self.result, self.photo.shapes
        best = nms(result.boxes, result.scores, NEARBY)
        best = best[~np.isin(best, self.partners)]
        pairs = _Pairs(result.corners[best], boxes_of(shapes, bool(result.oriented)))
        shape_names = [shape.name for shape in shapes]
        agrees = np.array(result.names, object)[best[pairs.first]] == np.array(shape_names, object)[pairs.second]
        uncovered = _ramp(_largest(pairs.first, pairs.share_of_first * agrees, len(best)), *COVERED_SHARES)
        sizes = np.sqrt(polygon_areas(result.corners[best])) / self.slack
        scores = self.confidences[best] * uncovered * np.interp(sizes, SPECK_SIZES, (SPECK_WEIGHT, 1))
        return [pair for pair in zip(best.tolist(), scores.tolist(), strict=True) if pair[1] >= LEAST_MISSING]
