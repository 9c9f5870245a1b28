from math import exp
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from maizedet import read_dataset
from maizedet.core.errors import UserError
from maizedet.engine import DecayGroupsConstructor, Muon, ScheduleHook, WeightAverageHook
from maizedet.engine.recipe import Recipe, choose_recipe
from maizedet.registry import MODELS
from maizedet.training.config import load_config
from maizedet.training.deriving import settle

PGI, MPD = (dict(load_config(name).paper_recipe) for name in ('pgi_yolo_obb', 'yolov11_mpd'))


@pytest.mark.parametrize(('paper', 'photos', 'epochs', 'batch'), [(PGI, 1920, 150, 4), (MPD, 2100, 200, 32)])
def test_a_papers_own_run_gets_the_papers_recipe(paper, photos, epochs, batch):
    assert choose_recipe(paper, {}, photos, epochs, batch, 'taught') == (Recipe(**paper), "the paper's", False)


def test_a_short_run_adapts():
    recipe, reason, _ = choose_recipe(PGI, {}, photos=300, epochs=10, batch_size=4)
    assert (recipe.optimizer, recipe.lr, recipe.accumulation(4)) == ('Muon', 0.004, 1)
    assert (recipe.warmup_epochs, recipe.mosaic_off_epochs) == (2, 2)
    assert '46 steps' in reason
    assert choose_recipe(PGI, {}, 300, 150, 4).recipe.accumulation(4) == 2


@pytest.mark.parametrize(
    ('epochs', 'start', 'taught', 'backbone_rate'),
    [
        (10, 'taught', True, 1),
        (5, 'taught', False, 1),
        (10, 'random', False, 1),
        (10, 'backbone', True, 0.6),
        (10, 'model', False, 0.15),
    ],
)
def test_the_start_and_the_runs_length_decide_the_teacher(epochs, start, taught, backbone_rate):
    recipe = choose_recipe(PGI, {}, 300, epochs, 4, start).recipe
    assert (bool(recipe.teacher), recipe.backbone_rate) == (taught, backbone_rate)


def test_the_users_settings_win(sample):
    assert choose_recipe(PGI, {'adapt': False}, 300, 10, 4).recipe == Recipe(**PGI)
    assert choose_recipe(PGI, {'lr': 0.3}, 300, 10, 4).recipe.lr == 0.3
    assert choose_recipe(PGI, {'optimizer': 'SGD'}, 300, 10, 4).recipe.lr == 0.01
    with pytest.raises(UserError, match='no setting learning_rate'):
        choose_recipe(PGI, {'learning_rate': 1}, 300, 10, 4)
    for options, degrees in (({}, 5), ({'recipe.adapt': False}, 15), ({'augmentation.0.degrees': 40}, 40)):
        assert settle(load_config('pgi_yolo_obb', options), read_dataset(sample))[0].augmentation[0].degrees == degrees


@pytest.mark.parametrize(('options', 'batch'), [({}, 8), ({'recipe.adapt': False}, 32), ({'batch_size': 12}, 12)])
def test_mpd_takes_a_batch_that_fits_a_laptop_unless_it_is_the_papers_run(sample, options, batch):
    assert settle(load_config('yolov11_mpd', options), read_dataset(sample))[0].batch_size == batch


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


def fake_runner(model, epochs=10, batches=10, optimizer='SGD'):
    settings = {'type': 'SummingOptimWrapper', 'batch_size': 16, 'precision': 'float32', 'clip_grad': {'max_norm': 1e9}}
    wrapper = DecayGroupsConstructor({**settings, 'optimizer': {'type': optimizer, 'lr': 0.01, 'weight_decay': 0.1}})(
        model
    )
    return SimpleNamespace(
        model=model,
        optim_wrapper=wrapper,
        train_dataloader=range(batches),
        max_epochs=epochs,
        max_iters=1000,
        epoch=0,
        iter=0,
        seed=0,
        rank=0,
    )


def test_only_kernels_decay():
    model = MODELS.build(load_config('yolov11_mpd').model)
    groups = fake_runner(model).optim_wrapper.optimizer.param_groups
    decayed = {id(parameter) for group in groups if group['weight_decay'] for parameter in group['params']}
    assert decayed == {id(layer.weight) for layer in model.modules() if isinstance(layer, nn.Conv1d | nn.Conv2d)}
    assert sum(len(group['params']) for group in groups) == len(list(model.parameters()))


def test_warm_up_schedule_and_accumulation():
    runner, hook, seen = (
        fake_runner(nn.Sequential(nn.Conv2d(1, 1, 1), nn.BatchNorm2d(1, momentum=0.03))),
        ScheduleHook(MPD),
        [],
    )
    hook.before_train(runner)
    for runner.iter in range(100):
        runner.epoch, batch = divmod(runner.iter, 10)
        hook.before_train_iter(runner, batch)
        kernels, biases, _ = runner.optim_wrapper.optimizer.param_groups
        seen.append(
            (kernels['lr'], biases['lr'], kernels['momentum'], runner.model[1].momentum, runner.optim_wrapper.steps_now)
        )
    rate = 0.01 * (0.01 + 0.99 * 0.9)
    assert seen[14][:4] == pytest.approx((rate / 2, (0.1 + rate) / 2, (0.8 + 0.937) / 2, 1 / 15))
    assert seen[50][:4] == pytest.approx((0.00505, 0.00505, 0.937, 0.03))
    assert [row[4] for row in seen[:3]] == [True] * 3
    assert [batch for batch, row in enumerate(seen[50:60]) if row[4]] == [3, 7, 9]


def test_gradients_are_summed_and_the_average_moves_only_on_a_step():
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    runner, hook = fake_runner(model), WeightAverageHook(decay=0.9, ramp_steps=1)
    hook.before_train(runner)
    for runner.optim_wrapper.steps_now in (False, True):
        runner.optim_wrapper.update_params(model(torch.ones(1)).sum())
        hook.after_train_iter(runner, 0)
    assert model.weight.item() == pytest.approx(-0.01 * 2 * 16)
    assert hook.average['weight'].item() == pytest.approx(-0.32 * (1 - 0.9 * (1 - exp(-1))))


@pytest.mark.parametrize(('batches', 'momentum'), [(60, 1 / 4), (160, 1 / 8), (2000, 0.03)])
def test_batchnorm_remembers_at_most_a_twentieth_of_a_short_run(batches, momentum):
    runner, hook = fake_runner(nn.Sequential(nn.Conv2d(1, 1, 1), nn.BatchNorm2d(1, momentum=0.03))), ScheduleHook(MPD)
    runner.max_iters, runner.iter, runner.epoch = batches, 50, 5
    hook.before_train(runner)
    hook.before_train_iter(runner, 0)
    assert runner.model[1].momentum == momentum
