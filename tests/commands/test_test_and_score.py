import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

import maizedet
from maizedet.runtime import Predictor
from support import CORNERS, ROWS_MODEL, labelled_photo, shape, write


def test_validation_test_and_score_give_one_answer(cli, sample, trained):
    with (trained / 'results.csv').open() as file:
        best = max((row for row in csv.DictReader(file) if row['mAP50-95']), key=lambda row: float(row['mAP50-95']))
    tested = maizedet.test(trained / 'best.pth', sample, split='val')
    results = maizedet.Detector(trained / 'best.pth', 0.001, all_classes=True)(sample / 'val')
    write(Path('found.jsonl'), b''.join(result.to_line() for result in results))
    scored = maizedet.score(sample / 'val', 'found.jsonl')
    assert tested['mAP50'] > 0.5
    for key in ('mAP50', 'mAP50-95', 'ProbIoU_mAP50-95', 'P', 'R', 'score_thr', 'angle_error'):
        assert (tested[key], scored[key]) == pytest.approx((float(best[key]),) * 2, abs=1e-3)


def test_the_report_states_its_method_and_applies_the_validation_threshold(cli, sample, trained):
    run = cli(
        'test', 'pgi_yolo_obb', '--data', sample, trained / 'best.pth', '--out', 'metrics.json', '--show-dir', 'drawn'
    )
    for words in (
        'test split, 2 synthetic photos',
        'IoU exact',
        'COCO, 101',
        'from 0.001',
        '128 px',
        'chosen on validation',
        'ProbIoU mAP50',
    ):
        assert words in run.out
    metrics = json.loads(Path('metrics.json').read_text())
    assert metrics['score_thr'] == maizedet.Detector(trained / 'best.pth').score_thr
    assert 0 < metrics['mAP50-95'] < metrics['mAP50'] <= 1
    assert {path.name for path in Path().glob('*.png')} == {'metrics_confusion.png', 'metrics_pr_curves.png'}
    assert len(list(Path('drawn').rglob('*.jpg'))) == 2


def test_training_photos_are_never_scored_as_unseen(cli, sample, trained, tmp_path):
    model = trained / 'best.pth'
    shutil.copytree(sample / 'train', tmp_path / 'renamed/test')
    assert 'trained on all of these photos' in cli('test', model, '--data', tmp_path / 'renamed').err
    shutil.copytree(sample / 'test', tmp_path / 'renamed/test', dirs_exist_ok=True)
    run = cli('test', model, '--data', tmp_path / 'renamed')
    assert 'trained on, not scored: 16' in run.err
    assert 'test split, 2 photos' in run.out
    assert 'train split, 16' in cli('test', model, '--data', sample, '--split', 'train').out


def test_the_built_in_sample_is_not_used_for_other_models(cli, trained):
    run = cli('test', trained / 'best.pth')
    assert (run.status, '--data' in run.err) == (1, True)


def test_a_class_mismatch_prints_both_lists(cli, trained, tmp_path):
    labelled_photo(tmp_path / 'a.jpg', [shape('RSJ')])
    run = cli('test', trained / 'best.pth', '--data', tmp_path)
    assert run.status == 1
    assert "the model's classes: rsj\nlabelled classes: RSJ" in run.err


def line(image, corners=CORNERS, **changes):
    record = {
        'image': image,
        'width': 200,
        'height': 100,
        'detections': [{'class': 'rsj', 'score': 0.9, 'corners': corners}],
    }
    return json.dumps({**record, **changes}) + '\n'


@pytest.fixture
def two_days(tmp_path):
    for day in ('day1', 'day2'):
        labelled_photo(tmp_path / 'set' / day / 'a.jpg')
    return tmp_path / 'set'


def test_score_pairs_by_path_and_counts_a_photo_without_a_result_as_missed(cli, two_days):
    crossed = [CORNERS[index] for index in (0, 2, 1, 3)]
    write(Path('found.jsonl'), '\ufeff' + line('D:\\maize\\day1\\a.jpg', crossed) + '\r\n' + line('unlabelled.jpg'))
    run = cli('score', two_days, 'found.jsonl', '--out', 'metrics.json')
    assert 'count as missed: 1 (day2/a.jpg)' in run.err
    assert 'not scored: 1 (unlabelled.jpg)' in run.err
    assert json.loads(Path('metrics.json').read_text())['mAP50-95'] == pytest.approx(51 / 101)


def test_an_axis_aligned_models_results_are_scored_on_envelopes(two_days):
    envelope = [[69.02, 26.34], [130.98, 26.34], [130.98, 73.66], [69.02, 73.66]]
    assert (
        maizedet.score(two_days / 'day1', write(Path('ours.jsonl'), line('a.jpg', envelope, oriented=False)))[
            'mAP50-95'
        ]
        == 1
    )
    for declared, expected in ((None, 1), (True, 0)):
        foreign = write(Path('foreign.jsonl'), line('a.jpg', envelope, oriented=declared))
        assert maizedet.score(two_days / 'day1', foreign)['mAP50'] == expected
    assert maizedet.score(two_days / 'day1', foreign, upright=True)['mAP50'] == 1


@pytest.mark.parametrize(
    ('text', 'words'),
    [
        (line('a.jpg'), 'could be about day1/a.jpg, day2/a.jpg'),
        (line('b.jpg'), 'none of the results'),
        (line('day1/a.jpg') * 2, 'several results'),
        (line('day1/a.jpg', width=100, height=200), 'the photo is 200 x 100'),
        (line('day1/a.jpg') + line('day2/a.jpg')[:50], 'found.jsonl, line 2'),
        (line('day1/a.jpg', CORNERS[:3]), 'found.jsonl, line 1'),
        (line('day1/a.jpg').replace(': 0.9', ': NaN'), 'not a finite number'),
        (line('day1/a.jpg').replace('"rsj"', '"Rsj"'), 'the classes do not match'),
        (line('day1/a.jpg') + line('day2/a.jpg').replace('"rsj"', '"Rsj"'), 'the classes do not match'),
    ],
    ids=range(9),
)
def test_score_refuses_what_it_would_have_to_guess(cli, two_days, text, words):
    run = cli('score', two_days, write(Path('found.jsonl'), text))
    assert (run.status, words in run.err) == (1, True)


def detection(name, score, shift=0):
    return {'class': name, 'score': score, 'corners': [[x + shift, y] for x, y in CORNERS]}


def test_a_comparison_refuses_a_misspelt_class_beside_the_right_one(cli, tmp_path):
    labelled_photo(tmp_path / 'a.jpg')
    write(Path('found.jsonl'), line('a.jpg', detections=[detection('rsj', 0.9), detection('RSJ', 0.8, 60)]))
    run = cli('test', ROWS_MODEL, '--data', tmp_path, '--compare', 'found.jsonl')
    assert (run.status, 'the classes do not match' in run.err) == (1, True)


def test_absent_and_unknown_classes_get_rows_and_lower_precision(cli, tmp_path):
    labelled_photo(tmp_path / 'train/a.jpg', [shape('rust'), shape('smut')])
    labelled_photo(tmp_path / 'test/b.jpg')
    found = [detection('rsj', 0.9), detection('rust', 0.8, 60), detection('weed', 0.7, -60)]
    run = cli('score', tmp_path, write(Path('found.jsonl'), line('test/b.jpg', detections=found)), '--out', 'm.json')
    metrics = json.loads(Path('m.json').read_text())
    assert (metrics['P'], metrics['mAP50']) == pytest.approx((1 / 3, 1))
    assert {name: row['P'] for name, row in metrics['classes'].items()} == {
        'rsj': 1,
        'rust': 0,
        'smut': None,
        'weed': 0,
    }
    assert '1 rust, 1 weed' in run.out


@pytest.mark.parametrize(
    ('split', 'stated', 'precision'),
    [('test', None, 1 / 3), ('test', 0.5, 1 / 2), ('val', None, 1), ('val', 0.5, 1 / 2)],
)
def test_only_validation_photos_may_choose_the_threshold(tmp_path, split, stated, precision):
    labelled_photo(tmp_path / split / 'a.jpg')
    found = [detection('rsj', 0.9), detection('rsj', 0.6, 60), detection('rsj', 0.3, -60)]
    path = write(Path('found.jsonl'), line('a.jpg', detections=found, model_score_thr=stated))
    assert [maizedet.score(folder, path)['P'] for folder in (tmp_path, tmp_path / split)] == [precision] * 2


def test_results_without_faint_detections_are_said_to_lower_map(cli, two_days):
    for lowest, said in ((0.3, True), (0.002, False)):
        path = write(Path('found.jsonl'), line('day1/a.jpg', detections=[detection('rsj', lowest)]))
        assert ('mAP reads low' in cli('score', two_days, path).err) == said


def test_score_replaces_only_its_own_metrics(cli, two_days):
    words = 'score', two_days, write(Path('found.jsonl'), line('day1/a.jpg')), '--out'
    theirs = write(Path('theirs.json'), {'mAP50': 0.7})
    assert [cli(*words, name).status for name in ('ours.json', 'ours.json', theirs)] == [0, 0, 1]
    assert json.loads(theirs.read_text()) == {'mAP50': 0.7}


def test_re_encoded_training_photos_are_left_out_aloud(cli, sample, trained, tmp_path):
    data = shutil.copytree(sample, tmp_path / 'data')
    original = min((data / 'train').glob('*.jpg'))
    Image.open(original).save(data / 'test/again.jpg', quality=60)
    write(data / 'test/again.json', {**json.loads(original.with_suffix('.json').read_text()), 'imagePath': 'again.jpg'})
    run = cli('test', trained / 'best.pth', '--data', data)
    assert 'copies of training photos, not scored: 1 (test/again.jpg)' in run.err
    assert 'test split, 2 ' in run.out


@pytest.mark.parametrize('group_by', ['folder', r'(day\d)/'])
def test_each_group_gets_a_row(cli, two_days, group_by):
    labelled_photo(two_days / 'day2/bare.jpg', [])
    write(Path('found.jsonl'), line('day1/a.jpg') + line('day2/a.jpg', detections=[]) + line('day2/bare.jpg'))
    run = cli('score', two_days, 'found.jsonl', '--group-by', group_by, '--out', 'm.json')
    metrics = json.loads(Path('m.json').read_text())
    rows = {name: [row['photos'], row['mAP50'], row['false_alarm_rate']] for name, row in metrics['groups'].items()}
    assert rows == {'day1': [1, 1, None], 'day2': [2, 0, 1]}
    assert ['day1', '1', '1', *['100.0'] * 5, '-'] in [text.split() for text in run.out.splitlines()]
    low, high = metrics['intervals']['mAP50']
    assert (low < 0.05, high > 0.95, 'from 2 groups' in run.out) == (True, True, True)


@pytest.mark.parametrize(('group_by', 'words'), [('day1', 'does not match day2/a.jpg'), ('(', 'is neither')])
def test_a_grouping_that_does_not_fit_is_refused(cli, two_days, group_by, words):
    run = cli('test', ROWS_MODEL, '--data', two_days, '--group-by', group_by)
    assert (run.status, words in run.err) == (1, True)


def test_photos_without_objects_alone_give_the_false_alarm_rate(cli, sample):
    Path('negatives').mkdir()
    shutil.copy(min((sample / 'test').glob('*.jpg')), 'negatives/plants.jpg')
    for shade in (60, 90, 120):
        Image.new('RGB', (512, 384), (shade, 60, 40)).save(f'negatives/soil{shade}.jpg')
    run = cli('test', ROWS_MODEL, '--data', 'negatives', '--out', 'm.json')
    metrics = json.loads(Path('m.json').read_text())
    assert (metrics['false_alarm_rate'], metrics['mAP50']) == (1 / 4, None)
    assert 'False-alarm rate: 25.0, as 1 of 4 photos' in run.out
    assert maizedet.score('negatives', maizedet.Detector(ROWS_MODEL)('negatives'))['false_alarm_rate'] == 1 / 4
    assert 'these photos have none' in cli('test', ROWS_MODEL, '--data', 'negatives', '--compare', ROWS_MODEL).err


@pytest.mark.parametrize(('flag', 'count'), [(True, 2), (False, 0), (None, None)])
def test_many_unfamiliar_photos_are_counted_aloud(cli, two_days, monkeypatch, flag, count):
    detect = Predictor.detect
    monkeypatch.setattr(Predictor, 'detect', lambda *arguments: replace(detect(*arguments), unfamiliar=flag))
    run = cli('test', ROWS_MODEL, '--data', two_days, '--out', 'm.json')
    assert ('unfamiliar to the model: 2 of 2 photos' in run.err) == bool(flag)
    assert json.loads(Path('m.json').read_text())['unfamiliar_photos'] == count
