"""Figures for a set of photos: COCO's average precision, and precision and recall at one score threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maizedet.core.errors import UserError

from .matching import PhotoMatch

FORMAT_VERSION = 1
RECALLS = np.linspace(0, 1, 101)
# Evenly spaced in logits, so that a briefly trained model with low scores gets a fitting threshold too.
CANDIDATE_THRESHOLDS = (1 / (1 + np.exp(-np.linspace(-6.9, 4.6, 231)))).round(4)
FALLBACK_THRESHOLD = 0.25
ERRORS = {'angle_error': 'angle_errors', 'point_error': 'point_errors'}

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Evaluation:
    """``overall`` is the mean over the classes that have objects. Figures run from 0 to 1; angles are in degrees,
    and ground points' errors in pixels of the photo.

    ``confusion`` counts true classes by row and found ones by column, with the background last in both.
    """

    photos: int
    oriented: bool
    score_thr: float
    overall: Figures
    by_class: dict[str, Figures]
    precision_curves: dict[str, np.ndarray]
    confusion_classes: list[str]
    confusion: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        method = {
            'iou': f'exact, on {"oriented" if self.oriented else "upright"} boxes',
            'interpolation': 'COCO, 101 recall points',
            'score_thr': self.score_thr,
        }
        confusion = {'classes': self.confusion_classes, 'counts': self.confusion.tolist()}
        header = {'format_version': FORMAT_VERSION, **self.overall, 'photos': self.photos}
        return {**header, **method, 'classes': self.by_class, 'confusion': confusion}


def precision_curve(hits: np.ndarray, objects: int) -> np.ndarray:
    """The best precision at or beyond each of 101 recalls, for detections by falling score."""
    found = hits.cumsum()
    precision = np.maximum.accumulate((found / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return np.append(precision, 0.0)[np.searchsorted(found / objects, RECALLS)]


class _RankedClass:
    """One class's detections over all photos, by falling score."""

    def __init__(self, columns: dict[str, np.ndarray], name: str) -> None:
        rows = np.flatnonzero(columns['names'] == name)
        rows = rows[np.argsort(-columns['scores'][rows], kind='stable')]
        self.columns = {key: values[rows] for key, values in columns.items() if key != 'truth_names'}
        self.objects = int((columns['truth_names'] == name).sum())

    def curves(self, key: str) -> np.ndarray:
        hits, ignored = self.columns[key].T, self.columns['ignored'].T
        return np.array(
            [precision_curve(row[row | ~skip], self.objects) for row, skip in zip(hits, ignored, strict=True)]
        )

    def precision_recall_f1(self, thresholds: np.ndarray) -> np.ndarray:
        hits = self.columns['hits'][:, 0]
        counted = hits | ~self.columns['ignored'][:, 0]
        passing = np.searchsorted(-self.columns['scores'][counted], -thresholds, side='right')
        right = np.append(0, hits[counted].cumsum())[passing]
        return np.stack((right / np.maximum(passing, 1), right / self.objects, 2 * right / (passing + self.objects)))


def _best_threshold(classes: list[_RankedClass]) -> float:
    """The middle of the best stretch of the smoothed, class-mean F1."""
    f1 = np.mean([ranked.precision_recall_f1(CANDIDATE_THRESHOLDS)[2] for ranked in classes], axis=0)
    if not f1.any():
        return FALLBACK_THRESHOLD
    smooth = np.convolve(np.pad(f1, 2, mode='edge'), np.ones(5) / 5, mode='valid') * (f1 > 0)
    best = np.flatnonzero(smooth >= smooth.max() - 1e-12)
    return float(CANDIDATE_THRESHOLDS[best[len(best) // 2]])


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def evaluate(
    matches: list[PhotoMatch], classes: list[str], oriented: bool, score_thr: float | None = None
) -> Evaluation:
    """Without ``score_thr``, takes the threshold with the best F1 on these very photos."""
    keys = 'names', 'scores', 'hits', 'prob_hits', 'ignored', 'duplicates', 'truth_names'
    if not any(len(match.truth_names) for match in matches):
        raise UserError(f'there is nothing to score: the {len(matches)} photos have no labelled object')
    columns = {key: np.concatenate([getattr(match, key) for match in matches]) for key in (*keys, *ERRORS.values())}
    present = set(columns['truth_names'])
    classes = list(dict.fromkeys([*classes, *sorted(present | set(columns['names']))]))
    ranked = {name: _RankedClass(columns, name) for name in classes if name in present}
    score_thr = _best_threshold(list(ranked.values())) if score_thr is None else score_thr

    def at_threshold(rows: dict[str, np.ndarray]) -> Figures:
        passing = rows['scores'] >= score_thr
        errors = {name: _mean(rows[key][passing & rows['hits'][:, 0]]) for name, key in ERRORS.items() if oriented}
        return {**errors, 'duplicates': int(rows['duplicates'][passing].sum())}

    averaged: dict[str, dict[str, float]] = {}
    precision_curves = {}
    for name, one in ranked.items():
        curves = one.curves('hits')
        precision, recall, f1 = one.precision_recall_f1(np.array([score_thr]))[:, 0].tolist()
        averaged[name] = {
            'P': precision,
            'R': recall,
            'F1': f1,
            'mAP50': float(curves[0].mean()),
            'mAP50-95': float(curves.mean()),
        }
        precision_curves[name] = curves[0]
        if oriented:
            curves = one.curves('prob_hits')
            averaged[name].update({'ProbIoU_mAP50': float(curves[0].mean()), 'ProbIoU_mAP50-95': float(curves.mean())})

    by_class = {
        name: {'objects': one.objects, **averaged[name], **at_threshold(one.columns)} for name, one in ranked.items()
    }
    means = {key: float(np.mean([row[key] for row in averaged.values()])) for key in next(iter(averaged.values()))}
    overall = {'objects': len(columns['truth_names']), **means, **at_threshold(columns)}
    return Evaluation(
        len(matches),
        oriented,
        score_thr,
        overall,
        by_class,
        precision_curves,
        classes,
        _confusion(matches, classes, score_thr),
    )


def _confusion(matches: list[PhotoMatch], classes: list[str], score_thr: float) -> np.ndarray:
    """Hits are paired first, so that the diagonal agrees with precision and recall."""
    index, counts = {name: position for position, name in enumerate(classes)}, np.zeros((len(classes) + 1,) * 2, int)
    for match in matches:
        counted = (match.scores >= score_thr) & (match.hits[:, 0] | ~match.ignored[:, 0])
        detections, objects = set(np.flatnonzero(counted).tolist()), set(range(len(match.truth_names)))
        for detection, target in match.pairs.tolist():
            if detection in detections and target in objects:
                counts[index[match.truth_names[target]], index[match.names[detection]]] += 1
                detections.remove(detection)
                objects.remove(target)
        np.add.at(counts[-1], [index[match.names[detection]] for detection in detections], 1)
        np.add.at(counts[:, -1], [index[match.truth_names[target]] for target in objects], 1)
    return counts
