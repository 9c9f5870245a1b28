from itertools import pairwise
from math import cos, exp, pi
from types import SimpleNamespace

import pytest
import torch
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope
from torch import nn

from maizedet.core.errors import UserError
from maizedet.core.nested import flattened
from maizedet.engine.hooks import BatchNormWarmupHook, DistillationFadeHook, WeightAverageHook
from maizedet.engine.optim import AutocastOptimWrapper, Muon
from maizedet.registry import MODELS, PARAM_SCHEDULERS
from maizedet.training.config import load_config
from maizedet.training.recipe import fill_recipe


def filled(name, photos, object_size=0.5, **options):
    config = load_config(name, options)
    fill_recipe(config, photos, processes=1, object_size=object_size)
    return config


def followed(config):
    """The settings that follow the run."""
    wrapper, warp = config.optim_wrapper, config.train_dataloader.dataset.pipeline[0]
    share = wrapper.paramwise_cfg.get('backbone_lr_mult')
    return wrapper.accumulative_counts, config.model.distillation.loss_weight, share, warp.get('mosaic_off_epochs')


@pytest.mark.parametrize('name', ['pgi_yolo_obb', 'yolov11_mpd'])
def test_one_more_photo_never_changes_the_default_recipe_by_much(name):
    config, recipes = load_config(name), []
    for photos in [*range(1, 60), *range(1700, 1712)]:
        config.optim_wrapper.pop('accumulative_counts', None), config.model.distillation.pop('loss_weight', None)
        fill_recipe(config, photos, processes=1, object_size=0.5)
        recipes.append(flattened(config.to_dict()))
    for before, after in [*pairwise(recipes[:59]), *pairwise(recipes[59:])]:
        changes = {key: abs(after[key] - before[key]) for key in before if before[key] != after[key]}
        assert changes.pop('model.distillation.loss_weight', 0) < 12
        assert changes in ({}, {'optim_wrapper.accumulative_counts': 1})


@pytest.mark.parametrize(
    ('name', 'epochs', 'init', 'expected'),
    [
        ('pgi_yolo_obb', 4, 'imagenet', (1, 0, None, None)),  # 300 batches
        ('pgi_yolo_obb', 6, 'imagenet', (1, 45, None, None)),
        ('pgi_yolo_obb', 150, 'imagenet', (2, 60, None, None)),
        ('pgi_yolo_obb', 2000, 'none', (16, 0, None, None)),
        ('edge_obb', 20, 'imagenet', (1, 0, 0.15, 5)),
        ('edge_obb', 20, 'last.pth', (1, 0, 0.15, 10)),
    ],
)
def test_the_runs_length_and_initialisation_decide_the_rest(name, epochs, init, expected):
    assert followed(filled(name, 300, init=init, **{'train_cfg.max_epochs': epochs})) == expected


@pytest.mark.parametrize(
    ('name', 'options', 'rates'),
    [
        ('yolov11_mpd', {}, [0.012, 0.008, 0.004]),
        ('edge', {}, [0.012, 0.008, 0.004]),
        ('edge', {'init': 'last.pth'}, [0.004] * 3),
        ('edge', {'optim_wrapper.optimizer.type': 'AdamW'}, [0.004] * 3),
        ('edge', {'optim_wrapper.optimizer.lr': 0.001}, [0.001] * 3),
    ],
)
def test_the_rate_falls_as_the_objects_grow(name, options, rates):
    assert [filled(name, 300, size, **options).optim_wrapper.optimizer.lr for size in (0.03, 0.2, 0.9)] == rates


def test_what_the_user_wrote_is_kept():
    written = {
        'optim_wrapper.accumulative_counts': 1,
        'model.distillation.loss_weight': 7,
        'optim_wrapper.paramwise_cfg.custom_keys.backbone.lr_mult': 0.1,
        'train_pipeline.0.mosaic_off_epochs': 0,
    }
    assert followed(filled('edge', 10**5, **written)) == (1, 7, None, 0)


@pytest.mark.parametrize('name', ['pgi_yolo_obb_paper', 'yolov11_mpd_paper', 'yolo11_paper', 'yolo11_obb_paper'])
@pytest.mark.parametrize('init', ['imagenet', 'coco.pt'])
def test_nothing_in_a_papers_recipe_follows_the_data(name, init):
    assert filled(name, 50, init=init).to_dict() == load_config(name, {'init': init}).to_dict()


def test_muon_steps_a_kernel_along_its_orthogonalised_gradient_and_the_rest_as_adamw():
    torch.manual_seed(0)
    layer, twin = nn.Conv2d(8, 16, 3), nn.Parameter(torch.zeros(16))
    before, layer.bias.data = layer.weight.detach().clone(), twin.detach().clone()
    gradient, twin.grad = torch.randn_like(before) * torch.logspace(0, 1, 16)[:, None, None, None], torch.randn(16)
    layer.weight.grad, layer.bias.grad = gradient.clone(), twin.grad.clone()
    Muon(layer.parameters(), lr=0.1, weight_decay=0).step()
    torch.optim.AdamW([twin], lr=0.1, weight_decay=0).step()
    left, _, right = torch.linalg.svd(gradient.flatten(1), full_matrices=False)
    along_singular_vectors = left.T @ (before - layer.weight).flatten(1) @ right.T / (0.1 * 0.2 * 72**0.5)
    torch.testing.assert_close(along_singular_vectors, torch.eye(16) * 0.93, atol=0.3, rtol=0)
    torch.testing.assert_close(layer.bias, twin)


def wrapper_of(model, name, **options):
    with DefaultScope.overwrite_default_scope('maizedet'):
        return build_optim_wrapper(model, load_config(name, options).optim_wrapper)


def test_only_kernels_decay_and_a_slower_backbone_keeps_that():
    model = MODELS.build(load_config('yolov11_mpd').model)
    groups = wrapper_of(
        model, 'yolov11_mpd', **{'optim_wrapper.paramwise_cfg.backbone_lr_mult': 0.5}
    ).optimizer.param_groups
    decayed = {parameter for group in groups if group['weight_decay'] for parameter in group['params']}
    slower = {parameter for group in groups if group['lr'] == 0.002 for parameter in group['params']}
    assert decayed == {layer.weight for layer in model.modules() if isinstance(layer, nn.Conv1d | nn.Conv2d)}
    assert slower == set(model.backbone.parameters())
    assert (len(groups), sum(len(group['params']) for group in groups)) == (6, len(list(model.parameters())))


@pytest.mark.parametrize(
    ('key', 'words'), [('norm_decay', 'no setting norm_decay'), ('custom_keys.nek.lr_mult', 'nek')]
)
def test_a_paramwise_setting_without_effect_is_refused(key, words):
    with pytest.raises(UserError, match=words):
        wrapper_of(nn.Linear(1, 1), 'yolo11', **{f'optim_wrapper.paramwise_cfg.{key}': 0})


def schedule(name, batch_size, epochs=10, batches=10):
    """The kernels' and biases' rates, the momentum, and whether the optimiser stepped, for each batch."""
    model, seen = nn.Conv2d(1, 1, 1), []
    wrapper = wrapper_of(model, name)
    wrapper.fit_to_loader(batch_size, batches)
    run = {'optimizer': wrapper, 'epoch_length': batches, 'end': epochs}
    schedulers = [PARAM_SCHEDULERS.build(one, default_args=run) for one in load_config(name).param_scheduler]
    for _ in range(epochs * batches):
        kernels, biases = wrapper.optimizer.param_groups
        wrapper.update_params(model(torch.ones(1, 1, 1)).sum())
        seen.append((kernels['lr'], biases['lr'], kernels.get('momentum'), model.weight.grad is None))
        for scheduler in schedulers:
            scheduler.step()
    return seen


def test_the_papers_warm_up_schedules_and_accumulation():
    seen, rate = schedule('yolov11_mpd_paper', 16), 0.01 * (0.01 + 0.99 * 0.9)
    assert seen[14][:3] == pytest.approx((rate / 2, (0.1 + rate) / 2, (0.8 + 0.937) / 2))
    assert seen[50][:3] == pytest.approx((0.00505, 0.00505, 0.937))
    assert [row[3] for row in seen[:3]] == [True] * 3
    assert [batch for batch, row in enumerate(seen[50:60]) if row[3]] == [3, 7, 9]
    assert schedule('pgi_yolo_obb_paper', 4)[35][0] == pytest.approx(0.01 * (0.01 + 0.99 * (1 + cos(0.3 * pi)) / 2))


@pytest.mark.parametrize(('epochs', 'warmup'), [(1, 2), (10, 20), (40, 30)])
def test_the_default_warm_up_takes_three_epochs_or_a_fifth_of_the_run(epochs, warmup):
    last = 10 * epochs - 1
    expected = [0.004 * min(1, (batch + 1) / warmup) * (1 - 0.99 * batch / last) for batch in range(last + 1)]
    assert [row[0] for row in schedule('yolo11', 8, epochs)] == pytest.approx(expected)


@pytest.mark.parametrize(('sum_gradients', 'step'), [(True, 0.01 * 2 * 16), (False, 0.01)])
def test_gradients_are_summed_or_averaged_and_the_average_moves_only_on_a_step(sum_gradients, step):
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    wrapper = AutocastOptimWrapper(torch.optim.SGD(model.parameters(), 0.01), 2, sum_gradients=sum_gradients)
    wrapper.fit_to_loader(batch_size=16, epoch_length=10)
    hook = WeightAverageHook(decay=0.9, ramp_steps=1)
    hook.before_train(SimpleNamespace(model=model, optim_wrapper=wrapper))
    for _ in range(2):
        wrapper.update_params(model(torch.ones(1)).sum())
    assert model.weight.item() == pytest.approx(-step)
    assert hook.average['weight'].item() == pytest.approx(-step * (1 - 0.9 * (1 - exp(-1))))


@pytest.mark.parametrize(
    ('batch', 'batches', 'momentum'), [(14, 1000, 1 / 15), (50, 60, 1 / 4), (50, 160, 1 / 8), (50, 2000, 0.03)]
)
def test_batchnorm_begins_with_a_plain_mean_and_remembers_at_most_a_twentieth_of_a_run(batch, batches, momentum):
    runner, hook = (
        SimpleNamespace(model=nn.BatchNorm2d(1, momentum=0.03), iter=batch, max_iters=batches),
        BatchNormWarmupHook(),
    )
    hook.before_train(runner)
    hook.before_train_iter(runner, 0)
    assert runner.model.momentum == momentum


@pytest.mark.parametrize(('batch', 'strength'), [(0, 1), (25, 0.5), (50, 0), (99, 0)])
def test_distillation_fades_out_by_half_of_the_run_and_then_needs_no_teacher(batch, strength):
    part = MODELS.build({'type': 'FeatureDistillation', 'teacher': 'no_such_network', 'loss_weight': 60})
    runner, hook = SimpleNamespace(model=part, iter=batch, max_iters=100), DistillationFadeHook()
    hook.before_train(runner)
    hook.before_train_iter(runner, 0)
    assert part.strength == strength
    assert strength or part(None, [], None) == {}
