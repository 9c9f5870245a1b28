from math import radians, tan
from pathlib import Path

import numpy as np
import pytest

from maizedet import Camera, Result, UserError
from maizedet.core.boxes import to_corners
from maizedet.core.images import Header
from maizedet.labels import Photo, Shape
from maizedet.metrics import evaluate, match_photo
from row_simulator import PAPERS_CAMERA, SIZE, project
from support import box, save_photo, write

PLAIN = 'height_m: 0.3\ntilt_deg: 45\nfocal_px: 750\n'


def result_of(*boxes, oriented=True):
    return Result(
        'a.jpg', 200, 200, ['rsj'] * len(boxes), np.ones(len(boxes)), to_corners(np.array(boxes, float)), oriented
    )


@pytest.mark.parametrize(
    ('stem', 'point', 'lean'),
    [
        (box(100, 100, 60, 20, 90), (100, 130), 0),
        (box(100, 100, 20, 60, 0), (100, 130), 0),
        (box(100, 100, 60, 20, -60), (85, 125.98), 30),
        (box(100, 100, 20, 60, 150), (115, 125.98), -30),
    ],
)
def test_the_ground_point_is_the_middle_of_the_lower_short_edge(stem, point, lean):
    (found,) = result_of(stem).to_dict(ground_points=True)['detections']
    assert (*found['ground_point'], found['lean_deg']) == pytest.approx((*point, lean), abs=0.01)


def test_an_upright_box_stands_on_its_bottom_edge_however_wide():
    assert result_of(box(100, 100, 60, 20), oriented=False).ground_points.tolist() == [[100, 110]]


def test_the_evaluator_reports_the_points_error():
    truth = Shape('rsj', result_of(box(100, 100, 60, 20, 90)).corners[0].tolist(), 'oriented')
    match = match_photo(result_of(box(103, 102, 64, 20, 90)), Photo('a.jpg', None, Header((200, 200)), [truth]), True)
    assert evaluate([match], ['rsj'], True).overall['point_error'] == pytest.approx(5)


def test_hand_worked_points():
    pixels = np.array(
        [[480, 360], [480 + 750, 360], [480, 360 + 750 * tan(radians(15))], [480, 360 - 750], [480, -900]]
    )
    wanted = [[0.3, 0], [0.3, 0.3 * 2**0.5], [0.3 / 3**0.5, 0], [np.nan] * 2, [np.nan] * 2]
    np.testing.assert_allclose(PAPERS_CAMERA.view(*SIZE).to_ground(pixels), wanted, atol=1e-9)
    sideways = Camera(0.3, 45, 750, yaw_deg=90).view(*SIZE)
    np.testing.assert_allclose(sideways.to_ground(pixels[:2]), [[0, 0.3], [-0.3 * 2**0.5, 0.3]], atol=1e-9)


@pytest.mark.parametrize('seed', range(20))
def test_the_projection_agrees_with_opencvs(seed):
    rng = np.random.default_rng(seed)
    lens = tuple(rng.uniform(-1, 1, 5) * (0.15, 0.03, 0.003, 0.003, 0.003)) if seed % 2 else None
    camera = Camera(*rng.uniform((0.2, 25, 700, -180), (1.5, 90, 1200, 180)), tuple(rng.normal((480, 360), 20)), lens)
    view, pixels = camera.view(*SIZE), rng.uniform((0, 200), SIZE, (50, 2))
    ground = view.to_ground(pixels)
    np.testing.assert_allclose(project(camera, ground), pixels, atol=0.01)
    np.testing.assert_allclose(view.to_pixels(ground), pixels, atol=0.01)
    if not lens:
        moved = np.stack([view.to_ground(pixels + step) - ground for step in 1e-4 * np.eye(2)], axis=2) / 1e-4
        np.testing.assert_allclose(view.ground_per_pixel(ground), moved, atol=1e-7)


def test_a_camera_file_follows_the_frames_size():
    text = f'\ufeff{PLAIN}principal_point: [500, 350]  # measured\nimage_size: [960, 720]\n'.replace('\n', '\r\n')
    camera, pixel = Camera.load(write(Path('camera.yaml'), text)), np.array([[700.0, 500]])
    np.testing.assert_allclose(camera.view(480, 360).to_ground(pixel / 2), camera.view(*SIZE).to_ground(pixel))
    with pytest.raises(UserError, match='not the shape'):
        camera.view(720, 960)


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        (PLAIN.replace('0.3', '30'), 'height_m is 30; it must be from 0.05 to 10, in metres'),
        (PLAIN.replace('0.3', '0,3'), 'use a decimal point'),
        (PLAIN.replace('45', '-45'), 'degrees down from level'),
        (PLAIN.replace('750', '4.7'), 'not millimetres'),
        (PLAIN.replace('750', '.nan'), 'focal_px'),
        (PLAIN.replace('tilt_deg: 45\n', ''), 'tilt_deg must be given'),
        (PLAIN + 'yaw: 90', 'no setting yaw'),
        (PLAIN + 'distortion: [0.1]', 'needs 4 or 5 or 8'),
        (PLAIN + 'principal_point: 480', 'must be a list'),
        ('', 'has lines such as'),
    ],
)
def test_an_absurd_camera_is_refused(text, message):
    with pytest.raises(UserError, match=f'camera.yaml: .*{message}'):
        Camera.load(write(Path('camera.yaml'), text))


def test_the_grid_lies_where_the_ground_does(cli):
    from PIL import Image

    save_photo(Path('photo.png'), pixels=np.zeros((720, 960, 3), np.uint8))
    assert cli('grid', 'photo.png', '--camera', write(Path('camera.yaml'), PLAIN), '--out', 'grid.jpg').status == 0
    on_line, between = project(PAPERS_CAMERA, np.array([[0.3, 0.05], [0.25, 0.05]])).round().astype(int).tolist()
    with Image.open('grid.jpg') as picture:
        assert picture.getpixel(between)[0] < 30 < 120 < picture.getpixel(on_line)[0]
