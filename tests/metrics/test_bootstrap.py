from dataclasses import replace

import numpy as np
import pytest

from maizedet.core.boxes import to_corners
from maizedet.core.images import Header
from maizedet.core.results import Result
from maizedet.labels import Photo, Shape
from maizedet.metrics import evaluate, match_photo
from maizedet.metrics.bootstrap import difference, draws, weighted_map
from support import random_boxes


def matches(noise, seed):
    truth_rng, rng, found = np.random.default_rng(0), np.random.default_rng(seed), []
    for index in range(25):
        boxes, names = random_boxes(truth_rng, 4), truth_rng.choice(['a', 'b'], 4).tolist()
        shapes = [Shape(name, ring.tolist(), 'oriented') for name, ring in zip(names, to_corners(boxes), strict=True)]
        shapes[0] = shapes[0]._replace(crowd=index % 5 == 0)
        corners = np.concatenate(
            (to_corners(boxes) + rng.normal(0, noise, (4, 1, 2)), to_corners(random_boxes(rng, 4)))
        )
        result = Result(str(index), 200, 200, names * 2, rng.random(8), corners)
        found.append(match_photo(result, Photo(str(index), None, Header((200, 200)), shapes), True))
    return found


def resampled(noise, seeds):
    return np.array([weighted_map(matches(noise, seed), draws(25)[:200]) for seed in seeds])


def test_a_weighted_figure_is_the_evaluators_on_repeated_photos():
    found, counts = matches(1.5, 0), draws(25)[:6]
    for weights, value in zip(counts, weighted_map(found, counts), strict=True):
        repeated = [replace(match) for match, count in zip(found, weights, strict=True) for _ in range(count)]
        assert value == pytest.approx(evaluate(repeated, ['a', 'b'], True).overall['mAP50-95'])


def test_identical_predictions_differ_by_exactly_nothing():
    gap = difference(resampled(1, range(3)), resampled(1, range(3)))
    assert (gap[:3], gap.verdict) == ((0, 0, 0), 'within noise')


def test_luck_is_told_from_a_real_gain():
    baseline = resampled(3, range(3))
    assert difference(resampled(3, range(3, 6)), baseline).verdict == 'within noise'
    assert difference(resampled(0.3, range(3)), baseline).verdict == 'better'
    assert difference(baseline, resampled(0.3, range(3))).verdict == 'worse'
    assert difference(resampled(0.3, [0]), baseline[:1]).verdict == 'one seed, so not known'
