"""Each object once and whole, wherever the tiles' edges fall."""

import numpy as np
import pytest

from maizedet import UserError
from maizedet.core.boxes import to_corners
from maizedet.core.iou import iou_matrix
from maizedet.core.windows import TileGrid
from maizedet.runtime import Predictor
from support import box
from tile_support import ShapeFinder, lattice, scene


def assert_found_once(result, boxes, least_iou=0.75):
    ious = iou_matrix(to_corners(np.array(boxes, float)), result.boxes)
    assert len(result) == len(boxes)
    assert ious.max(axis=1).min() > least_iou


@pytest.mark.parametrize('seed', range(20))
def test_tiles_cover_the_photo_and_overlap(seed):
    rng = np.random.default_rng(seed)
    size, side = tuple(rng.integers(40, 3000, 2).tolist()), int(rng.integers(100, 900))
    grid, covered = TileGrid(size, side), np.zeros(size[::-1], bool)
    for left, top, width, height in grid.windows:
        assert covered[top : top + height, left : left + width].shape == (min(side, size[1]), min(side, size[0]))
        covered[top : top + height, left : left + width] = True
    assert covered.all()
    assert np.diff(sorted({window.left for window in grid.windows})).max(initial=0) <= 0.8 * side + 8
    points = rng.uniform(0, size, (50, 1, 2))
    assert (((points >= grid.cores[:, :2]) & (points < grid.cores[:, 2:])).all(axis=2).sum(axis=1) == 1).all()


@pytest.mark.parametrize('oriented', [False, True])
@pytest.mark.parametrize('seed', range(8))
def test_objects_of_any_length_up_to_most_of_a_tile(oriented, seed):
    rng = np.random.default_rng(seed)
    boxes = [
        box(*rng.normal((x, y), 3), rng.uniform(14, 85), rng.uniform(14, 24), oriented * rng.uniform(0, 180))
        for x in range(60, 700, 110)
        for y in range(60, 480, 110)
    ]
    (result,) = Predictor(ShapeFinder(oriented), tile=128)(scene((700, 480), boxes))
    assert_found_once(result, boxes, 0.7)
    assert result.tile == 128


@pytest.mark.parametrize('x', range(96, 136, 5))
def test_crossing_and_touching_objects_stay_apart(x):
    crossing = [box(x, 60, 70, 8, 45), box(x, 60, 70, 8, -45)]
    touching = [box(x - 10, 114, 20, 20), box(x + 10, 114, 20, 20), box(x, 170, 90, 12), box(x, 182, 90, 12)]
    (result,) = Predictor(ShapeFinder(True), tile=128)(scene((230, 230), crossing + touching, [0, 1] * 3))
    assert_found_once(result, crossing + touching, 0.7)


@pytest.mark.parametrize('longest', [np.inf, 100], ids=['from its pieces', 'from the whole photo alone'])
@pytest.mark.parametrize('degrees', [0, 30])
def test_an_object_larger_than_a_tile(degrees, longest):
    boxes = [box(300, 250, 330, 60, degrees), box(40, 40, 20, 20)]
    (result,) = Predictor(ShapeFinder(bool(degrees), longest=longest), tile=128)(scene((640, 500), boxes))
    assert_found_once(result, boxes)


def test_blank_tiles_are_not_run():
    pixels, network = np.zeros((1000, 1000, 3), np.uint8), ShapeFinder()
    pixels[:90, :90] = scene((90, 90), [box(40, 40, 20, 20)])
    assert len(Predictor(network, tile=128)(pixels)[0]) == 1
    assert len(network.calls) == 2  # the corner, and the whole photo


def test_only_the_photos_own_edge_cuts_a_box():
    (result,) = Predictor(ShapeFinder(), tile=128)(scene((6400, 128), [box(14, 50, 20, 20), box(6395, 50, 20, 20)]))
    assert result.cut[result.boxes[:, 0].argsort()].tolist() == [False, True]


def test_a_limit_keeps_the_best():
    boxes = [*lattice((400, 200), 64, 8), box(200, 250, 12, 12)]
    (result,) = Predictor(ShapeFinder(best_size=13), tile=128, max_detections=1)(scene((400, 300), boxes))
    assert_found_once(result, boxes[-1:])


@pytest.mark.parametrize('tile', ['big', 8, 2.5, True, '-1'])
def test_a_wrong_tile_is_refused(tile):
    with pytest.raises(UserError, match='auto, off, or a side'):
        Predictor(ShapeFinder(), tile=tile)
