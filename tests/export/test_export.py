import json
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch.testing import assert_close

import maizedet
from maizedet import Detector, UserError
from maizedet.api import exporting
from maizedet.export import int8_search
from maizedet.export.graph import trace
from maizedet.export.integer_forms import with_copying_upsamples
from maizedet.export.revising import matching_threshold
from maizedet.registry import MODELS
from maizedet.training.config import load_config
from oracles import scrambled
from support import ROWS_MODEL, assert_same_results, same_corners, untrained, write, yolo_configs


def kernels(path):
    """The operators that ONNX Runtime really runs."""
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = 'optimised.onnx', 3
    onnxruntime.InferenceSession(path, options)
    return Counter(node.op_type for node in onnx.load('optimised.onnx').graph.node)


@pytest.mark.parametrize('share', [0, 0.02, 0.5, 1])
@pytest.mark.parametrize('name', ['yolo11', 'pgi_yolo_obb', 'yolov11_mpd'])
def test_sparse_towers_equal_the_dense_ones(name, share):
    model = scrambled(MODELS.build(load_config(name).model))
    model.fuse()
    features = [
        torch.randn(1, width, 5 + level, 9, dtype=torch.float64) for level, width in enumerate(model.neck.out_channels)
    ]
    levels = model.bbox_head(features)
    best = torch.cat([level.classes.sigmoid().amax(1).flatten() for level in levels])
    threshold = best.quantile(1 - share) + (1e-9 if share == 0 else -1e-9)
    boxes, scores = model.bbox_head.gather(levels).dense()
    found = model.bbox_head.candidates(features, threshold)
    assert len(found[0]) == pytest.approx(share * len(best), abs=1)
    assert_close(
        [part.float() for part in found],
        [boxes[0, best >= threshold], scores[0, best >= threshold]],
        atol=1e-3,
        rtol=1e-4,
    )


@pytest.mark.parametrize('name', yolo_configs())
@pytest.mark.slow
def test_every_config_exports_and_runs_at_sizes_it_was_not_traced_at(name):
    """The export's own check is on a landscape and a portrait shape. iRMB's window divides neither."""
    report = maizedet.export_model(untrained(name, 'model.pth', img_size=256), 'model.onnx', threads=1)
    assert 'of PyTorch' in str(report)
    graph = onnx.load('model.onnx')
    assert {node.domain for node in graph.graph.node} == {''}
    assert (graph.opset_import[0].version, graph.ir_version) == (17, 8)


@pytest.mark.parametrize(('name', 'scale'), [('pgi_yolo_obb', 'm'), ('yolov11_mpd', 's')])
def test_larger_scales_export(name, scale):
    maizedet.export_model(untrained(name, 'model.pth', **{'model.scale': scale}), 'model.onnx', threads=1)
    assert Detector('model.onnx', 0)(np.zeros((40, 90, 3), np.uint8))[0].names


def test_an_export_finds_what_its_checkpoint_finds(exported, sample):
    photo = cv2.imread(str(next((sample / 'val').glob('*.jpg'))))
    photos = [photo, photo[:, :200], photo[:100]]
    assert_same_results(Detector(exported)(photos), Detector(ROWS_MODEL)(photos))
    wanted, found = (maizedet.test(model, sample, split='all')['mAP50-95'] for model in (ROWS_MODEL, exported))
    assert found == pytest.approx(wanted, abs=0.002)
    assert Detector(exported).info.trained_on == Detector(ROWS_MODEL).info.trained_on


def test_the_margin_and_a_new_size_are_carried(trained):
    maizedet.export_model(trained / 'best.pth', 'model.onnx', img_size=160)
    info = Detector('model.onnx').info
    assert (info.padding, info.img_size) == (16, 160)


def test_the_file_alone_says_how_to_use_it(exported, sample):
    """A reader's own script, written from the description inside the file."""
    session = onnxruntime.InferenceSession(exported)
    described = json.loads(session.get_modelmeta().custom_metadata_map['maizedet'])
    assert set(described['tensors']) == {tensor.name for tensor in session.get_inputs() + session.get_outputs()}
    photo, info = cv2.resize(cv2.imread(str(next((sample / 'val').glob('*.jpg')))), (400, 300)), described['info']
    assert (described['format_version'], info['img_size'], info['margin']) == (1, 320, 0)
    image = np.pad(cv2.resize(photo, (320, 240))[..., ::-1], ((8, 8), (0, 0), (0, 0)), constant_values=114)
    threshold = np.array(info['score_thr'], np.float32)
    boxes, scores = session.run(['boxes', 'scores'], {'image': image, 'score_thr': threshold})
    x, y, width, height, angle = boxes[scores.argmax()].tolist()
    corners = cv2.boxPoints(((x, y - 8), (width, height), np.degrees(angle))) * 1.25
    assert same_corners(corners, Detector(exported)(photo)[0].corners[0], 0.05)
    assert session.run(None, {'image': np.full_like(image, 114), 'score_thr': threshold})[0].shape == (0, 5)


def test_a_float_export_has_no_half_precision_and_no_paths(exported):
    graph = onnx.load(exported).graph
    assert onnx.TensorProto.FLOAT16 not in {tensor.data_type for tensor in graph.initializer}
    assert b'site-packages' not in exported.read_bytes()


@pytest.mark.parametrize('towers', ['side_towers', 'angle_towers', 'class_towers'])
def test_a_graph_that_differs_leaves_no_file(monkeypatch, towers):
    def mistrace(model, info):
        model = deepcopy(model)
        for tower in getattr(model.bbox_head, towers):
            tower[-1].weight.data *= 0.3
        return trace(model, info)

    monkeypatch.setattr(exporting, 'trace', mistrace)
    with pytest.raises(UserError, match='differs from PyTorch'):
        maizedet.export_model(ROWS_MODEL, 'model.onnx')
    assert not list(Path().iterdir())


@pytest.fixture(scope='module')
def rows(tmp_path_factory):
    """With 20 validation photos, so that a point of mAP is more than one box's luck."""
    folder = tmp_path_factory.mktemp('int8') / 'rows'
    maizedet.make_sample(folder, photos=200)
    return folder


@pytest.mark.slow
def test_int8_runs_on_integer_kernels_and_keeps_its_accuracy(cli, rows):
    run = cli('export', ROWS_MODEL, '--out', 'int8.onnx', '--int8', '--data', rows)
    assert run.status == 0
    assert [line.split()[0] for line in run.out.splitlines()[1:4]] == ['PyTorch', 'float32', 'int8']
    wanted, found = (maizedet.test(model, rows, split='val')['mAP50-95'] for model in (ROWS_MODEL, 'int8.onnx'))
    assert found >= wanted - 0.0101
    in_float, in_int8 = (Detector(model, all_classes=True)(rows / 'val') for model in (ROWS_MODEL, 'int8.onnx'))
    assert sum(map(len, in_float)) == sum(map(len, in_int8))
    counts = kernels('int8.onnx')
    assert counts['QLinearConv'] > 2 * (counts['Conv'] + counts['FusedConv'])

    graph = onnx.load('int8.onnx').graph
    weights = [onnx.numpy_helper.to_array(one) for one in graph.initializer if one.data_type == onnx.TensorProto.INT8]
    assert 2 * 255 * max(int(abs(values).max()) for values in weights) < 2**15  # the sum that x86 without VNNI holds
    producers = {name: node.op_type for node in graph.node for name in node.output}
    assert 'DequantizeLinear' not in {producers[output.name] for output in graph.output}


@pytest.mark.parametrize(
    ('in_int8', 'expected'),
    [
        ([0.7, 0.1, 0.4, 0.3], 0.35),  # lowered scores: two must still pass
        ([0.9, 0.8, 0.6, 0.1], 0.7),  # raised ones
        ([0.9, 0.51, 0.1], 0.5),  # the same two pass
        ([0.4, 0.2], 0.1),
        ([0.3], 0.3),
        ([], 0.5),
    ],
)
def test_int8s_threshold_passes_as_many_detections_as_float32s(in_int8, expected):
    assert matching_threshold(np.array([0.9, 0.2, 0.6]), np.array(in_int8), 0.5) == pytest.approx(expected)


def test_int8_keeps_a_relu_whose_map_is_joined_with_a_signed_one(sample):
    from maizedet.export.int8 import Quantiser

    network = Detector('edge_maize-leaf').network
    model, graph = network.model, trace(network.model, network.info)
    inputs = [cv2.imread(str(path))[:320, :320, ::-1].copy() for path in sorted((sample / 'train').glob('*.jpg'))[:4]]
    quantiser, feed = Quantiser(graph, model, inputs), {'image': inputs[0], 'score_thr': np.zeros((), 'f')}
    graphs = quantiser.graph, quantiser.quantised()
    wanted, found = (onnxruntime.InferenceSession(one.SerializeToString()).run(None, feed)[0] for one in graphs)
    assert np.median(abs(found / wanted - 1)[:, 2:]) < 0.04


@pytest.mark.slow
def test_int8_that_loses_accuracy_leaves_no_file(cli, sample, monkeypatch):
    def ruined(quantiser, inputs):
        quantiser.ranges = dict.fromkeys(quantiser.ranges, (-640.0, 640.0))
        yield quantiser.quantised(), []

    monkeypatch.setattr(int8_search, 'trials', ruined)
    run = cli('export', ROWS_MODEL, '--out', 'int8.onnx', '--int8', '--data', sample)
    assert (run.status, 'INT8 loses more than 1 point' in run.err, Path('int8.onnx').exists()) == (1, True, False)


@pytest.mark.parametrize('name', ['edge', 'yolo11'])
def test_the_rewrites_for_integer_kernels_are_exact(name):
    network = Detector(untrained(name, 'model.pth')).network
    graph = trace(network.model, network.info)
    feed = {'image': np.random.default_rng(0).integers(0, 255, (64, 96, 3), np.uint8), 'score_thr': np.zeros((), 'f')}
    plain, copying = (one.SerializeToString() for one in (graph, with_copying_upsamples(graph)))
    assert len(copying) > len(plain)
    assert_close(*(onnxruntime.InferenceSession(one).run(None, feed) for one in (plain, copying)), atol=0.01, rtol=1e-3)


def test_int8_takes_the_photos_bytes_as_they_are_and_gives_the_same(monkeypatch):
    from maizedet.export import int8

    network = Detector(untrained('edge', 'model.pth')).network
    feed = {'image': np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8), 'score_thr': np.zeros((), 'f')}
    quantiser = int8.Quantiser(trace(network.model, network.info), network.model, [feed['image'] // 2])
    direct = quantiser.quantised()
    monkeypatch.setattr(int8, 'with_byte_input', lambda graph: graph)
    graphs = direct, quantiser.quantised()
    counts = [sum(node.op_type == 'QuantizeLinear' for node in graph.graph.node) for graph in graphs]
    assert counts[0] == counts[1] - 1
    assert_close(*(onnxruntime.InferenceSession(one.SerializeToString()).run(None, feed) for one in graphs))


@pytest.mark.slow
def test_the_layer_that_suffers_is_the_first_left_in_float(sample):
    from maizedet.export.int8 import Quantiser
    from maizedet.export.int8_search import trials

    detector = Detector(ROWS_MODEL)
    model, inputs = (
        detector.network.model,
        [cv2.imread(str(next((sample / 'val').glob('*.jpg'))))[:128, :256, ::-1].copy()],
    )
    quantiser = Quantiser(trace(model, detector.info), model, inputs)
    quantiser.blocks = {name: quantiser.blocks[name] for name in ('backbone/down1', 'backbone/down2', 'backbone/down3')}
    quantiser.ranges.update(
        {
            name: (-900.0, 900.0)
            for name in quantiser.ranges
            if name.startswith('/model/backbone/down2/conv') or name.startswith('/backbone/down2/conv')
        }
    )
    assert [in_float for _, in_float in trials(quantiser, inputs)][:2] == [[], ['backbone/down2']]


@pytest.mark.parametrize(
    ('words', 'message'),
    [
        ([ROWS_MODEL, '--out', 'model.pth'], 'name an .onnx file'),
        ([ROWS_MODEL, '--out', 'model.onnx', '--int8'], '--int8 needs --data'),
        ([ROWS_MODEL, '--out', 'theirs.onnx'], 'not an earlier output'),
        ([ROWS_MODEL, '--out', 'model.onnx', '--img-size', 100], 'multiple of 32'),
        (['theirs.onnx', '--out', 'model.onnx'], 'exported already'),
        (['nothing', '--out', 'model.onnx'], 'neither a model file nor a zoo name'),
        (['pgi_yolo_obb', ROWS_MODEL, '--out', 'model.onnx'], 'pgi_yolo_onnxruntime_static'),
    ],
)
def test_mistakes_get_a_short_message(cli, words, message):
    write(Path('theirs.onnx'), 'another tool made this')
    run = cli('export', *words)
    assert (run.status, message in run.err) == (1, True)


def test_other_damaged_and_newer_files_are_refused(exported):
    graph = onnx.load(exported)
    with pytest.raises(UserError, match='damaged or cut short'):
        Detector(write(Path('cut.onnx'), exported.read_bytes()[:100_000]))
    graph.metadata_props[0].value = graph.metadata_props[0].value.replace('"format_version": 1', '"format_version": 2')
    with pytest.raises(UserError, match='upgrade maizedet'):
        Detector(write(Path('newer.onnx'), graph.SerializeToString()))
    del graph.metadata_props[:]
    with pytest.raises(UserError, match='not written by `maizedet export`'):
        Detector(write(Path('other.onnx'), graph.SerializeToString()))


@pytest.mark.slow
def test_a_far_size_is_measured_and_gets_its_own_threshold(cli, sample):
    words = 'export', ROWS_MODEL, '--out', 'model.onnx', '--img-size'
    assert 'Add --data' in cli(*words, 224).err
    assert 'keeps under 50%' in cli(*words, 64, '--data', sample).err
    assert not Path('model.onnx').exists()
    assert 'PyTorch at 320 px' in cli(*words, 224, '--data', sample).out
    faint = [replace(one, model_score_thr=None) for one in Detector('model.onnx', 0.001)(sample / 'val')]
    chosen = maizedet.score(sample / 'val', faint)['score_thr']
    assert Detector('model.onnx').score_thr == chosen != Detector(ROWS_MODEL).score_thr


def test_only_our_own_exports_are_replaced(cli, exported):
    theirs = onnx.load(exported)
    theirs.producer_name, theirs.doc_string = 'pytorch', 'maizedet'
    for name, content in (('theirs.onnx', theirs.SerializeToString()), ('theirs.safetensors', b'maizedet-checkpoint')):
        assert 'not an earlier output' in cli('export', ROWS_MODEL, '--out', write(Path(name), content)).err
    names = write(Path('ours.onnx'), exported.read_bytes()), 'ours.safetensors', 'ours.safetensors'
    assert [cli('export', ROWS_MODEL, '--out', name).status for name in names] == [0, 0, 0]


def test_a_graph_with_a_built_in_limit_says_when_it_is_reached(exported, capsys):
    """The layout of mmdeploy's files, described without ``all_candidates``."""
    dets = np.array([[[40, 40, 20, 10, 0, 0.9], [90, 40, 20, 10, 0, 0.6]]], np.float32)
    constants = [
        onnx.numpy_helper.from_array(dets, 'dets'),
        onnx.numpy_helper.from_array(np.zeros((1, 2), int), 'labels'),
    ]
    image = onnx.helper.make_tensor_value_info('input', onnx.TensorProto.FLOAT, None)
    outputs = [onnx.helper.make_tensor_value_info(one.name, one.data_type, one.dims) for one in constants]
    model = onnx.load(exported)
    model.graph.CopyFrom(onnx.helper.make_graph([], 'limited', [image], outputs, constants))
    model.metadata_props[0].value = model.metadata_props[0].value.replace('"all_candidates": true, ', '')
    path = write(Path('limited.onnx'), model.SerializeToString())
    for threshold, count in ((0.7, 1), (0.5, 2)):
        assert len(Detector(path, threshold)(np.zeros((320, 320, 3), np.uint8))[0]) == count
        assert ('only its best 2 candidates' in capsys.readouterr().err) == (count == 2)
