from dataclasses import replace

import numpy as np
import pytest

from maizedet.core.boxes import to_corners
from maizedet.core.images import Header
from maizedet.core.results import Result
from maizedet.labels import Photo, Shape
from maizedet.metrics import evaluate, match_photo
from maizedet.metrics.bootstrap import difference, difference_over_folds, weighted_map, weighted_rates
from maizedet.metrics.units import Units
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


def draws(photos):
    return Units(np.arange(photos), 'photos').draws(200)


def resampled(noise, seeds):
    return np.array([weighted_map(matches(noise, seed), draws(25)) for seed in seeds])


def test_a_weighted_figure_is_the_evaluators_on_repeated_photos():
    found, counts = matches(1.5, 0), draws(25)[:6]
    for weights, value, rates in zip(
        counts, weighted_map(found, counts), weighted_rates(found, counts, 0.4).T, strict=True
    ):
        repeated = [replace(match) for match, count in zip(found, weights, strict=True) for _ in range(count)]
        overall = evaluate(repeated, ['a', 'b'], True, 0.4).overall
        assert [value, *rates] == pytest.approx([overall[key] for key in ('mAP50-95', 'P', 'R', 'F1')])


def test_identical_predictions_differ_by_exactly_nothing():
    gap = difference(resampled(1, range(3)), resampled(1, range(3)), 25)
    assert (gap[:3], gap.verdict) == ((0, 0, 0), 'within noise')


def test_luck_is_told_from_a_real_gain():
    baseline = resampled(3, range(3))
    assert difference(resampled(3, range(3, 6)), baseline, 25).verdict == 'within noise'
    assert difference(resampled(0.3, range(3)), baseline, 25).verdict == 'better'
    assert difference(baseline, resampled(0.3, range(3)), 25).verdict == 'worse'
    assert difference(resampled(0.3, [0]), baseline[:1], 25).verdict == 'one seed, so not known'


def test_a_gain_in_one_video_says_nothing_of_others():
    assert difference(resampled(0.3, range(3)), resampled(3, range(3)), 1).verdict == 'within noise'


def test_a_gain_over_folds_has_the_corrected_t_interval():
    gap = difference_over_folds(np.array([[0.00, 0.02, 0.04], [0.02, 0.02, 0.02]]))
    half = 4.303 * 0.01 * (1 / 3 + 1 / 2) ** 0.5
    assert gap == pytest.approx((0.02, 0.02 - half, 0.02 + half, 6))
