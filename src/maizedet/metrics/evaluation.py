"""Figures for a set of photos: COCO's average precision, and precision and recall at one score threshold."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from maizedet.core.errors import UserError

from .matching import PhotoMatch
from .photo_rates import PhotoRates, photo_rates, share

FORMAT_VERSION = 1
RECALLS = np.linspace(0, 1, 101)
# Evenly spaced in logits, so that a briefly trained model with low scores gets a fitting threshold too.
CANDIDATE_THRESHOLDS = (1 / (1 + np.exp(-np.linspace(-6.9, 4.6, 231)))).round(4)
FALLBACK_THRESHOLD = 0.25
RATES = ('P', 'R', 'F1')
ERRORS = {'angle_error': 'angle_errors', 'point_error': 'point_errors'}
COLUMNS = ('names', 'scores', 'hits', 'prob_hits', 'ignored', 'counted', 'partners', 'duplicates', *ERRORS.values())

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Evaluation:
    """Figures run from 0 to 1; angles are in degrees, and ground points' errors in pixels of the photo.

    ``overall`` is the mean over the classes that have objects, with the false alarms of the other classes shared
    among them. ``confusion`` counts labelled classes by row and predicted ones by column, with the background last.
    ``photo_rates`` are by class, as that function describes. ``flagged_backgrounds`` of the ``backgrounds``, which are
    the photos without objects, got a detection. Where no photo has an object, P, R, F1 and mAP are None.
    """

    photos: int
    oriented: bool
    score_thr: float
    overall: Figures
    by_class: dict[str, Figures]
    precision_curves: dict[str, np.ndarray]
    confusion_classes: list[str]
    confusion: np.ndarray
    photo_rates: PhotoRates
    backgrounds: int
    flagged_backgrounds: int

    @property
    def false_alarm_rate(self) -> float | None:
        return share(self.flagged_backgrounds, self.backgrounds)

    def to_dict(self) -> dict[str, Any]:
        method = {
            'iou': f'exact, on {"oriented" if self.oriented else "axis-aligned"} boxes',
            'interpolation': 'COCO, 101 recall points',
            'score_thr': self.score_thr,
        }
        confusion = {'classes': self.confusion_classes, 'counts': self.confusion.tolist()}
        header = {'format_version': FORMAT_VERSION, **self.overall, 'photos': self.photos}
        by_photo = {
            'false_alarm_rate': self.false_alarm_rate,
            'background_photos': self.backgrounds,
            'flagged_background_photos': self.flagged_backgrounds,
            'photo_rates': self.photo_rates,
        }
        return {**header, **method, **by_photo, 'classes': self.by_class, 'confusion': confusion}


def precision_curve(hits: np.ndarray, objects: int) -> np.ndarray:
    """The best precision at or beyond each of 101 recalls, for detections by falling score."""
    found = hits.cumsum()
    precision = np.maximum.accumulate((found / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return np.append(precision, 0.0)[np.searchsorted(found / objects, RECALLS)]


def precision_curves(hits: np.ndarray, ignored: np.ndarray, objects: int) -> np.ndarray:
    """One for each IoU threshold, from (detections, thresholds). A hit is never ignored."""
    return np.array([precision_curve(row[row | ~skip], objects) for row, skip in zip(hits.T, ignored.T, strict=True)])


class _RankedClass:
    """One class's detections over all photos, by falling score."""

    def __init__(self, columns: dict[str, np.ndarray], name: str, objects: int) -> None:
        rows = np.flatnonzero(columns['names'] == name)
        rows = rows[np.argsort(-columns['scores'][rows], kind='stable')]
        self.columns = {key: values[rows] for key, values in columns.items()}
        self.objects = objects

    def curves(self, key: str) -> np.ndarray:
        return precision_curves(self.columns[key], self.columns['ignored'], self.objects)

    def counts(self, thresholds: np.ndarray) -> np.ndarray:
        """The numbers of hits and of all detections at each threshold, among each object's best class."""
        counted = self.columns['counted']
        passing = np.searchsorted(-self.columns['scores'][counted], -thresholds, side='right')
        return np.stack((np.append(0, (self.columns['partners'][counted] >= 0).cumsum())[passing], passing))


def _precision_recall_f1(hits: np.ndarray, detections: np.ndarray, objects: np.ndarray | int) -> np.ndarray:
    return np.stack((hits / np.maximum(detections, 1), hits / objects, 2 * hits / (detections + objects)))


def mean_rates(hits: np.ndarray, detections: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Overall precision, recall and F1 for each column of counts, which have a row for each class.

    A class without objects has only false alarms. As a class of its own in the mean, a single one would cost as much
    as a thousand. So they are added to the other classes' detections, in proportion to those.
    """
    labelled = objects > 0
    growth = detections.sum(axis=0) / np.maximum((detections * labelled).sum(axis=0), 1)
    rates = _precision_recall_f1(hits, detections * growth, np.maximum(objects, 1))
    return rates.sum(axis=1) / labelled.sum(axis=0)  # a class without objects has no hits, and adds nothing


def _class_means(classes: list[_RankedClass], thresholds: np.ndarray) -> np.ndarray:
    hits, detections = np.stack([one.counts(thresholds) for one in classes], axis=1)
    return mean_rates(hits, detections, np.array([[one.objects] for one in classes]))


def _best_threshold(classes: list[_RankedClass], cut_at: float) -> float:
    """The middle of the best stretch of the smoothed overall F1, above the scores that a limit has cut."""
    f1 = _class_means(classes, CANDIDATE_THRESHOLDS)[2] * (cut_at < CANDIDATE_THRESHOLDS)
    if not f1.any():
        return FALLBACK_THRESHOLD
    smooth = np.convolve(np.pad(f1, 2, mode='edge'), np.ones(5) / 5, mode='valid') * (f1 > 0)
    best = np.flatnonzero(smooth >= smooth.max() - 1e-12)
    return float(CANDIDATE_THRESHOLDS[best[len(best) // 2]])


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def _hit_quality(columns: dict[str, np.ndarray], score_thr: float, oriented: bool) -> Figures:
    passing = columns['scores'] >= score_thr
    hits = passing & (columns['partners'] >= 0)
    errors = {name: _mean(columns[key][hits]) for name, key in ERRORS.items() if oriented}
    return {**errors, 'duplicates': int(columns['duplicates'][passing].sum())}


def evaluate(
    matches: list[PhotoMatch],
    classes: list[str],
    oriented: bool,
    score_thr: float | None = None,
    max_detections: int | None = None,
) -> Evaluation:
    """mAP from all detections, and the other figures from each object's best class.

    Without ``score_thr``, takes the threshold with the best F1 on these very photos. If each photo's detections were
    cut to ``max_detections``, that is one which none of the dropped ones would have passed. Only
    choosing a threshold needs a labelled object.
    """
    objects = Counter(name for match in matches for name in match.truth_names)
    if not matches or (score_thr is None and not objects):
        raise UserError(f'there is nothing to score: the {len(matches)} photos have no labelled object')
    columns = {key: np.concatenate([getattr(match, key) for match in matches]) for key in COLUMNS}
    classes = list(dict.fromkeys([*classes, *sorted({*objects, *columns['names']})]))
    ranked = {name: _RankedClass(columns, name, objects[name]) for name in classes}
    if score_thr is None:
        cut_at = max((match.scores[-1] for match in matches if len(match.scores) == max_detections), default=0)
        score_thr = _best_threshold(list(ranked.values()), cut_at)

    overlaps = {'': 'hits', 'ProbIoU_': 'prob_hits'} if oriented else {'': 'hits'}
    map_keys = [prefix + key for prefix in overlaps for key in ('mAP50', 'mAP50-95')]
    by_class: dict[str, Figures] = {}
    curves_at_half, average_precisions = {}, []
    for name, one in ranked.items():
        hits, detections = one.counts(np.array([score_thr]))[:, 0]
        row: Figures = {'objects': one.objects, **dict.fromkeys((*RATES, *map_keys))}
        if one.objects:
            curves = [one.curves(key) for key in overlaps.values()]
            curves_at_half[name] = curves[0][0]
            average_precisions.append([float(part.mean()) for curve in curves for part in (curve[0], curve)])
            row.update(zip(RATES, _precision_recall_f1(hits, detections, one.objects).tolist(), strict=True))
            row.update(zip(map_keys, average_precisions[-1], strict=True))
        elif detections:
            row['P'] = 0.0
        by_class[name] = {
            **row,
            **_hit_quality(one.columns, score_thr, oriented),
            'false_alarms': int(detections - hits),
        }

    overall: Figures = {'objects': objects.total(), **dict.fromkeys((*RATES, *map_keys))}
    if objects:
        means = _class_means(list(ranked.values()), np.array([score_thr]))[:, 0]
        overall.update(zip(RATES, means.tolist(), strict=True))
        overall.update(zip(map_keys, np.mean(average_precisions, axis=0).tolist(), strict=True))
    overall.update(_hit_quality(columns, score_thr, oriented))
    backgrounds = [match for match in matches if match.is_background]
    return Evaluation(
        photos=len(matches),
        oriented=oriented,
        score_thr=score_thr,
        overall=overall,
        by_class=by_class,
        precision_curves=curves_at_half,
        confusion_classes=classes,
        confusion=_confusion(matches, classes, score_thr),
        photo_rates=photo_rates(matches, classes, score_thr),
        backgrounds=len(backgrounds),
        flagged_backgrounds=sum(bool(match.reported(score_thr)) for match in backgrounds),
    )


def _confusion(matches: list[PhotoMatch], classes: list[str], score_thr: float) -> np.ndarray:
    """Hits are paired first, so that the diagonal agrees with precision and recall."""
    index, counts = {name: position for position, name in enumerate(classes)}, np.zeros((len(classes) + 1,) * 2, int)
    for match in matches:
        counted = (match.scores >= score_thr) & match.counted
        detections, objects = set(np.flatnonzero(counted).tolist()), set(range(len(match.truth_names)))
        for detection, target in match.pairs.tolist():
            if detection in detections and target in objects:
                counts[index[match.truth_names[target]], index[match.names[detection]]] += 1
                detections.remove(detection)
                objects.remove(target)
        np.add.at(counts[-1], [index[match.names[detection]] for detection in detections], 1)
        np.add.at(counts[:, -1], [index[match.truth_names[target]] for target in objects], 1)
    return counts
