"""Which of a network's candidates are reported."""

from types import SimpleNamespace

import numpy as np
import pytest
import shapely

from maizedet.core.boxes import to_corners
from maizedet.core.letterbox import Letterbox
from maizedet.core.nms import nms
from maizedet.core.postprocess import detection_limit, select_boxes
from maizedet.runtime import ModelInfo, Predictor
from support import box, random_boxes


def predicted(boxes, scores, score_thr=None, **options):
    """From a network that gives these candidates for a 640 x 640 photo."""
    boxes, scores = np.array(boxes, float), np.array(scores)
    oriented = boxes.shape[1] == 5
    info = ModelInfo(list('abc'[: scores.shape[1]]), oriented, 640, 0.5 if oriented else 0.7, 0.25)
    predictor = Predictor(SimpleNamespace(info=info), score_thr, **options)
    return predictor.finish('a.jpg', (boxes, scores), Letterbox(640, 640, 640))


@pytest.mark.parametrize(
    ('boxes', 'scores'),
    [
        ([[99, 99, 80, 40]], [[0.6, 0.9, 0.3]]),
        ([[99, 99, 80, 40], [103, 100, 80, 40]], [[0.6, 0, 0.3], [0, 0.9, 0]]),
        ([box(99, 99, 80, 40, 30), box(101, 100, 80, 40, 33)], [[0.6, 0, 0.3], [0, 0.9, 0]]),
    ],
    ids=['one cell', 'neighbouring cells', 'oriented'],
)
def test_one_object_gets_its_best_class(boxes, scores):
    assert predicted(boxes, scores).names == ['b']
    assert predicted(boxes, scores, all_classes=True).names == ['b', 'a', 'c']


@pytest.mark.parametrize(
    'boxes',
    [[[100, 100, 40, 80], [100, 110, 50, 60]], [box(99, 99, 90, 20, 45), box(99, 99, 90, 20, -45)]],
    ids=['a rider and a bicycle at IoU 0.63', 'crossing stems with one envelope'],
)
def test_two_objects_that_overlap_both_stay(boxes):
    assert predicted(boxes, [[0.9, 0], [0, 0.8]]).names == ['a', 'b']


@pytest.mark.parametrize('columns', [4, 5])
def test_the_default_output_follows_from_the_one_for_map(columns):
    rng = np.random.default_rng(0)
    boxes, scores = random_boxes(rng, 400, spread=80)[:, :columns], rng.random((400, 3))
    everything = predicted(boxes, scores, 0.001, all_classes=True)
    for threshold in (0.1, 0.5, 0.9):
        direct, derived = predicted(boxes, scores, threshold), everything.at_threshold(threshold)
        assert (direct.names, direct.scores.tolist()) == (derived.names, derived.scores.tolist())
        assert 0 < len(direct) < (everything.scores >= threshold).sum()


def test_everything_past_the_threshold_is_reported():
    centres = np.mgrid[2:640:3, 2:640:4].reshape(2, -1).T
    boxes = np.column_stack((centres, np.full((len(centres), 2), 2)))
    assert len(predicted(boxes, np.full((len(boxes), 1), 0.9))) == 213 * 160 > 30_000


@pytest.mark.parametrize('across_labels', [False, True])
@pytest.mark.parametrize('oriented', [False, True])
def test_nms_of_thousands_equals_the_plain_greedy_loop(oriented, across_labels):
    rng = np.random.default_rng(1)
    boxes, scores, labels = random_boxes(rng, 3000, spread=700), rng.random(3000), rng.integers(2, size=3000)
    boxes[:, 4] *= oriented
    boxes[::100, 2:4] *= 12
    polygons, expected = shapely.polygons(to_corners(boxes)), []
    tree, kept = shapely.STRtree(polygons), np.zeros(3000, bool)
    for index in np.argsort(-scores):
        near = tree.query(polygons[index])
        rivals = polygons[near[kept[near] & ((labels[near] == labels[index]) != across_labels)]]
        shared = shapely.area(shapely.intersection(rivals, polygons[index]))
        if not (shared / (shapely.area(rivals) + polygons[index].area - shared) > 0.3).any():
            kept[index] = True
            expected.append(index)
    assert 1000 < len(expected) < 2800
    assert nms(boxes, scores, 0.3, labels, across_labels=across_labels).tolist() == expected


def test_a_limit_is_filled_even_where_the_best_candidates_are_all_one_object():
    boxes = np.array([[50.0, 50, 20, 20]] * 500 + [[100, 50, 20, 20], [150, 50, 20, 20]])
    scores = np.linspace(0.9, 0.1, 502)[:, None]
    placement = SimpleNamespace(width=200, height=100, to_photo=lambda boxes: boxes)
    assert select_boxes(boxes, scores, placement, 0.001, 0.7, max_detections=2)[0][:, 0].tolist() == [50, 100]


def test_the_limit_for_map_follows_the_most_crowded_photo():
    assert [detection_limit(counts) for counts in ([], [3, 20], [3, 360, 20])] == [300, 300, 1440]
