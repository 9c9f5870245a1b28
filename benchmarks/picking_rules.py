"""Two rules for choosing photos to label, which ``data pick`` leaves out as neither has beaten a random choice."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from maizedet import Detector, Result
from maizedet.labels import Photo
from maizedet.models.pooling import pool_features
from maizedet.models.timm_backbone import TimmBackbone
from maizedet.runtime import Predictor

NETWORK, SIDE = 'mobilenetv4_conv_small.e2400_r224_in1k', 224
MOST_ROUNDS, RIDGE = 30, 0.01
# A photo about which the model has no doubt keeps this weight, where the mean doubt adds 1: it may have missed all.
LEAST_WEIGHT, UNFAMILIAR_WEIGHT = 0.25, 3


@torch.inference_mode()
def by_variety(photos: list[Photo], count: int, seed: int) -> list[Photo]:
    """One from each cluster of ImageNet features."""
    backbone, features = TimmBackbone(NETWORK).eval(), []
    backbone.init_weights()
    for photo in photos:
        square = cv2.resize(photo.pixels(SIDE), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        maps = backbone(torch.from_numpy(square).permute(2, 0, 1)[None] / 255)
        features.append(torch.cat(pool_features(backbone, maps, SIDE, padding=0)).numpy())
    chosen = representatives(standardised(np.array(features)), np.ones(len(photos)), count, seed)
    return [photos[index] for index in chosen]


def by_doubt(photos: list[Photo], count: int, seed: int, model: Path) -> list[Photo]:
    """One from each cluster of a model's own features, weighted by its doubts."""
    detector, features, results = Detector(model, threads=1), [], []
    faint = Predictor(detector.network, detector.score_thr / 2)
    for photo in photos:
        letterbox = detector.info.letterbox(photo.header.size)
        outputs = detector.network(letterbox.apply(photo.pixels(detector.info.img_size)), faint.score_thr)
        features.append(outputs[2])
        results.append(faint.finish(photo.name, outputs, letterbox))
    weights = doubt_weights(results, detector.score_thr)
    return [photos[index] for index in representatives(standardised(np.array(features)), weights, count, seed)]


def doubt_weights(results: Sequence[Result], score_thr: float) -> np.ndarray:
    """More for each detection whose score is near the threshold, and for an unfamiliar photo."""
    doubts = np.array([(1 - abs(result.scores / score_thr - 1)).clip(min=0).sum() for result in results])
    unfamiliar = np.array([bool(result.unfamiliar) for result in results])
    return (LEAST_WEIGHT + doubts / max(doubts.mean(), 1e-9)) * np.where(unfamiliar, UNFAMILIAR_WEIGHT, 1)


def standardised(features: np.ndarray) -> np.ndarray:
    """Each column at about unit variance. One that hardly varies stays small, and a missing value becomes the mean."""
    known = np.ma.masked_invalid(features)
    variance = known.var(axis=0).filled(0)
    spread = np.sqrt(variance + RIDGE * variance.mean() + 1e-12)
    return ((known - known.mean(axis=0)).filled(0) / spread).astype(np.float32)


def representatives(points: np.ndarray, weights: np.ndarray, count: int, seed: int) -> list[int]:
    """The point nearest the centre of each of ``count`` clusters, by weighted k-means."""
    if count >= len(points):
        return list(range(len(points)))
    squares = (points**2).sum(axis=1)

    def distances(centres: np.ndarray) -> np.ndarray:
        return (squares[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)).clip(min=0)

    rng, first, nearest = np.random.default_rng(seed), [], np.ones(len(points))
    for _ in range(count):  # k-means++
        chances = weights * (nearest + 1e-9)
        first.append(rng.choice(len(points), p=chances / chances.sum()))
        nearest = np.minimum(nearest if first[1:] else np.inf, distances(points[first[-1:]])[:, 0])

    centres, clusters = points[first], np.full(len(points), -1)
    for _ in range(MOST_ROUNDS):
        earlier, clusters = clusters, distances(centres).argmin(axis=1)
        if (earlier == clusters).all():
            break
        for cluster in np.unique(clusters):
            members = clusters == cluster
            centres[cluster] = np.average(points[members], axis=0, weights=weights[members])

    chosen: list[int] = []
    for column in distances(centres).T:
        column[chosen] = np.inf
        chosen.append(int(column.argmin()))
    return sorted(chosen)
