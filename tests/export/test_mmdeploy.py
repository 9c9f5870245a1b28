"""Real mmdeploy, in a process of its own: it patches torch and mmdet for good."""

import subprocess
import sys

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

from maizedet import Detector
from support import ROWS_MODEL, assert_same_results

pytest.importorskip('mmdeploy', reason='run `make install-mmdeploy`')

CASES = {
    'pgi_yolo_onnxruntime_static': ROWS_MODEL,
    'pgi_yolo_onnxruntime_dynamic': ROWS_MODEL,
    'mpd_onnxruntime_static': 'mpd_maize-leaf',
    'mpd_onnxruntime_dynamic': 'mpd_maize-leaf',
}


@pytest.fixture(scope='module')
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp('mmdeploy')
    code = f'from maizedet.cli import main\nfor config, model in {CASES}.items():\n'
    code += '    assert main(["export", config, model, "--out", f"{config}.onnx"]) == 0'
    subprocess.run([sys.executable, '-c', code], cwd=folder, check=True)
    return {config: folder / f'{config}.onnx' for config in CASES}


@pytest.mark.parametrize('config', CASES)
def test_the_file_has_standard_operators_and_finds_what_pytorch_finds(files, sample, config):
    assert {node.domain for node in onnx.load(files[config]).graph.node} == {''}
    photo = cv2.imread(str(next((sample / 'val').glob('*.jpg'))))
    threshold = None if 'pgi' in config else 0.005
    found, wanted = Detector(files[config], threshold), Detector(CASES[config], threshold)
    assert found.info.square == ('static' in config)
    wanted.info = found.info
    assert_same_results(found([photo, photo[:, :250]]), wanted([photo, photo[:, :250]]), pixels=0.5, score=0.01)


@pytest.mark.parametrize(('config', 'columns'), [('pgi_yolo_onnxruntime_dynamic', 6), ('mpd_onnxruntime_dynamic', 5)])
def test_a_dynamic_file_takes_a_batch_and_gives_mmdeploys_layout(files, config, columns):
    session, images = (
        onnxruntime.InferenceSession(files[config]),
        np.random.default_rng(0).random((2, 3, 64, 96), np.float32),
    )
    dets, labels = session.run(['dets', 'labels'], {'input': images})
    assert (dets.shape, labels.shape) == ((2, dets.shape[1], columns), (2, dets.shape[1]))
    np.testing.assert_allclose(dets[1, :, -1], session.run(['dets'], {'input': images[1:]})[0][0, :, -1], atol=1e-3)


def test_a_file_gives_every_candidate(files):
    session = onnxruntime.InferenceSession(files['mpd_onnxruntime_dynamic'])
    (labels,) = session.run(['labels'], {'input': np.zeros((1, 3, 384, 384), np.float32)})
    assert labels.shape == (1, 3 * (48**2 + 24**2 + 12**2))


def test_a_config_for_the_other_kind_of_box_is_refused(cli):
    assert 'this model has oriented boxes' in cli('export', 'mpd_onnxruntime_static', ROWS_MODEL, '--out', 'x.onnx').err
