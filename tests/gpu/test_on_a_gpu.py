"""Runs only where there is a CUDA GPU. None of it needs a network."""

from pathlib import Path

import pytest
import torch

import maizedet
from maizedet.training import machine
from maizedet.training.config import load_config

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a CUDA GPU')]
PAPERS = ['pgi_yolo_obb', 'yolov11_mpd']


@pytest.fixture(scope='module')
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp('gpu') / 'rows'
    maizedet.make_sample(folder)
    return folder


@pytest.mark.parametrize('precision', ['bfloat16', 'float16'])
@pytest.mark.parametrize('name', PAPERS)
def test_each_network_learns_in_each_half_precision_resumes_and_exports(rows, name, precision):
    if precision == 'bfloat16' and not torch.cuda.is_bf16_supported():
        pytest.skip('this GPU has no bfloat16')
    options = {
        'optim_wrapper.precision': precision,
        'default_hooks.checkpoint.interval': 12,
        'train_cfg.val_interval': 5,
    }
    settings = {'epochs': 15, 'img_size': 192, 'batch_size': 8, 'init': 'none', 'cfg_options': options}
    best = maizedet.train(name, rows, work_dir='run', **settings)
    resumed = maizedet.train(name, rows, work_dir='resumed', resume='run/epoch_12.pth', **settings)
    assert min(maizedet.test(model.with_name('last.pth'), rows)['mAP50'] for model in (best, resumed)) > 0.7
    exported = maizedet.export_model(best, 'model.onnx').path
    on_gpu, on_cpu = (maizedet.Detector(model, 0.01)(rows / 'test') for model in (best, exported))
    surely_found = [[result.select(result.scores > 0.3) for result in results] for results in (on_gpu, on_cpu)]
    assert sum(map(len, surely_found[0])) == pytest.approx(sum(map(len, surely_found[1])), rel=0.03)


@pytest.mark.parametrize('name', [*PAPERS, 'yolov11_mpd_paper', 'edge', 'rtmdet_r'])
def test_a_default_run_stays_within_its_estimate_and_8_gigabytes(rows, name, monkeypatch):
    device, free = torch.device('cuda'), min(7 << 30, torch.cuda.mem_get_info()[0])
    monkeypatch.setattr(torch.cuda, 'mem_get_info', lambda device: (free, free))
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    maizedet.train(name, rows, epochs=1, init='none', work_dir='run')
    peak, config = torch.cuda.max_memory_allocated(), load_config(Path('run/config.py'))
    fixed, per_photo = machine.memory_needed(config, device)
    assert peak <= fixed + per_photo * config.train_dataloader.batch_size <= free
