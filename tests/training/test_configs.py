"""A config means what it means in MMDetection: each key is honoured, or refused by name."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from mmengine.config import Config
from mmengine.runner import Runner

import maizedet
from maizedet.checkpoints.format import Checkpoint
from maizedet.training.config import load_config, shipped_configs
from support import ROOT, TINY, child_config, labelled_photo, needs_posix, shape, write

WATCHER = """
import json
from pathlib import Path

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS, TRANSFORMS
from maizedet.registry import MODELS


@HOOKS.register_module(force=True)
class Watcher(Hook):
    def __init__(self):
        self.seen = {'rates': [], 'flips': [], 'steps': 0}

    def before_train(self, runner):
        optimizer, model = runner.optim_wrapper.optimizer, getattr(runner.model, 'module', runner.model)
        names = {parameter: name for name, parameter in model.named_parameters()}
        groups = optimizer.param_groups
        self.seen['groups'] = {names[p]: [g['lr'], g['weight_decay']] for g in groups for p in g['params']}
        self.seen.update(optimizer=type(optimizer).__name__, backbone=type(model.backbone).__name__)
        self.seen['find_unused_parameters'] = getattr(runner.model, 'find_unused_parameters', None)
        optimizer.register_step_post_hook(lambda *_: self.seen.update(steps=self.seen['steps'] + 1))

    def before_train_iter(self, runner, batch_idx, data_batch):
        self.seen['rates'].append(runner.optim_wrapper.param_groups[-1]['lr'])
        self.seen['flips'] += [sample.get('flip') for sample in data_batch['data_samples']]

    def after_train(self, runner):
        Path(f'seen{runner.rank}.json').write_text(json.dumps(self.seen))


@TRANSFORMS.register_module(force=True)
class Blacken:
    def __call__(self, results):
        return {**results, 'img': results['img'] * 0}


@MODELS.register_module(force=True)
class MyDown(torch.nn.Conv2d):
    def __init__(self, in_channels, out_channels, kernel_size, stride):
        super().__init__(in_channels, out_channels, kernel_size, stride, kernel_size // 2)
"""
WATCHED = "custom_imports = dict(imports=['watcher'])\ncustom_hooks = [dict(type='Watcher')]\n"
FLIPPING = "[dict(type='MosaicWarp'), dict(type='mmdet.RandomFlip', prob=1.0), dict(type='mmdet.PackDetInputs')]"


def tool(name, *words, launcher=()):
    command = [sys.executable, *launcher, ROOT / 'tools' / name, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def train(cli, sample):
    """Trains a child config for four batches an epoch, and gives what the watcher saw."""
    write(Path('watcher.py'), WATCHER)

    def run(text, *words, base='baselines/yolo11_obb.py'):
        config = child_config(WATCHED + text, base)
        done = cli('train', config, '--data', sample, '--work-dir', 'run', *TINY, *(words or ['--epochs', 1]))
        assert done.status == 0, done.err
        return json.loads(Path('seen0.json').read_text())

    return run


@pytest.mark.slow
def test_a_child_swaps_pipeline_optimiser_scheduler_and_backbone_for_mmdetections(sample):
    write(Path('watcher.py'), WATCHER)
    text = f"""
model = dict(backbone=dict(_delete_=True, type='mmdet.ResNet', depth=18, norm_eval=False))
train_pipeline = {FLIPPING}
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))
optim_wrapper = dict(optimizer=dict(_delete_=True, type='SGD', lr=0.02, momentum=0.9))
param_scheduler = [dict(type='MultiStepLR', milestones=[2], gamma=0.1, by_epoch=True)]
train_cfg = dict(max_epochs=3)
"""
    config = child_config(WATCHED + text, 'pgi_yolo_obb.py')
    run = tool(
        'train.py', config, '--data', sample, '--img-size', 64, '--tile', 'off', '--work-dir', 'run', '--threads', 1
    )
    assert run.returncode == 0, run.stderr
    seen = json.loads(Path('seen0.json').read_text())
    assert (seen['optimizer'], seen['backbone'], seen['flips']) == ('SGD', 'ResNet', [True] * 48)
    assert seen['rates'] == pytest.approx([0.02] * 4 + [0.002] * 2)
    assert len(Path('run/train.log').read_text().splitlines()) < 20
    assert maizedet.test('run/best.pth', sample)['mAP50'] >= 0
    assert maizedet.export_model('run/best.pth', 'model.onnx').path.exists()


@pytest.mark.parametrize(
    'text', [f'train_pipeline = {FLIPPING}', f'train_dataloader = dict(dataset=dict(pipeline={FLIPPING}))']
)
def test_a_pipeline_takes_effect_from_either_place(train, text):
    assert train(text)['flips'] == [True] * 16


def test_the_latest_change_of_a_shorthand_or_its_setting_wins():
    def degrees(config, **options):
        return load_config(config, options).train_dataloader.dataset.pipeline[0].degrees

    parent = child_config("img_size = 320\ntrain_pipeline = [dict(type='MosaicWarp', degrees=1)]", name='parent.py')
    nested = "train_dataloader = dict(dataset=dict(pipeline=[dict(type='MosaicWarp', degrees=2)]))"
    assert degrees(child_config('', str(parent))) == 1
    assert load_config('child.py').val_dataloader.dataset.img_size == 320
    assert degrees(child_config(nested, str(parent))) == 2
    assert degrees('child.py', **{'train_pipeline.0.degrees': 3}) == 3
    assert degrees(child_config('_base_.train_pipeline[0].degrees = 4')) == 4


def test_paramwise_settings_accumulation_and_the_scaled_rate_take_effect(train):
    text = """
optim_wrapper = dict(accumulative_counts=2, paramwise_cfg=dict(custom_keys=dict(neck=dict(lr_mult=0.1, decay_mult=2))))
optim_wrapper.update(optimizer=dict(lr=0.004))
param_scheduler = []
auto_scale_lr = dict(base_batch_size=16)
"""
    seen = train(text, '--epochs', 1, '--auto-scale-lr')
    assert seen['steps'] == 2
    assert seen['groups']['neck.layers.down4.conv.weight'] == pytest.approx([0.0001, 0.1])
    assert seen['groups']['backbone.down1.conv.weight'] == pytest.approx([0.001, 0.05])


def test_an_edit_to_a_papers_recipe_holds_on_small_data(train):
    seen = train('optim_wrapper = dict(optimizer=dict(lr=0.03))', base='papers/pgi_yolo_obb_paper.py')
    assert (seen['optimizer'], seen['groups']['backbone.down1.conv.weight']) == (
        'SGD',
        pytest.approx([0.03 / 12, 0.001]),
    )


def test_mmdetections_neck_normalisation_ema_and_checkpoint_hooks_work_with_our_detector(train, sample):
    text = """
model = dict(
    data_preprocessor=dict(type='DetDataPreprocessor', mean=[90, 100, 110], std=[50, 60, 70], pad_size_divisor=32),
    neck=dict(_delete_=True, type='FPN', in_channels=[128, 128, 256], out_channels=64, num_outs=3),
)
custom_hooks.append(dict(type='EMAHook', ema_type='ExpMomentumEMA', momentum=0.01, update_buffers=True))
default_hooks = dict(checkpoint=dict(interval=1, max_keep_ckpts=1), logger=dict(interval=2))
"""
    train(text, '--epochs', 2)
    assert sorted(path.name for path in Path('run').glob('*.pth')) == ['best.pth', 'epoch_2.pth', 'last.pth']
    assert 'epoch 2, batch 4/4' in Path('run/train.log').read_text()
    assert Checkpoint.load(Path('run/last.pth')).training.keys() >= {'ema_state_dict'}
    # Prediction must normalise a photo as validation did.
    config = Config.fromfile('run/config.py')
    config.load_from = 'run/best.pth'
    runner = Runner.from_cfg(config)
    runner.test()
    batch = next(iter(runner.test_dataloader))
    (expected,) = runner.model.eval().test_step(batch)
    (predicted,) = maizedet.Detector('run/best.pth', 0.001, all_classes=True)(batch['data_samples'][0].img_path)
    assert predicted.scores[:5] == pytest.approx(expected.pred_instances.scores[:5].numpy(), rel=1e-3)


@pytest.mark.parametrize(
    ('base', 'text', 'words'),
    [
        ('yolov11_mpd.py', 'epoch = 3', 'child.py: there is no setting epoch, and nothing uses it'),
        ('yolov11_mpd.py', 'max_epochs = 3', 'did you mean train_cfg.max_epochs?'),
        ('yolov11_mpd.py', 'paper_recipe = dict(lr=0.1)', 'did you mean optim_wrapper'),
        ('edge/edge.py', "model = dict(scale='s')", 'model.scale cannot apply'),
        ('edge/edge.py', 'model = dict(head=dict(num_classes=1))', 'model.bbox_head'),
        ('edge/edge.py', 'model = dict(bbox_head=dict(num_classes=5))', 'num_classes is 5, but the data has 1'),
        ('edge/edge.py', 'model = dict(test_cfg=dict(max_per_img=5))', 'model.test_cfg.max_per_img cannot apply'),
        ('edge/edge.py', 'train_cfg = dict(max_epoch=3)', 'max_epoch'),
        ('edge/edge.py', "train_cfg = dict(type='IterBasedTrainLoop', max_iters=9)", 'cannot count iterations'),
        ('edge/edge.py', 'optim_wrapper = dict(accumulate=2)', 'accumulate'),
        ('edge/edge.py', 'auto_scale_lr = dict(enabled=True)', 'auto_scale_lr has no setting enabled'),
        ('edge/edge.py', 'train_dataloader = dict(batchsize=2)', 'batchsize'),
        (
            'edge/edge.py',
            "train_dataloader = dict(dataset=dict(metainfo=dict(classes=['a'])))",
            'metainfo.classes is a',
        ),
        ('papers/pgi_yolo_obb_paper.py', "train_pipeline = [dict(type='PackPhoto')]", 'batch_sampler.scales'),
        ('mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py', 'base_lr = 0.1', 'did you mean optim_wrapper.optimizer.lr?'),
    ],
)
def test_a_setting_that_cannot_apply_is_refused_by_name(cli, sample, base, text, words):
    run = cli('train', child_config(text, base), '--data', sample, '--epochs', 1, *TINY)
    assert (run.status, words in run.err.splitlines()[-1]) == (1, True), run.err


def test_helper_variables_are_no_settings_and_are_allowed():
    config = child_config(
        'rate = 0.1\noptim_wrapper = dict(optimizer=dict(lr=rate))\n'
        + 'half = {{_base_.img_size}}\npadding = 8 if half else 0'
    )
    assert load_config(config).optim_wrapper.optimizer.lr == 0.1
    flat = Config.fromfile(child_config('', 'mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py'))
    assert load_config(write(Path('flat.py'), flat.pretty_text)).train_cfg.max_epochs == 300


def test_the_users_order_of_classes_is_kept_and_other_data_brings_its_own(cli, sample, tmp_path):
    for index in range(6):
        labelled_photo(tmp_path / f'{index}.jpg', [shape('a'), shape('b')])
    config = child_config("train_dataloader = dict(dataset=dict(metainfo=dict(classes=['b', 'a'])))")
    assert cli('train', config, '--data', tmp_path, '--epochs', 1, *TINY, '--work-dir', 'run').status == 0
    assert cli('train', 'run/config.py', '--data', sample).status == 0
    assert [maizedet.Detector(f'{run}/best.pth').classes for run in ('run', 'run-again')] == [['b', 'a'], ['rsj']]


def test_the_test_dataloader_decides_the_photos_and_their_pipeline(cli, sample, trained):
    write(Path('watcher.py'), WATCHER)

    def tested(text):
        config = child_config(f"custom_imports = dict(imports=['watcher'])\ndata_root = {str(sample)!r}\n{text}")
        return maizedet.test(trained / 'best.pth', config=config)

    plain = tested("test_dataloader = dict(dataset=dict(split='train', indices=5))")
    assert (plain['split'], plain['photos'], plain['mAP50'] > 0.5) == ('train', 5, True)
    # MMDetection pads below and to the right, and we on all sides, so this shows that `scale_factor` places the boxes.
    theirs = """
test_pipeline = [
    dict(type='mmdet.LoadImageFromFile'),
    dict(type='mmdet.Resize', scale=(128, 128), keep_ratio=True),
    dict(type='mmdet.Pad', size=(192, 192), pad_val=dict(img=(114, 114, 114))),
    dict(type='mmdet.PackDetInputs'),
]
test_dataloader = dict(batch_size=2, dataset=dict(split='train', indices=5))
"""
    assert tested(theirs)['mAP50'] == pytest.approx(plain['mAP50'], abs=0.2)
    assert tested(theirs.replace("File'),", "File'), dict(type='Blacken'),"))['mAP50'] < 0.05


@needs_posix
@pytest.mark.slow
def test_two_processes_use_the_wrappers_settings_and_test_as_one_does(sample, trained):
    write(Path('watcher.py'), WATCHER)
    config = child_config(WATCHED + 'model_wrapper_cfg = dict(find_unused_parameters=True)')
    launcher = [
        '-m',
        'torch.distributed.run',
        '--nproc-per-node',
        '2',
        '--rdzv-backend',
        'c10d',
        '--rdzv-endpoint',
        '127.0.0.1:0',
    ]
    words = '--data', sample, '--launcher', 'pytorch', '--epochs', 1, *TINY
    run = tool('train.py', config, *words, launcher=[*launcher, '--local-addr', '127.0.0.1'])
    assert run.returncode == 0, run.stderr
    assert json.loads(Path('seen1.json').read_text())['find_unused_parameters'] is True

    words = config, trained / 'best.pth', 2, '--data', sample, '--split', 'train', '--out', 'two.json'
    environment = {**os.environ, 'PYTHON': sys.executable}
    run = subprocess.run(
        [ROOT / 'tools/dist_test.sh', *map(str, words)], capture_output=True, text=True, env=environment
    )
    assert (run.returncode, run.stdout.count('Figures in percent')) == (0, 1), run.stderr
    alone = maizedet.test(trained / 'best.pth', sample, split='train', threads=1)
    assert json.loads(Path('two.json').read_text())['mAP50-95'] == pytest.approx(alone['mAP50-95'], abs=1e-3)


@pytest.mark.slow
def test_a_checkpoint_with_a_users_block_opens_once_that_is_imported(train, sample):
    train("model = dict(neck=dict(blocks=dict(down4='MyDown')))")
    assert '--custom-imports MODULE' in tool('test.py', 'run/best.pth', '--data', sample).stderr
    assert tool('test.py', 'child.py', 'run/best.pth', '--data', sample).returncode == 0
    assert tool('deploy.py', 'run/best.pth', '--out', 'model.onnx', '--custom-imports', 'watcher').returncode == 0


@pytest.mark.parametrize('base', ['pgi_yolo_obb.py', 'edge/edge.py'])
@pytest.mark.slow
def test_the_run_folders_config_gives_the_same_weights_under_mmengines_runner(cli, sample, base):
    words = '--epochs', 2, '--init', 'none', '--img-size', 64, '--tile', 'off', '--batch-size', 4, '--work-dir', 'run'
    options = '--cfg-options', 'optim_wrapper.accumulative_counts=3'
    assert cli('train', ROOT / 'configs' / base, '--data', sample, *words, *options).status == 0
    Runner.from_cfg(Config.fromfile('run/config.py')).train()
    for name in ('best.pth', 'last.pth'):
        ours, theirs = (Checkpoint.load(Path(run, name)) for run in ('run', 'run-again'))
        torch.testing.assert_close(ours.state_dict, theirs.state_dict, rtol=0, atol=0)
        assert ours.info == theirs.info
    with pytest.raises(maizedet.UserError, match='holds an earlier run'):
        Runner.from_cfg(Config.fromfile('run/config.py')).train()


@pytest.mark.parametrize('name', [name for name in shipped_configs() if not name.startswith('ablations/')])
def test_a_shipped_config_builds_every_part_as_it_stands(name):
    config = Config.fromfile(shipped_configs()[name])
    config.work_dir, config.log_level = 'run', 'ERROR'
    config.train_dataloader.dataset.indices = config.val_dataloader.dataset.indices = 2
    runner = Runner.from_cfg(config)
    batch = runner.model.data_preprocessor(next(iter(runner.train_dataloader)), True)
    runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    assert runner.build_param_scheduler(runner.param_schedulers)
    assert (len(batch['data_samples']), len(runner.val_dataloader)) == (2, 1)


def test_a_shipped_config_trains_and_tests_as_it_stands_and_says_what_it_cannot_follow(sample):
    config = Config.fromfile(ROOT / 'configs/yolov11_mpd.py')
    config.work_dir, config.train_cfg.max_epochs, config.data_root = 'run', 1, str(sample)
    for dataset in (config.train_dataloader.dataset, config.val_dataloader.dataset):
        dataset.update(indices=4, img_size=64)
    with pytest.raises(maizedet.UserError, match='set it on each dataset'):
        Runner.from_cfg(config).train()
    config.data_root = None
    runner = Runner.from_cfg(config)
    runner.train()
    assert runner.test()['mAP50'] >= 0
    assert maizedet.Detector('run/best.pth').classes == ['rsj']
    assert maizedet.fill_config('yolov11_mpd', sample).test_dataloader.dataset.data_root == str(sample)


@pytest.mark.parametrize(
    'option', ['default_hooks.ema.decay=0.5', 'optim_wrapper.clip_grad.max_norm=1', 'optim_wrapper.precision=float32']
)
def test_resuming_refuses_a_changed_average_clipping_or_precision(cli, sample, option):
    words = 'train', 'yolo11_obb', '--data', sample, '--epochs', 1, *TINY, '--work-dir', 'run'
    assert cli(*words).status == 0
    before, run = Path('run/config.py').read_bytes(), cli(*words, '--resume', '--cfg-options', option)
    assert (run.status, f'{option.partition("=")[0]} was' in run.err) == (1, True)
    assert Path('run/config.py').read_bytes() == before


def test_resuming_from_a_named_checkpoint_into_another_folder_ends_as_the_unbroken_run(cli, sample):
    text = f'train_pipeline = {FLIPPING}\ndefault_hooks = dict(checkpoint=dict(interval=1))\n'
    text += "param_scheduler = [dict(type='OneCycleLR', eta_max=0.01, total_steps=12, by_epoch=False)]\n"
    config = child_config(text + "custom_hooks = [dict(type='EMAHook', momentum=0.1)]")
    assert cli('train', config, '--data', sample, '--epochs', 3, *TINY, '--work-dir', 'whole').status == 0
    run = cli('train', config, '--resume', 'whole/epoch_1.pth', '--work-dir', 'rest', '--threads', 1)
    assert 'resuming after epoch 1 of 3' in run.err
    whole, rest = (Checkpoint.load(Path(folder, 'last.pth')).state_dict for folder in ('whole', 'rest'))
    torch.testing.assert_close(whole, rest, rtol=0, atol=0)
    assert len(list(csv.DictReader(Path('rest/results.csv').read_text().splitlines()))) == 3
    assert 'no training state' in cli('train', config, '--resume', 'whole/best.pth').err
    assert 'holds an earlier run' in cli('train', config, '--resume', 'whole', '--work-dir', 'rest').err


def test_training_stops_where_most_objects_are_too_small_or_too_long(cli, tmp_path):
    for folder, side in (('small', 1), ('long', 190)):
        for index in range(6):
            points = [[5, 5], [5 + side, 5], [5 + side, 40], [5, 40]]
            labelled_photo(tmp_path / folder / f'{index}.jpg', [shape(points=points)])
    small, long = (
        cli('train', 'yolo11', '--data', tmp_path / folder, '--img-size', size, '--tile', 'off')
        for folder, size in (('small', 64), ('long', 1280))
    )
    assert (small.status, '4 of 4 objects are too small to learn' in small.err) == (1, True)
    assert (long.status, '4 of 4 objects are longer' in long.err) == (1, True)
