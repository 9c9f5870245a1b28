from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from maizedet import Camera
from maizedet.api.calibration import calibrate
from row_simulator import PAPERS_CAMERA, SIZE, project
from support import save_photo, write

RECTANGLE = np.array([[0.2, -0.15], [0.2, 0.15], [0.55, 0.2], [0.55, -0.2]])
CHECKED = np.array([[0.25, 0], [0.4, -0.1], [0.5, 0.15]])


def marked(camera, ground=RECTANGLE, origin=(0, 0), noise=0.0, change=lambda table: table):
    save_photo(Path('photo.jpg'), SIZE)
    pixels = project(camera, ground) + np.random.default_rng(0).normal(0, noise, ground.shape)
    rows = change(np.column_stack((pixels, ground - origin)))
    return write(Path('points.csv'), 'x,y,along_m,across_m\n' + ''.join(','.join(map(str, row)) + '\n' for row in rows))


def worst_error(true_camera, ground=CHECKED):
    return abs(Camera.load(Path('camera.yaml')).view(*SIZE).to_ground(project(true_camera, ground)) - ground).max()


@pytest.mark.parametrize(
    'camera', [PAPERS_CAMERA, Camera(0.45, 55, 900, 8, roll_deg=-12), Camera(0.5, 50, 600, roll_deg=180)]
)
def test_four_points_give_the_camera_whatever_their_origin(cli, camera):
    run = cli('calibrate', 'photo.jpg', '--points', marked(camera, origin=(0.2, -0.15)), '--out', 'camera.yaml')
    found = Camera.load(Path('camera.yaml'))
    assert (run.status, 'over -0.200 m along and +0.150 m across' in run.err) == (0, True)
    assert (found.height_m, found.focal_px) == pytest.approx((camera.height_m, camera.focal_px), rel=0.005)
    assert (found.tilt_deg, found.yaw_deg, abs(found.roll_deg)) == pytest.approx(
        (camera.tilt_deg, camera.yaw_deg, abs(camera.roll_deg)), abs=0.2
    )
    assert worst_error(camera) < 0.001


def test_the_error_is_reported_in_centimetres():
    ground = np.stack(np.meshgrid([0.2, 0.35, 0.5], [-0.15, 0, 0.15]), 2).reshape(-1, 2)
    off_by_2_cm = np.eye(9)[4][:, None] * (0, 0, 0, 0.02)
    fit = calibrate(
        'photo.jpg', points=marked(PAPERS_CAMERA, ground, change=lambda rows: rows + off_by_2_cm), out='camera.yaml'
    )
    assert (fit.errors_cm.argmax(), fit.errors_cm.max()) == (4, pytest.approx(1.75, abs=0.25))
    assert f'{fit.error_cm:.2f} cm at the 9 points' in Path('camera.yaml').read_text()


@pytest.mark.parametrize('height', [None, 0.9])
def test_straight_down_the_ground_is_right_and_the_height_is_not_invented_silently(height):
    camera, ground = Camera(0.9, 90, 1100), RECTANGLE - (0.35, 0)
    fit = calibrate('photo.jpg', points=marked(camera, ground, noise=0.3), height=height, out='camera.yaml')
    seen = fit.camera.view(*SIZE).to_ground(project(camera, ground))
    np.testing.assert_allclose(np.diff(seen, axis=0), np.diff(ground, axis=0), atol=0.002)
    assert fit.focal_is_assumed == (height is None) == ('assumed' in str(fit))
    assert height is None or fit.camera.focal_px == pytest.approx(1100, rel=0.02)


def test_many_points_give_a_wide_lenses_distortion():
    camera = Camera(0.5, 55, 600, distortion=(-0.15, 0, 0, 0))
    ground = np.stack(np.meshgrid([0.15, 0.3, 0.5, 0.8], [-0.35, -0.1, 0.1, 0.35]), 2).reshape(-1, 2)
    fit = calibrate('photo.jpg', points=marked(camera, ground, noise=0.2), out='camera.yaml')
    assert (fit.camera.distortion[0], worst_error(camera)) == (
        pytest.approx(-0.15, abs=0.02),
        pytest.approx(0, abs=0.004),
    )


@pytest.mark.parametrize(
    ('yaw', 'facing', 'corners'),
    [(5, 'ahead', '7x5'), (-5, 'ahead', '5x7'), (85, 'right', '7x5'), (175, 'behind', '7x5')],
)
def test_a_chessboard_on_the_soil(cli, yaw, facing, corners):
    camera, turn = replace(PAPERS_CAMERA, yaw_deg=yaw, roll_deg=3), np.exp(1j * np.radians(round(yaw / 90) * 90))
    outline = np.array([0.18 - 0.12j, 0.18 + 0.12j, 0.36 + 0.12j, 0.36 - 0.12j]) * turn
    board = np.kron(np.indices((6, 8)).sum(axis=0) % 2 * 220 + 15, np.ones((60, 60))).astype(np.uint8)
    pixels = 2 * project(camera, np.column_stack((outline.real, outline.imag))) - 0.5
    warp = cv2.getPerspectiveTransform(np.float32([[0, 0], [480, 0], [480, 360], [0, 360]]) - 0.5, np.float32(pixels))
    photo = cv2.warpPerspective(board, warp, (1920, 1440), borderValue=235)
    cv2.imwrite('board.png', cv2.resize(photo, SIZE, interpolation=cv2.INTER_AREA))
    run = cli(
        'calibrate', 'board.png', '--chessboard', corners, '--square', 0.03, '--facing', facing, '--out', 'camera.yaml'
    )
    checked = (CHECKED @ (1, 1j)) * turn
    assert (run.status, worst_error(camera, np.column_stack((checked.real, checked.imag))) < 0.003) == (0, True)


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        (lambda rows: rows[:3], 'at least four'),
        (lambda rows: rows * (1, 1, 1, -1), 'mirrored'),
        (lambda rows: rows * (1, 1, 100, 100), '30 m high; give their distances in metres'),
        (lambda rows: np.vstack((rows, [480, 360, 0.45, 0])), 'fits these points'),
        (lambda rows: rows * (3, 1, 1, 1), 'outside the photo'),
        (lambda rows: rows * (1, 1, 1, 0) + np.arange(4)[:, None] * (0, 0, 0.01, 0), 'on one line'),
        (lambda rows: np.column_stack((rows[[1, 0, 2, 3], :2], rows[:, 2:])), 'swapped'),
    ],
)
def test_points_that_no_camera_fits_write_no_file(cli, change, message):
    run = cli('calibrate', 'photo.jpg', '--points', marked(PAPERS_CAMERA, change=change), '--out', 'camera.yaml')
    assert (run.status, message in run.err, Path('camera.yaml').exists()) == (1, True, False), run.err


def test_a_camera_file_that_was_written_by_hand_is_kept(cli):
    words = 'calibrate', 'photo.jpg', '--points', marked(PAPERS_CAMERA), '--out'
    assert (cli(*words, 'camera.yaml').status, cli(*words, 'camera.yaml').status) == (0, 0)
    assert (cli(*words, write(Path('mine.yaml'), 'height_m: 1')).status, Path('mine.yaml').read_text()) == (
        1,
        'height_m: 1',
    )
    assert (
        'no chessboard of 9 x 6'
        in cli('calibrate', 'photo.jpg', '--chessboard', '9x6', '--square', 0.03, '--out', 'b').err
    )
