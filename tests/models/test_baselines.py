from pathlib import Path

import pytest
import torch

import maizedet
from maizedet.registry import MODELS
from maizedet.training.config import load_config
from support import TINY

BASELINES = ['faster_rcnn', 'ssd', 'rtmdet_r', 'rt_detr', 'deim']
# A small backbone stands in for ResNet-50 where only the wiring is tested.
LIGHT = 'model.backbone.name=mobilenetv3_small_050'
OPTIONS = {
    'faster_rcnn': [LIGHT, 'model.neck.in_channels=[8,16,24,288]', 'model.train_cfg.rcnn.sampler.num=16'],
    'ssd': [LIGHT, 'model.neck.in_channels=[16,24,288]']
    + [f'model.{key}=[16,24,288,64,64]' for key in ('neck.out_channels', 'bbox_head.in_channels')],
    'rtmdet_r': ['padding=0'],
}


@pytest.mark.parametrize('name', BASELINES)
@pytest.mark.slow
def test_each_trains_tests_and_predicts_on_a_cpu_through_the_usual_commands(cli, sample, name):
    if name in ('rt_detr', 'deim'):
        pytest.importorskip('transformers')
    options = ['--cfg-options', *OPTIONS.get(name, [LIGHT]), *['--img-size', 256] * (name == 'rtmdet_r')]
    assert cli('train', name, '--data', sample, '--epochs', 1, *TINY, '--work-dir', 'run', *options).status == 0
    assert len(Path('run/train.log').read_text().splitlines()) < 20
    assert 'test split, 2 synthetic photos' in cli('test', 'run/best.pth', '--data', sample).out
    (result,) = maizedet.Detector('run/best.pth', 0)(next((sample / 'val').glob('*.jpg')))
    assert (result.oriented, set(result.names)) == (name == 'rtmdet_r', {'rsj'})
    assert 'does not export' in cli('export', 'run/best.pth', '--out', 'model.onnx').err


def test_faster_rcnn_has_the_papers_size():
    with torch.device('meta'):
        assert sum(value.numel() for value in MODELS.build(load_config('faster_rcnn').model).parameters()) == 41_348_181


RESNET_18 = {'model.backbone.name': 'resnet18.a1_in1k'}
QUICK_TO_FIT = {
    'faster_rcnn': {
        **RESNET_18,
        'model.neck.in_channels': [64, 128, 256, 512],
        'model.train_cfg.rcnn.sampler.num': 32,
        'model.train_cfg.rpn_proposal.max_per_img': 64,
    },
    'ssd': {
        **RESNET_18,
        'model.neck.in_channels': [128, 256, 512],
        'model.neck.out_channels': [128, 256, 512, 64, 64],
        'model.bbox_head.in_channels': [128, 256, 512, 64, 64],
    },
    'rtmdet_r': {'optim_wrapper.optimizer.lr': 0.004},
    'rt_detr': {**RESNET_18, 'model.settings.num_queries': 50, 'model.settings.decoder_layers': 2},
    'deim': {'train_dataloader.dataset.repeat': 30},
}


@pytest.mark.slow
@pytest.mark.parametrize('name', BASELINES)
def test_each_can_overfit_a_few_photos(tmp_path, name):
    maizedet.make_sample(tmp_path / 'rows', photos=4)
    warp = {'type': 'MosaicWarp', 'scale': 0, 'shift': 0, 'flip_horizontal': 0, 'mosaic_off_epochs': 10}
    options = {'train_pipeline': [warp, {'type': 'PackPhoto'}], 'param_scheduler.0.epochs': 1, 'tile': 'off'}
    options.update({'train_dataloader.dataset.repeat': 15, 'train_cfg.val_interval': 10, **QUICK_TO_FIT[name]})
    size = 256 if name == 'rtmdet_r' else 160  # it learns only from cells inside a box, and thin stems have none
    best = maizedet.train(name, tmp_path / 'rows', epochs=10, img_size=size, batch_size=2, cfg_options=options)
    assert maizedet.test(best, tmp_path / 'rows', split='train')['mAP50'] > 0.9
