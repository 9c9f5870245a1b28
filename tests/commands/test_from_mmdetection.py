import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from mmdet.structures import DetDataSample
from mmengine.config import ConfigDict
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData

import maizedet
from maizedet.checkpoints.format import Checkpoint
from maizedet.registry import MODELS
from maizedet.training.config import load_config
from support import ROOT, ROWS_MODEL, TINY, child_config, write


@pytest.mark.slow
def test_mmdetections_own_tool_trains_the_manuals_config(sample):
    page = (ROOT / 'docs/mmdetection.md').read_text(encoding='utf-8')
    (example,) = re.findall(r"```python\n(_base_ = \['mmdet::retinanet.*?)```", page, re.DOTALL)
    maizedet.convert_data(sample, 'coco', 'coco')
    pipeline = [
        {'type': 'LoadImageFromFile'},
        {'type': 'LoadAnnotations'},
        {'type': 'Resize', 'scale': (128, 96)},
        {'type': 'PackDetInputs'},
    ]
    data = {'data_root': 'coco', 'metainfo': {'classes': ('rsj',)}, 'pipeline': pipeline}
    data.update(ann_file='annotations/instances_val.json', data_prefix={'img': 'images/val'})
    loader = {'dataset': data, 'num_workers': 0, 'persistent_workers': False}
    rest = f"""
train_dataloader = val_dataloader = {loader}
val_evaluator = dict(ann_file='coco/annotations/instances_val.json')
train_cfg = dict(max_epochs=1)
"""
    tool = Path(find_spec('mmdet').origin).parent / '.mim/tools/train.py'
    options = ['--cfg-options', 'model.bbox_head.num_classes=1', 'model.test_cfg.score_thr=0']
    run = subprocess.run(
        [sys.executable, tool, write(Path('theirs.py'), example + rest), *options], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr[-2000:]
    assert 'coco/bbox_mAP:' in run.stdout
    assert b'backbone.down4.depthwise' in Path('work_dirs/theirs/epoch_1.pth').read_bytes()


def test_a_model_opens_in_a_program_that_uses_mmdetection(sample):
    with DefaultScope.overwrite_default_scope('mmdet'):
        assert all(maizedet.Detector(ROWS_MODEL)(sample / 'test'))


def library_tool(*words):
    run = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-1000:] + run.stderr[-2000:]
    return run


@pytest.mark.slow
def test_mim_trains_and_tests_and_mmdetections_tool_repeats_the_run(sample):
    mim, config = ('-m', 'mim'), ROOT / 'configs/pgi_yolo_obb.py'
    options = '--epochs', 1, '--init', 'none', '--img-size', 64, '--tile', 'off', '--data', sample, '--work-dir', 'run'
    library_tool(*mim, 'train', 'maizedet', config, *options)
    tested = library_tool(*mim, 'test', 'maizedet', config, '--checkpoint', 'run/best.pth', '--data', sample)
    assert 'test split, 2 synthetic photos' in tested.stdout
    library_tool(
        Path(find_spec('mmdet').origin).parent / '.mim/tools/train.py', 'run/config.py', '--work-dir', 'theirs'
    )
    ours, theirs = (Checkpoint.load(Path(folder, 'last.pth')).state_dict for folder in ('run', 'theirs'))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize(
    'base',
    [
        'mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py',
        'mmdet::yolox/yolox_tiny_8xb8-300e_coco.py',
        'mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py',
        'mmrotate::rotated_rtmdet/rotated_rtmdet_tiny-3x-dota.py',
        'mmrotate::oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py',
    ],
)
def test_an_ordinary_config_trains_tests_and_predicts_through_our_tools(cli, sample, base):
    options = [f'{role}_dataloader.num_workers=0' for role in ('train', 'val')] + ['train_dataloader.dataset.indices=4']
    if 'rcnn' in base:
        options += ['model.backbone.depth=18', 'model.neck.in_channels=[64,128,256,512]']
        options += ['model.train_cfg.rcnn.sampler.num=16', 'model.test_cfg.rpn.max_per_img=50']
    config = child_config('', base)
    run = cli(
        'train',
        config,
        '--data',
        sample,
        '--epochs',
        1,
        *TINY,
        '--img-size',
        128,
        '--work-dir',
        'run',
        '--cfg-options',
        *options,
    )
    assert run.status == 0, run.err
    tested = cli('test', config, 'run/best.pth', '--data', sample, '--cfg-options', 'test_dataloader.num_workers=0')
    assert 'test split, 2 synthetic photos' in tested.out, tested.err
    detector = maizedet.Detector('run/best.pth', 0)
    assert (detector.classes, detector.info.img_size, detector.info.oriented) == (['rsj'], 128, 'mmrotate' in base)
    assert len(detector(sample / 'val')) == 2


def test_a_config_with_its_own_annotation_files_needs_no_data_flag(cli, sample):
    maizedet.convert_data(sample, 'coco', 'coco')
    text = ''.join(
        f"{role}_dataloader = dict(num_workers=0, dataset=dict(data_root='coco', "
        f"ann_file='annotations/instances_{role}.json'))\n"
        for role in ('train', 'val')
    )
    config = child_config(text, 'mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py')
    run = cli('train', config, '--epochs', 1, *TINY, '--img-size', 128, '--work-dir', 'run')
    assert 'LinearLR runs from iteration 0 to 1000, but this run has only 4 iterations' in run.err
    info = maizedet.Detector('run/best.pth').info
    assert (len(info.trained_on), len(info.validated_on)) == (16, 2)


def test_our_head_works_in_mmdetections_detector():
    ours = load_config('yolo11').model
    head = {**ours.bbox_head, 'type': 'maizedet.YOLO11Head', 'in_channels': [64, 128, 256], 'strides': [8, 16, 32]}
    parts = {'backbone': {'type': 'maizedet.YOLO11Backbone'}, 'bbox_head': head}
    parts['neck'] = {'type': 'maizedet.YOLO11Neck', 'in_channels': [64, 128, 128, 256]}
    model = MODELS.build(ConfigDict(_scope_='mmdet', type='SingleStageDetector', **parts))
    labelled = InstanceData(bboxes=torch.tensor([[5.0, 5, 50, 40]]), labels=torch.tensor([0]))
    shapes = {'img_shape': (64, 64), 'ori_shape': (640, 320), 'scale_factor': (0.2, 0.1)}
    images, samples = torch.rand(2, 3, 64, 64), [DetDataSample(gt_instances=labelled, metainfo=shapes)] * 2
    assert model(images, samples, mode='loss')['loss_bbox'] > 0
    boxes = model.eval()(images, samples, mode='predict')[0].pred_instances.bboxes
    assert boxes.amax(dim=0)[2:].tolist() == [320, 640]
