"""Where a box stands, and whether the frame cuts it."""

import numpy as np
import pytest
import shapely

from maizedet.core.boxes import stem_feet, to_corners, to_le90
from maizedet.core.results import Result
from support import box


def feet(boxes):
    return stem_feet(to_le90(np.array(boxes, float)), oriented=True)


def result_of(*boxes, size=(200, 100), oriented=True):
    return Result('a.jpg', *size, ['rsj'] * len(boxes), np.ones(len(boxes)), to_corners(np.array(boxes)), oriented)


def test_a_box_without_a_clear_long_side_stands_on_its_bottom():
    points, leans = feet([box(0, 0, 40, 41), box(0, 0, 41, 40), box(0, 0, 40, 40, 45), box(0, 0, 44, 40, 30)])
    assert points == pytest.approx(np.array([[0, 20.5], [0, 20], [0, 28.284], [0, 23.094]]), abs=1e-3)
    assert leans.tolist() == [0] * 4


def test_swapping_nearly_equal_sides_moves_the_point_little_at_every_angle():
    (one, lean), (other, other_lean) = (
        feet([box(0, 0, *sides, degrees) for degrees in range(360)]) for sides in ((40, 41), (41, 40))
    )
    assert np.hypot(*(one - other).T).max() < 0.71
    assert (lean == other_lean).all()


@pytest.mark.parametrize('column', [2, 3, 4], ids=['width', 'height', 'angle'])
@pytest.mark.parametrize(('width', 'height'), [(40, 40), (48, 40), (60, 40), (72, 40), (100, 15)])
def test_the_point_and_the_lean_never_jump(width, height, column):
    rng = np.random.default_rng(width)
    start = np.array([box(0, 0, width, height, degrees) for degrees in (*range(0, 180, 15), *rng.uniform(0, 360, 9))])
    sweep = np.linspace(-np.pi, np.pi, 3601) if column == 4 else np.linspace(-10, 60, 701)  # 0.1 degree or pixel
    for one in start:
        path = np.tile(one, (len(sweep), 1))
        path[:, column] += sweep
        points, leans = feet(path)
        assert np.hypot(*np.diff(points, axis=0).T).max() < 1.5
        assert np.abs(np.diff(np.abs(leans))).max() < 6
        lying = np.abs(np.sin(to_le90(path)[1:, 4])) < 0.01
        assert np.abs(np.diff(leans))[~lying].max(initial=0) < 6


def test_a_clear_stem_stands_on_the_middle_of_its_lower_short_edge():
    rng = np.random.default_rng(0)
    widths, leans = rng.uniform(5, 40, 500), rng.uniform(-75, 75, 500)
    boxes = np.column_stack((rng.random((500, 2)), widths, widths * rng.uniform(1.8, 9, 500), np.radians(leans)))
    points, measured = feet(boxes)
    assert points == pytest.approx(to_corners(boxes)[:, 2:].mean(axis=1))
    assert measured == pytest.approx(leans)


def test_a_lying_stem_stands_on_its_lower_side_and_is_not_called_vertical():
    points, leans = feet([box(0, 0, 100, 20)])
    assert (*points[0], abs(leans[0])) == pytest.approx((0, 10, 90))


def test_the_point_is_in_the_lower_half_of_its_box():
    rng = np.random.default_rng(1)
    boxes = np.column_stack((np.zeros((2000, 2)), rng.uniform(2, 90, (2000, 2)), rng.uniform(-4, 4, 2000)))
    points = feet(boxes)[0]
    assert shapely.distance(shapely.polygons(to_corners(boxes)), shapely.points(points)).max() < 1e-9
    assert (points[:, 1] > 0).all()


@pytest.mark.parametrize(
    ('one', 'cut'),
    [
        (box(100, 50, 20, 60), False),
        (box(10, 50, 20, 60), True),
        (box(189.5, 50, 20, 60), True),
        (box(187, 50, 20, 60), False),
        (box(100, 30, 20, 60), True),
        (box(100, 85, 20, 60), True),
        (box(100, 74, 60, 20, 45), True),
        (box(100, 74, 60, 20, 10), False),
    ],
)
def test_a_box_that_reaches_the_edge_is_cut(one, cut):
    assert result_of(one).to_dict()['detections'][0]['cut'] is cut


def test_the_tolerance_grows_with_the_photo_and_the_box():
    boxes = box(55, 900, 100, 100), box(60, 900, 100, 100), box(1015, 900, 2000, 100), box(1030, 900, 2000, 100)
    assert result_of(*boxes, size=(4000, 3000), oriented=False).cut.tolist() == [True, False, True, False]


def test_no_ground_point_lies_outside_the_frame():
    result = result_of(box(100, 90, 20, 60), box(5, 50, 20, 60, 30))
    assert result.ground_points == pytest.approx(np.array([[100, 100], [0, 75.98]]), abs=0.01)


def test_a_result_without_a_frame_makes_no_claim_about_it():
    (record,) = result_of(box(100, 90, 20, 60), size=(0, 0)).to_dict(ground_points=True)['detections']
    assert ('cut' in record, record['ground_point']) == (False, [100, 120])
