"""The board's real aarch64 wheels on an emulated Raspberry Pi 5 core. This shows correctness, and nothing of speed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import tifffile
from PIL import Image

import maizedet
from maizedet.core.results import read_results
from media import film
from support import ROOT, ROWS_MODEL, assert_same_results

pytestmark = pytest.mark.arm

ARM = ROOT / '.venv' / 'arm64'
EXPORTS = {
    'float': [ROWS_MODEL],
    'int8': [ROWS_MODEL, '--int8', '--data', 'rows'],
    'mmdeploy': ['pgi_yolo_onnxruntime_dynamic', ROWS_MODEL],
    'mpd': ['mpd_maize-leaf'],
}


def on_arm(*arguments, runtime='board'):
    path = os.pathsep.join(map(str, (ARM / runtime, ARM / 'board', ROOT / 'src')))
    variables = {
        'PYTHONPATH': path,
        'PYTHONHOME': str(ARM / 'python'),
        'PYTHONPYCACHEPREFIX': str(ARM / 'cache'),
        'PATH': os.environ['PATH'],
    }
    command = ['qemu-aarch64', '-cpu', 'cortex-a76', '-L', ARM, ARM / 'python/bin/python3', *arguments]
    return subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp('arm')
    maizedet.make_sample(folder / 'rows')
    code = f'from maizedet.cli import main\nfor name, words in {EXPORTS}.items():\n'
    code += '    assert main(["export", *words, "--out", f"{name}.onnx"]) == 0'
    subprocess.run([sys.executable, '-c', code], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize(
    ('name', 'runtime', 'threshold', 'pixels', 'score'),
    [
        ('float', 'board', 0.5, 0.1, 0.002),
        ('float', 'oldest', 0.5, 0.1, 0.002),
        ('int8', 'board', 0.5, 2, 0.05),
        ('int8', 'oldest', 0.5, 2, 0.05),
        ('mmdeploy', 'board', 0.5, 0.1, 0.002),
        ('mpd', 'board', 0.02, 2, 0.01),
    ],
)
def test_arm_finds_the_boxes_that_x86_finds(folder, name, runtime, threshold, pixels, score):
    model, photo = folder / f'{name}.onnx', sorted((folder / 'rows' / 'test').glob('*.jpg'))[0]
    if name == 'mpd':  # its scores on these rows are low and crowded, so both sides get the very same pixels
        Image.open(photo).resize((320, 240)).save(photo := Path('exact.png'))
    on_arm(
        '-m', 'maizedet', 'predict', model, photo, '--score-thr', str(threshold), '--out', 'arm.jsonl', runtime=runtime
    )
    assert_same_results(
        list(read_results(Path('arm.jsonl'))), maizedet.Detector(model, threshold)(photo), pixels, score
    )


def test_arm_reads_a_video_and_a_compressed_16_bit_tiff(folder):
    model, pixels = folder / 'float.onnx', np.asarray(Image.open(min((folder / 'rows' / 'test').glob('*.jpg'))))
    tifffile.imwrite('deep.tif', pixels.astype(np.uint16) * 16, compression='lzw')
    for source in ('deep.tif', film('clip.mp4', [pixels] * 2, 'libx264')):
        on_arm('-m', 'maizedet', 'predict', model, source, '--score-thr', '0.5', '--out', 'arm.jsonl')
        assert_same_results(list(read_results(Path('arm.jsonl'))), maizedet.Detector(model, 0.5)(source), 1, 0.05)


def test_it_is_arm_without_torch_and_int8_runs_on_integer_kernels(folder):
    code = f"""
import importlib.util, json, platform, onnxruntime
options = onnxruntime.SessionOptions()
options.optimized_model_filepath, options.log_severity_level = 'optimised.onnx', 3
onnxruntime.InferenceSession({str(folder / 'int8.onnx')!r}, options)
print(json.dumps([platform.machine(), bool(importlib.util.find_spec('torch'))]))"""
    assert json.loads(on_arm('-c', code)) == ['aarch64', False]

    operators = [node.op_type for node in onnx.load('optimised.onnx').graph.node]
    assert operators.count('QLinearConv') > 2 * (operators.count('Conv') + operators.count('FusedConv'))
