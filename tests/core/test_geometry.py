from math import pi

import numpy as np
import pytest
import shapely

from maizedet.core.boxes import angle_errors, from_corners, to_corners, to_le90
from maizedet.core.iou import iou_matrix, prob_iou
from maizedet.core.letterbox import Letterbox
from maizedet.core.nms import nms
from maizedet.core.postprocess import select_boxes
from support import CORNERS, box, random_boxes, same_corners


def shapely_iou(first, second):
    a, b = shapely.polygons(to_corners(first))[:, None], shapely.polygons(to_corners(second))
    shared = shapely.area(shapely.intersection(a, b))
    return shared / (shapely.area(a) + shapely.area(b) - shared)


def test_a_positive_angle_is_clockwise_on_screen():
    assert to_corners(np.array([box(100, 50, 60, 20, 30)]))[0] == pytest.approx(np.array(CORNERS), abs=0.01)


def test_one_box_has_one_form():
    first, second = to_le90(np.array([box(50, 50, 15, 45, 245), box(50, 50, 45, 15, -25)]))
    assert first == pytest.approx(second)
    assert first == pytest.approx(box(50, 50, 45, 15, -25))


@pytest.mark.parametrize(('degrees', 'expected'), [(89, 89), (90, -90), (91, -89), (-90, -90), (-90 - 1e-14, -90)])
def test_le90_wraps_at_the_vertical(degrees, expected):
    assert to_le90(np.array([box(0, 0, 45, 15, degrees)]))[0] == pytest.approx(box(0, 0, 45, 15, expected))


def test_corners_give_their_box_back_in_any_order():
    rng = np.random.default_rng(0)
    boxes = to_le90(random_boxes(rng, 300, spread=4000))
    shuffled = np.array([corners[rng.permutation(4)] for corners in to_corners(boxes)])
    for found, wanted in zip(to_corners(from_corners(shuffled)), to_corners(boxes), strict=True):
        assert same_corners(found, wanted, 1e-3)


@pytest.mark.parametrize(
    ('first', 'second', 'exact', 'gaussian'),
    [
        (box(0, 0, 60, 15), box(0, 0, 60, 15), 1, 0.9996),
        (box(0, 0, 60, 15), box(0, 5, 60, 15), 0.5, 0.6082),
        (box(0, 0, 60, 15), box(0, 0, 60, 15, 90), 0.1429, 0.2724),
        (box(0, 0, 20, 20), box(0, 0, 20, 20, 45), 0.7071, 0.9996),
        ([10, 20, 40, 10, 0.5], [13, 22, 36, 12, 0.7], 0.6152, 0.7387),
    ],
)
def test_overlaps_of_worked_pairs(first, second, exact, gaussian):
    first, second = np.array([first], float), np.array([second], float)
    assert iou_matrix(to_corners(first), second)[0, 0] == pytest.approx(exact, abs=1e-4)
    assert prob_iou(first, second)[0] == pytest.approx(gaussian, abs=1e-4)


def test_exact_iou_equals_shapely():
    rng = np.random.default_rng(1)
    first, second = random_boxes(rng, 80), random_boxes(rng, 80)
    assert iou_matrix(to_corners(first), second) == pytest.approx(shapely_iou(first, second), abs=1e-9)


def test_exact_iou_with_shared_edges_and_corners():
    rng = np.random.default_rng(2)
    upright = np.column_stack((rng.integers(0, 6, (60, 2)), 2 * rng.integers(1, 4, (60, 2)), np.zeros(60)))
    expected = shapely_iou(upright, upright)
    for angle in (0, pi / 2, 0.7):  # turning the whole scene changes no overlap
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        boxes = np.column_stack((upright[:, :2] @ turn, upright[:, 2:4], np.full(60, angle)))
        assert iou_matrix(to_corners(boxes), boxes) == pytest.approx(expected, abs=1e-9)


def test_angle_error_is_modulo_90_for_squares_only():
    found = np.array([box(0, 0, 40, 40, 80), box(0, 0, 60, 20, 80), box(0, 0, 60, 20, 89)])
    wanted = np.array([box(0, 0, 40, 40, 0), box(0, 0, 60, 20, 0), box(0, 0, 60, 20, -89)])
    assert angle_errors(found, wanted) == pytest.approx([10, 80, 2])


def test_crossing_stems_both_survive_nms():
    stems = np.array([box(100, 100, 100, 10, 45), box(100, 100, 100, 10, -45)])
    assert nms(stems, scores=np.array([0.9, 0.8]), iou_threshold=0.5).tolist() == [0, 1]


def test_one_plant_gives_one_detection():
    twins = np.array([box(51, 50, 17, 31, 10), box(50, 50, 17, 31, 10)])
    assert nms(twins, np.array([0.67, 0.76]), 0.5).tolist() == [1]


def test_a_suppressed_box_suppresses_nothing():
    row = np.array([box(0, 0, 10, 10), box(3, 0, 10, 10), box(6, 0, 10, 10)])
    assert nms(row, np.array([0.9, 0.8, 0.7]), 0.5).tolist() == [0, 2]


@pytest.mark.parametrize('oriented', [False, True])
def test_nms_equals_the_plain_greedy_loop(oriented):
    rng = np.random.default_rng(3)
    boxes, scores, labels = random_boxes(rng, 450, spread=60), rng.random(450), rng.integers(2, size=450)
    boxes[:, 4] *= oriented
    conflicts, expected = (shapely_iou(boxes, boxes) > 0.4) & (labels[:, None] == labels), []
    for index in np.argsort(-scores):
        if not conflicts[index, expected].any():
            expected.append(index)
    assert nms(boxes, scores, 0.4, labels).tolist() == expected
    assert nms(boxes, scores, 0.4, labels, limit=20).tolist() == expected[:20]


def test_a_phone_photo_is_letterboxed_and_keeps_its_angles():
    letterbox = Letterbox(4096, 2304, 640)
    assert (letterbox.scaled_size, letterbox.input_size, letterbox.offset) == ((640, 360), (640, 384), (0, 12))
    assert letterbox.to_photo(np.array([box(320, 192, 100, 10, 45)]))[0] == pytest.approx(box(2048, 1152, 640, 64, 45))


def test_a_margin_surrounds_the_photo_and_is_undone():
    letterbox = Letterbox(416, 416, 320, padding=16)
    assert (letterbox.input_size, letterbox.offset) == ((352, 352), (16, 16))
    assert letterbox.to_photo(np.array([box(176, 176, 320, 320)]))[0] == pytest.approx(box(208, 208, 416, 416))


def test_a_thin_line_survives_a_large_reduction():
    pixels = np.zeros((1024, 1024, 3), np.uint8)
    pixels[:, 64:66] = 255
    assert Letterbox(1024, 1024, 64).apply(pixels)[10, 4, 0] == pytest.approx(255 / 8, abs=2)


def test_a_cell_yields_every_class_that_passes_and_upright_boxes_are_clipped():
    boxes, scores = np.array([[10.0, 32, 40, 20], [50, 32, 8, 8]]), np.array([[0.6, 0.9], [0.2, 0.1]])
    boxes, scores, labels = select_boxes(boxes, scores, Letterbox(128, 128, 64), score_thr=0.5, nms_iou=0.7)
    assert (scores.tolist(), labels.tolist()) == ([0.9, 0.6], [1, 0])
    assert boxes == pytest.approx(np.array([box(30, 64, 60, 40)] * 2))
