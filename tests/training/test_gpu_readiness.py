"""What keeps a GPU busy and within its memory, counted without one."""

import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmdet.structures import DetDataSample
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData
from torch.utils._python_dispatch import TorchDispatchMode

import maizedet
from maizedet import hardware
from maizedet.checkpoints.format import Checkpoint
from maizedet.checkpoints.resuming import optimizer_state, restore_optimizer
from maizedet.datasets import PhotoDataset, SameShapeBatchSampler, stack_photos
from maizedet.datasets.base_transform import to_bboxes
from maizedet.engine.optim import AutocastOptimWrapper, Muon
from maizedet.models import TimmBackbone
from maizedet.registry import MODELS
from maizedet.training import machine
from maizedet.training.config import load_config
from maizedet.training.filling import fill
from support import child_config, labelled_photo, random_boxes, write

DEFAULTS = ['pgi_yolo_obb', 'yolov11_mpd', 'edge', 'edge_obb']
CPU, CUDA = torch.device('cpu'), torch.device('cuda')


class OnADevice(TorchDispatchMode):
    """Counts a step's operations on the ``meta`` device, which stands in for a GPU.

    A meta tensor has no values, so any operation that needs them on the host fails. Reading one number is let through.
    """

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        options, name = options or {}, operation.__name__.partition('.')[0]
        self.counts['operations'] += 1
        if name in ('_local_scalar_dense', '_linalg_check_errors') and arguments[0].is_meta:
            self.counts['synchronisations'] += 1
            return True if name == '_local_scalar_dense' else None
        result = operation(*arguments, **options)
        tensors = [
            one for part in arguments for one in (part if isinstance(part, list) else [part]) if torch.is_tensor(one)
        ]
        from_host = any(not tensor.is_meta and tensor.ndim for tensor in tensors) and getattr(result, 'is_meta', False)
        self.counts['blocking copies'] += from_host and not options.get('non_blocking')
        return result


def wrapper_of(model, config):
    with DefaultScope.overwrite_default_scope('maizedet'):
        return build_optim_wrapper(model, config.optim_wrapper)


@pytest.mark.parametrize('name', DEFAULTS)
def test_a_default_step_waits_twice_and_makes_no_blocking_copy(name, monkeypatch):
    options = {'model.bbox_head.num_classes': 3, 'model.distillation.loss_weight': 60}
    config = load_config(
        name, {**options, 'optim_wrapper.optimizer.fused': False, 'optim_wrapper.precision': 'float32'}
    )
    monkeypatch.setattr(TimmBackbone, 'init_weights', lambda *arguments: None)
    monkeypatch.setattr(torch, 'autocast', lambda *arguments, **options: torch.enable_grad())  # meta has none
    monkeypatch.setattr(torch.Tensor, 'new_tensor', lambda like, values: torch.tensor(values).to(like))  # else unseen
    model = MODELS.build(config.model).to('meta')
    wrapper = wrapper_of(model, config)
    boxes = to_bboxes(random_boxes(np.random.default_rng(0), 5), model.oriented)
    sample = DetDataSample(gt_instances=InstanceData(bboxes=boxes, labels=torch.arange(5) % 3))
    batch = {'inputs': torch.zeros(2, 3, 128, 128, dtype=torch.uint8), 'data_samples': [sample] * 2}
    with OnADevice():  # the first step sets up the teacher and the optimiser
        model.train_step(batch, wrapper)
    with OnADevice() as step:
        assert 'loss_distill' in model.train_step(batch, wrapper)
    assert (step.counts['synchronisations'], step.counts['blocking copies']) == (2, 0)


@pytest.mark.parametrize('name', DEFAULTS)
def test_the_optimisers_step_takes_at_most_600_operations(name):
    config = load_config(name, {'optim_wrapper.paramwise_cfg.backbone_lr_mult': 0.6})
    model = MODELS.build(config.model).to(memory_format=torch.channels_last)
    optimizer = wrapper_of(model, config).optimizer
    for _ in range(2):
        for parameter in model.parameters():
            parameter.grad = torch.randn_like(parameter)
        with OnADevice() as step:
            optimizer.step()
    assert 100 < step.counts['operations'] <= 600


@pytest.mark.parametrize('layout', [torch.contiguous_format, torch.channels_last])
def test_muon_steps_stacked_kernels_as_it_would_each_alone(layout, monkeypatch):
    monkeypatch.setattr('maizedet.engine.optim.muon.best_precision', lambda device: 'float32')
    monkeypatch.setattr('maizedet.engine.optim.muon.MOST_STACKS', 2)
    torch.manual_seed(0)
    shapes = [(8, 8, 3, 3), (64, 8, 1, 1), (16, 24, 3, 3), (12, 40, 1, 1), (200, 9, 3, 3)]
    gradients = [torch.randn(shape).to(memory_format=layout) for shape in shapes]
    together, alone = ([torch.nn.Parameter(torch.zeros_like(one)) for one in gradients] for _ in range(2))
    for kernel, gradient in zip(together + alone, gradients * 2, strict=True):
        kernel.grad = gradient.clone()
    for kernels in (together, *([kernel] for kernel in alone)):
        Muon(kernels, lr=1).step()
    torch.testing.assert_close(together, alone, atol=1e-3, rtol=0)


@pytest.mark.parametrize(('capability', 'precision'), [((8, 9), 'bfloat16'), ((7, 5), 'float16'), ((6, 1), 'float32')])
def test_a_gpu_gets_the_precision_that_it_computes_in(monkeypatch, capability, precision):
    monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda device: capability)
    assert hardware.best_precision.__wrapped__(CUDA) == precision


def test_float16_scales_the_loss_skips_an_overflow_and_resumes_its_scale():
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    wrapper, weights = AutocastOptimWrapper(torch.optim.SGD(model.parameters(), 1.0), precision='float16'), []
    for slope in (1e-9, 4.0):  # unscaled, the first would vanish in float16; scaled, the second overflows
        with wrapper.optim_context(model):
            loss = model(torch.ones(1)).float().sum() * slope
        wrapper.update_params(loss)
        weights.append(model.weight.item())
    assert weights == pytest.approx([-1e-9] * 2, rel=0.01, abs=0)
    resumed = AutocastOptimWrapper(torch.optim.SGD(model.parameters(), 1.0), precision='float16')
    restore_optimizer(model, resumed, optimizer_state(model, wrapper))
    assert resumed.loss_scaler.get_scale() == 2**15


def test_a_state_from_another_memory_layout_gives_the_same_fused_step():
    def stepped(layout, stored=None):
        torch.manual_seed(0)
        model = torch.nn.Conv2d(4, 4, 3).to(memory_format=layout)
        wrapper = AutocastOptimWrapper(torch.optim.SGD(model.parameters(), 0.1, 0.9, fused=True), precision='float32')
        if stored:
            restore_optimizer(model, wrapper, stored)
        wrapper.update_params(model(torch.rand(1, 4, 5, 5, generator=torch.manual_seed(1))).sum())
        return model.weight, optimizer_state(model, wrapper)

    layouts = torch.channels_last, torch.contiguous_format
    torch.testing.assert_close(*(stepped(layout, stepped(torch.channels_last)[1])[0] for layout in layouts))


@pytest.mark.parametrize('name', [None, 'cuda'])
def test_each_process_takes_its_own_gpu(monkeypatch, name):
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
    monkeypatch.setattr(torch.cuda, 'device_count', lambda: 4)
    monkeypatch.setenv('SLURM_PROCID', '2')
    monkeypatch.setattr(
        'maizedet.training.distributed.init_dist', lambda *_, **__: monkeypatch.setenv('LOCAL_RANK', '2')
    )
    monkeypatch.setattr(torch.distributed, 'destroy_process_group', lambda: None)
    monkeypatch.setattr('maizedet.api.training.launch', lambda request, *_: request.device)
    assert maizedet.train('edge', launcher='slurm', device=name) == torch.device('cuda:2')


@pytest.mark.parametrize(
    ('system', 'variables', 'script', 'workers'),
    [
        ('Linux', {}, '', 8),
        ('Linux', {'SLURM_CPUS_PER_TASK': '5'}, '', 4),
        ('Linux', {'LOCAL_WORLD_SIZE': '4'}, '', 3),
        ('Windows', {}, "if __name__ == '__main__':\n    train()", 4),
        ('Windows', {}, 'train()', 0),
    ],
)
def test_a_gpu_gets_workers_on_every_system_within_the_jobs_cores(monkeypatch, system, variables, script, workers):
    monkeypatch.setattr(machine.platform, 'system', lambda: system)
    monkeypatch.setattr(machine, 'usable_cores', lambda: 16)
    monkeypatch.setitem(sys.modules, '__main__', SimpleNamespace(__file__=str(write(Path('script.py'), script))))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (machine.worker_count(CUDA), machine.worker_count(CPU)) == (workers, 0)


def test_a_gpus_loader_pins_memory_and_cudnn_tunes_itself(sample):
    data = {'train': maizedet.read_dataset(sample)}
    config = fill(load_config('edge'), data, workers=4, device='cuda')
    loader = config.train_dataloader
    assert (loader.pin_memory, loader.num_workers, loader.persistent_workers) == (True, 4, True)
    assert (config.env_cfg.cudnn_benchmark, 'max_pixels' in config.val_dataloader.batch_sampler) == (True, False)


def test_spawned_workers_share_the_photo_cache(sample):
    dataset = PhotoDataset(str(sample), pipeline=[{'type': 'maizedet.PackPhoto'}], img_size=64, indices=2)
    options = {'num_workers': 1, 'multiprocessing_context': 'spawn', 'persistent_workers': True}
    loader = torch.utils.data.DataLoader(dataset, batch_size=2, collate_fn=stack_photos, **options)
    assert next(iter(loader))['inputs'].any()
    dataset._cache.block.zero_()
    assert not next(iter(loader))['inputs'].any()


def test_validation_batches_photos_of_one_shape_wherever_they_stand(tmp_path):
    from mmengine.dataset import DefaultSampler

    for index in range(6):
        labelled_photo(tmp_path / f'{index}.jpg', orientation=1 + 5 * (index % 2))
    sampler = DefaultSampler(PhotoDataset(str(tmp_path), 'all', img_size=64), shuffle=False)
    assert sorted(SameShapeBatchSampler(sampler, 16)) == [[0, 2, 4], [1, 3, 5]]


def test_a_default_batch_is_split_to_fit_8_gigabytes_with_as_many_photos_in_a_step():
    config = load_config('yolov11_mpd_paper', {'optim_wrapper.precision': 'float32'})
    # MPD keeps 15 GiB of float32 activations for 32 photos at 640, so 7 GiB hold 8 of them and not 16.
    assert 32 * machine.memory_needed(config, CPU)[1] / machine.ACTIVATION_FACTOR == pytest.approx(15 << 30, rel=0.1)
    split = machine.split_batch(config, machine.divisor_for(config, CPU, 7 << 30))
    assert (split.train_dataloader.batch_size, split.optim_wrapper.nominal_batch_size) == (8, 64)


@pytest.mark.parametrize('name', ['faster_rcnn', 'rtmdet_r', 'deim'])
def test_the_memory_of_other_libraries_models_can_be_estimated_too(name):
    small, large = (machine.memory_needed(load_config(name, {'img_size': size}), CPU)[1] for size in (256, 384))
    assert 0 < small < large


SMALL_GPU = """
import torch
from mmengine.hooks import Hook
from maizedet.registry import HOOKS

@HOOKS.register_module(force=True)
class SmallGPU(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if len(data_batch['inputs']) > 2:
            raise torch.OutOfMemoryError('CUDA out of memory')
"""


@pytest.mark.slow
def test_running_out_of_memory_at_first_splits_a_default_batch_and_resuming_keeps_that(cli, sample):
    write(Path('small_gpu.py'), SMALL_GPU)
    text = "custom_imports = dict(imports=['small_gpu'])\ncustom_hooks = [dict(type='SmallGPU')]\n"
    config = child_config(text + 'default_hooks = dict(checkpoint=dict(interval=1))', 'baselines/yolo11.py')
    words = '--data', sample, '--epochs', 2, '--img-size', 64, '--tile', 'off', '--init', 'none', '--threads', 1
    assert 'lower --batch-size (now 8)' in cli('train', config, *words, '--batch-size', 8).err
    assert '4 x 2 photos a step' in cli('train', config, *words, '--work-dir', 'run').err
    for source, folder in ((config, 'child'), ('run/config.py', 'whole')):
        assert '4 x 2 photos a step' in cli('train', source, '--resume', 'run/epoch_1.pth', '--work-dir', folder).err
    torch.testing.assert_close(*(Checkpoint.load(Path(run, 'last.pth')).state_dict for run in ('run', 'child')))


def test_a_model_that_cannot_run_on_mps_says_so_at_the_start(cli, sample, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, 'is_available', lambda: True)
    assert 'FasterRCNN cannot train on MPS' in cli('train', 'faster_rcnn', '--data', sample, '--device', 'mps').err
