"""``export --layout yolo``, read as another tool would: by OpenCV's dnn, with a decoder that follows the docs."""

import ast
import re
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import yaml

import maizedet
from maizedet import Detector
from support import ROWS_MODEL, assert_same_results, on_the_board, same_corners, untrained, write


@pytest.fixture(scope='module')
def rows_yaml(made_once):
    def export(folder):
        maizedet.export_model(ROWS_MODEL, folder / '北区 rows.onnx', layout='yolo', threads=1)

    return made_once('yolo-layout', export) / '北区 rows.yaml'


def detect_with_opencv(yaml_path, bgr, side):
    """Each detection's class, score and corners. Nothing of maizedet's is used."""
    settings = yaml.safe_load(yaml_path.read_bytes())
    scale = side / max(bgr.shape[:2])
    scaled = cv2.resize(bgr, None, fx=scale, fy=scale)
    top, left = (side - scaled.shape[0]) // 2, (side - scaled.shape[1]) // 2
    canvas = np.full((side, side, 3), 114, np.uint8)
    canvas[top : top + scaled.shape[0], left : left + scaled.shape[1]] = scaled
    network = cv2.dnn.readNetFromONNX(np.fromfile(yaml_path.parent / settings['model_path'], np.uint8))
    network.setInput(cv2.dnn.blobFromImage(canvas, 1 / 255, swapRB=True))
    cells, detections = network.forward()[0].T.astype(float), []
    degrees = np.degrees(cells[:, -1]) * (settings['type'] == 'yolo11_obb')
    boxes = [((x, y), (w, h), angle) for (x, y, w, h), angle in zip(cells[:, :4], degrees, strict=True)]
    for column, name in enumerate(settings['classes'], start=4):
        scores = cells[:, column]
        for cell in cv2.dnn.NMSBoxesRotated(boxes, scores, settings['conf_threshold'], settings['iou_threshold']):
            detections.append((name, scores[cell], (cv2.boxPoints(boxes[cell]) - (left, top)) / scale))
    return detections


def test_opencv_finds_the_oriented_boxes_that_predict_finds(rows_yaml, sample):
    photo = cv2.resize(cv2.imread(str(next((sample / 'val').glob('*.jpg')))), (400, 300))
    (result,), detections = Detector(rows_yaml.with_suffix('.onnx'))(photo), detect_with_opencv(rows_yaml, photo, 320)
    assert len(detections) == len(result) > 2
    for (name, score, corners), *ours in zip(detections, result.names, result.scores, result.corners, strict=True):
        assert (name, score) == (ours[0], pytest.approx(ours[1], abs=1e-3))
        assert same_corners(corners, ours[2], 0.1)


@pytest.mark.parametrize('name', ['edge', 'yolov11_mpd'])
def test_opencv_gives_the_checkpoints_best_axis_aligned_box(name):
    classes = ['锈病', 'no', "it's: 1"]
    maizedet.export_model(untrained(name, 'model.pth', classes=classes), 'model.onnx', layout='yolo', threads=1)
    settings = yaml.safe_load(Path('model.yaml').read_bytes())
    assert (settings['type'], settings['classes'], settings['conf_threshold']) == ('yolo11', classes, 0.25)
    write(Path('model.yaml'), yaml.safe_dump({**settings, 'conf_threshold': 1e-6}))

    photo = cv2.resize(np.random.default_rng(0).integers(0, 255, (12, 12, 3), np.uint8), (96, 96))
    (result,) = Detector('model.pth', 1e-6)(photo)
    best, score, corners = max(detect_with_opencv(Path('model.yaml'), photo, 96), key=lambda found: found[1])
    assert (best, score) == (result.names[0], pytest.approx(result.scores[0], abs=1e-3))
    assert same_corners(corners.clip(0, 96), result.corners[0], 0.1)
    metadata = {entry.key: entry.value for entry in onnx.load('model.onnx').metadata_props}
    assert (metadata['task'], ast.literal_eval(metadata['names'])) == ('detect', dict(enumerate(classes)))


def test_the_models_name_is_one_that_x_anylabeling_accepts(rows_yaml):
    assert re.fullmatch(r'[a-z0-9._-]+', yaml.safe_load(rows_yaml.read_bytes())['name'])


def test_every_shape_is_fixed(rows_yaml):
    graph = onnx.load(rows_yaml.with_suffix('.onnx')).graph
    shapes = {
        one.name: [dim.dim_value for dim in one.type.tensor_type.shape.dim] for one in (*graph.input, *graph.output)
    }
    assert shapes == {'images': [1, 3, 320, 320], 'output0': [1, 4 + 1 + 1, 80**2 + 40**2 + 20**2 + 10**2]}
    assert not {node.op_type for node in graph.node} & {'Shape', 'NonZero', 'Range', 'ConstantOfShape', 'If'}


def test_predict_and_test_open_it_without_torch(rows_yaml, sample):
    model = rows_yaml.with_suffix('.onnx')
    square = cv2.imread(str(next((sample / 'val').glob('*.jpg'))))[:320, :320]
    assert_same_results(Detector(model)(square), Detector(ROWS_MODEL)(square))
    run = on_the_board('test', model, '--data', sample)
    assert run.returncode == 0 and 'mAP50-95' in run.stdout


def test_a_users_own_yaml_is_never_replaced(cli):
    write(Path('data.yaml'), 'names: [rust]\n')
    run = cli('export', ROWS_MODEL, '--layout', 'yolo', '--out', 'data.onnx')
    assert run.status == 1 and 'data.yaml exists' in run.err
    assert Path('data.yaml').read_text() == 'names: [rust]\n' and not Path('data.onnx').exists()


def test_it_takes_no_int8(cli, sample):
    run = cli('export', ROWS_MODEL, '--layout', 'yolo', '--int8', '--data', sample, '--out', 'model.onnx')
    assert run.status == 1 and "other tool's converter" in run.err
