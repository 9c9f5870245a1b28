"""The summary of a model's training photos, from fitting it to the flag in each result."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import maizedet
from maizedet import Detector, UserError
from maizedet.checkpoints.format import Checkpoint
from maizedet.checkpoints.network import TorchNetwork
from maizedet.core.results import Result
from maizedet.metrics.familiarity import allow_for_rounding, choose_limit, fit_groups, summarise
from maizedet.models.pooling import pool_features
from maizedet.runtime.feature_summary import FeatureSummary, Gaussian
from maizedet.runtime.unfamiliar import UnfamiliarCount
from maizedet.synthetic.rows import render_rows
from maizedet.zoo import find_model
from support import ROWS_MODEL, TINY, on_the_board, save_photo, untrained

PLAIN = FeatureSummary([Gaussian([1.0, 0.0], [2.0, 1.0], [[0.0, 0.6]])] * 4, [1.0, 4.0], [3.0, 5.0])


@pytest.fixture(scope='module')
def model(sample, tmp_path_factory):
    network, dataset = TorchNetwork(find_model(ROWS_MODEL)), maizedet.read_dataset(sample)
    summary = summarise(network.features, network.info, dataset.split('train'), dataset.split('val'))
    info = replace(network.info, feature_summary=summary, photo_rates={network.info.classes[0]: {'found': 7}})
    path = tmp_path_factory.mktemp('model') / 'model.pth'
    replace(Checkpoint.load(find_model(ROWS_MODEL)), info=info).save(path)
    return path


def flags(model):
    """For ten new photos of rows, whole or cropped from 4:3 to 16:9, and for three of blotches."""
    rows = [render_rows(np.random.default_rng(100 + seed))[0][..., ::-1] for seed in range(10)]
    rows[::2] = [pixels[48:-48] for pixels in rows[::2]]
    others = [save_photo(Path(f'other/{seed}.jpg'), (400, 300), seed=seed) for seed in range(3)]
    detector = Detector(model, threads=1)
    return [sum(result.unfamiliar for result in detector(photos)) for photos in (rows, others)]


def test_the_distance_and_the_limit_by_hand():
    values = np.array([3.0, 2.0] * 4, np.float32)  # z is (1, 2) in each group, and 5 - 1.2 ** 2 is 3.56
    assert PLAIN.distance(values) == pytest.approx((4 * 3.56) ** 0.5)
    assert [PLAIN.limit(ratio) for ratio in (0.95, 2, 4.2)] == [3, 4, 5]
    assert [PLAIN.is_unfamiliar(values, ratio) for ratio in (0.5, 1, 2, 5)] == [None, True, False, None]
    assert PLAIN.is_unfamiliar(values * np.nan, 1) is None


def test_a_broken_correlation_is_far_though_each_value_is_usual():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 1)) + 0.1 * rng.normal(size=(200, 6))
    groups, held_out = fit_groups([[[row] * 4] for row in values])
    summary = FeatureSummary(groups, [1.0], [choose_limit(held_out, np.empty(0))])
    new = rng.normal(size=(1000, 1)) + 0.1 * rng.normal(size=(1000, 6))
    assert 0.01 < np.mean([summary.is_unfamiliar(np.tile(row, 4), 1) for row in new]) < 0.1
    assert summary.is_unfamiliar(np.tile([0.5, -0.5], 12), 1)


def test_the_limit_holds_up_under_few_or_unusual_validation_photos():
    held_out = np.arange(1.0, 100)
    assert choose_limit(held_out, np.array([3.0, 4.0])) == pytest.approx(95 * 101 / 99)
    assert choose_limit(held_out, np.ones(20)) == 90
    assert choose_limit(held_out, np.arange(101.0)) == 95
    assert choose_limit(held_out, np.full(20, 200.0)) == 250


def test_rounding_moves_the_mean_and_widens_the_limit():
    errors = np.array([[10.0 + 4 * sign, 0] * 4 for sign in (1, -1)])  # 2 scales from the bias in each of 4 groups
    allowed = allow_for_rounding(PLAIN, errors)
    assert (allowed.groups[3].mean, allowed.limits[0]) == ([11, 0], 5)


def test_the_border_that_may_be_padding_is_not_pooled():
    maps = [torch.full((1, 2, side, side), 99.0) for side in (16, 8)]
    for level, border in zip(maps, (4, 2), strict=True):
        level[0, :, border:-border, border:-border] = torch.tensor([3.0, 4.0])[:, None, None]
    groups = torch.stack(pool_features(torch.nn.Identity(), maps, 128, padding=16))
    np.testing.assert_allclose(groups, [[0.6, 0.8], [np.log(0.01)] * 2] * 2, atol=1e-5)


def test_other_photos_are_flagged_and_the_count_is_said(cli, model, sample):
    familiar, others = flags(model)
    assert (familiar <= 1, others) == (True, 3)
    run = cli('predict', model, 'other', '--out', 'results.csv')
    assert 'unfamiliar to the model: 3 of 3 photos' in run.err
    with Path('results.csv').open(encoding='utf-8-sig') as file:
        assert {row['unfamiliar'] for row in csv.DictReader(file)} == {'true'}
    assert 'warning' not in cli('predict', model, sample / 'val').err


def test_a_model_without_a_summary_gives_no_flag(cli, sample):
    assert 'unfamiliar' not in cli('predict', untrained('yolo11', 'old.pth'), sample / 'val').out


@pytest.mark.parametrize('int8', [False, True])
def test_an_export_flags_without_torch_and_keeps_its_two_outputs(model, sample, int8, monkeypatch):
    monkeypatch.setattr('maizedet.export.int8_search.INT8_LOSS', 100)  # two photos cannot judge that
    path = maizedet.export_model(model, 'model.onnx', int8=int8, data=sample if int8 else None, threads=1).path
    familiar, others = flags(path)
    assert (familiar <= 1, others) == (True, 3)
    run = on_the_board('predict', path, 'other')
    assert [json.loads(line)['unfamiliar'] for line in run.stdout.splitlines()] == [True] * 3
    assert Detector(path)(np.zeros((8, 600, 3), np.uint8))[0].unfamiliar is None
    feed = {'image': np.zeros((32, 64, 3), np.uint8), 'score_thr': np.ones((), 'f')}
    session = onnxruntime.InferenceSession(path)
    assert len(session.run(None, feed)) == 2
    (rates,) = json.loads(session.get_modelmeta().custom_metadata_map['maizedet'])['photo_rates'].values()
    assert rates['found'] == (2 if int8 else 7)


def test_another_size_keeps_nothing_that_was_measured_at_the_first(cli, model):
    run = cli('export', model, '--out', 'model.onnx', '--img-size', Detector(model).info.img_size + 32)
    info = Detector('model.onnx').info
    assert ('will not flag unfamiliar' in run.err, info.feature_summary, info.photo_rates) == (True, None, {})


@pytest.mark.parametrize(
    'damage',
    [
        lambda info: info['feature_summary'].update(limits=[float('nan')] * 3),
        lambda info: info['feature_summary'].update(aspect_ratios=[]),
        lambda info: info['feature_summary']['groups'].pop(),
        lambda info: info['feature_summary']['groups'][0]['scale'].__setitem__(0, 0.0),
        lambda info: info['feature_summary']['groups'][0].update(components=[[[1.0]]]),
        lambda info: info['feature_summary']['groups'][0].update(mean=[1.0], scale=[1.0], components=[]),
        lambda info: info.update(photo_rates={'no such class': {}}),
    ],
)
def test_a_damaged_summary_is_refused(model, damage):
    content = torch.load(model)
    damage(content['info'])
    torch.save(content, 'damaged.pth')
    with pytest.raises(UserError, match=r'summary|photo rates'):
        Detector('damaged.pth')(np.zeros((96, 128, 3), np.uint8))


@pytest.mark.parametrize(
    ('flagged', 'photos', 'warns'), [(1, 1, True), (1, 4, False), (19, 100, False), (21, 100, True)]
)
def test_only_more_than_chance_explains_is_many(capsys, flagged, photos, warns):
    count = UnfamiliarCount()
    for index in range(photos):
        count.add(Result.from_dict({'image': 'a', 'detections': [], 'unfamiliar': index < flagged}))
    count.warn_if_many()
    assert (f'{flagged} of {photos}' in capsys.readouterr().err) == warns


def test_a_camera_is_warned_of_once_and_at_once(capsys):
    count = UnfamiliarCount('frame', live=True)
    for index in range(600):
        count.add(Result.from_dict({'image': 'a', 'detections': [], 'unfamiliar': index >= 500}))
    (line,) = capsys.readouterr().err.splitlines()
    assert '16 of the last 30 frames' in line


def test_a_run_stores_both_and_resuming_adds_a_missing_summary(cli, sample):
    command = 'train', 'yolo11_obb', '--data', sample, '--work-dir', 'run', '--epochs', 2, *TINY
    run = cli(*command)
    assert (run.status, 'no background photos' in run.err) == (0, True)
    last = Checkpoint.load(Path('run/last.pth'))
    network, dataset = TorchNetwork(Path('run/last.pth')), maizedet.read_dataset(sample)
    assert last.info.feature_summary == summarise(network.features, last.info, *map(dataset.split, ('train', 'val')))
    report = maizedet.test('run/best.pth', sample, split='val')
    assert Checkpoint.load(Path('run/best.pth')).info.photo_rates == report['photo_rates']

    replace(last, info=replace(last.info, feature_summary=None)).save(Path('run/last.pth'))
    assert cli(*command, '--resume').status == 0
    assert Checkpoint.load(Path('run/last.pth')).info == last.info
