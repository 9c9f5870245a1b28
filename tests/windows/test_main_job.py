"""From labelled photos to tracked plants, in real processes, with Chinese names and on two drives."""

import json
import math
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import torch

import maizedet
from maizedet.checkpoints.format import Checkpoint
from maizedet.labels import read_dataset
from support import ROWS_MODEL, TINY, write

pytestmark = pytest.mark.skipif(sys.platform != 'win32', reason='needs Windows; see `make test-windows`')
EPOCHS, TIMEOUT_SECONDS = 3, 300


@pytest.fixture
def photos(sample):
    """The sample with a Chinese class, on the drive that MAIZEDET_SECOND_DRIVE names if it is set."""
    with TemporaryDirectory(dir=os.environ.get('MAIZEDET_SECOND_DRIVE')) as scratch:
        folder = shutil.copytree(sample, Path(scratch, '玉米 照片'))
        for path in folder.rglob('*.json'):
            labels = json.loads(path.read_bytes())
            for shape in labels['shapes']:
                shape['label'] = '根茎'
            path.write_text(json.dumps(labels, ensure_ascii=False), encoding='utf-8')
        yield folder


def start(*words):
    command = [sys.executable, '-m', 'maizedet', *map(str, words)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def finish(process):
    try:
        output = process.communicate(timeout=TIMEOUT_SECONDS)[0].decode('utf-8')
    finally:
        process.kill()
    assert process.returncode == 0, output
    return output


def place_of(plant):
    return plant['along_m'], plant['across_m']


def test_the_installation_is_sound(cli):
    run = cli('doctor')
    assert (run.status, 'on Windows' in run.out) == (0, True), run.out


def test_a_run_with_spawned_workers_is_killed_resumed_and_exported(cli, photos):
    def words(folder, workers):
        options = (
            '--epochs',
            EPOCHS,
            *TINY,
            '--device',
            'cpu',
            '--cfg-options',
            f'train_dataloader.num_workers={workers}',
        )
        return 'train', 'pgi_yolo_obb', '--data', photos, '--work-dir', folder, *options

    run, deadline = Path('第一次 训练'), time.monotonic() + TIMEOUT_SECONDS
    with start(*words(run, 2)) as process:
        while not (run / 'results.csv').exists() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        process.kill()
        assert (run / 'results.csv').exists(), process.stdout.read().decode()
    assert 1 <= Checkpoint.load(run / 'last.pth').epoch < EPOCHS

    assert '第一次 训练' in finish(start(*words(run, 2), '--resume'))
    assert cli(*words('unbroken', 0)).status == 0
    resumed, unbroken = (Checkpoint.load(Path(folder, 'last.pth')) for folder in (run, 'unbroken'))
    torch.testing.assert_close(resumed.state_dict, unbroken.state_dict, rtol=0, atol=0)
    assert resumed.info.classes == ['根茎']
    assert cli('export', run / 'best.pth', '--out', photos.parent / '模型.onnx').status == 0


def test_an_int8_export_predicts_and_tracks(cli, sample, photos):
    model, drive = Path('模型 一.onnx'), photos.parent / '田间 行驶'
    tracking = '--camera', drive / 'camera.yaml', '--out', '植株.jsonl', '--show', '跟踪.mp4'
    for words in (
        ('export', ROWS_MODEL, '--out', model, '--int8', '--data', sample),
        ('test', model, '--data', sample, '--split', 'all', '--out', '指标.json'),
        ('predict', model, photos / 'test', '--out', '结果.jsonl', '--show-dir', '图片'),
        ('data', 'drive', drive, '--seconds', 3),
        ('track', model, drive / 'drive.mp4', *tracking),
    ):
        run = cli(*words)
        assert run.status == 0, run.err
    assert json.loads(Path('指标.json').read_bytes())['mAP50'] > 0.9
    assert len(Path('结果.jsonl').read_bytes().splitlines()) == len(list(Path('图片').glob('*.jpg'))) == 2
    events = [place_of(json.loads(line)) for line in Path('植株.jsonl').read_bytes().splitlines()]
    plants = map(place_of, json.loads((drive / 'plants.json').read_bytes()))
    assert [sum(math.dist(plant, event) < 0.02 for event in events) for plant in plants] == [1, 1, 1]
    assert Path('跟踪.mp4').stat().st_size


def test_a_data_yaml_and_a_list_may_name_another_drive(photos):
    maizedet.convert_data(photos, 'yolo', folder := photos.with_name('yolo'))
    listed = write(Path('lists/val.txt'), '\n'.join(map(str, folder.glob('images/val/*.jpg')))).absolute()
    dataset = read_dataset(write(Path('data.yaml'), f'path: {folder}\ntrain: images/train\nval: {listed}\nnames: [a]'))
    assert [len(dataset.split(name)) for name in ('train', 'val')] == [16, 2]


def test_pre_labels_find_their_photos_on_another_drive(cli, exported, photos):
    assert cli('predict', exported, photos / 'test', '--format', 'x-anylabeling', '--out', '预标注').status == 0
    named = [path.parent / json.loads(path.read_bytes())['imagePath'] for path in sorted(Path('预标注').glob('*.json'))]
    assert [path.read_bytes() for path in named] == [path.read_bytes() for path in sorted(photos.glob('test/*.jpg'))]
