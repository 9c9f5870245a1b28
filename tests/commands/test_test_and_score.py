import csv
import json
import shutil
from pathlib import Path

import pytest

import maizedet
from support import CORNERS, labelled_photo, shape, write


def test_validation_test_and_score_give_one_answer(cli, sample, trained):
    with (trained / 'results.csv').open() as file:
        best = max((row for row in csv.DictReader(file) if row['mAP50-95']), key=lambda row: float(row['mAP50-95']))
    tested = maizedet.test(trained / 'best.pth', sample, split='val')
    assert (
        cli('predict', trained / 'best.pth', sample / 'val', '--score-thr', 0.001, '--out', 'found.jsonl').status == 0
    )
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


def test_an_upright_models_results_are_scored_on_envelopes(two_days):
    envelope = [[69.02, 26.34], [130.98, 26.34], [130.98, 73.66], [69.02, 73.66]]
    assert (
        maizedet.score(two_days / 'day1', write(Path('ours.jsonl'), line('a.jpg', envelope, oriented=False)))[
            'mAP50-95'
        ]
        == 1
    )
    foreign = write(Path('foreign.jsonl'), line('a.jpg', envelope))
    assert [maizedet.score(two_days / 'day1', foreign, upright=upright)['mAP50'] for upright in (False, True)] == [0, 1]


@pytest.mark.parametrize(
    ('text', 'words'),
    [
        (line('a.jpg'), 'could be about day1/a.jpg, day2/a.jpg'),
        (line('b.jpg'), 'none of the results'),
        (line('day1/a.jpg') * 2, 'several results'),
        (line('day1/a.jpg', width=100, height=200), 'the upright photo is 200 x 100'),
        (line('day1/a.jpg') + line('day2/a.jpg')[:50], 'found.jsonl, line 2'),
        (line('day1/a.jpg', CORNERS[:3]), 'found.jsonl, line 1'),
        (line('day1/a.jpg').replace(': 0.9', ': NaN'), 'not a finite number'),
        (line('day1/a.jpg').replace('"rsj"', '"Rsj"'), 'the classes do not match'),
    ],
    ids=range(8),
)
def test_score_refuses_what_it_would_have_to_guess(cli, two_days, text, words):
    run = cli('score', two_days, write(Path('found.jsonl'), text))
    assert (run.status, words in run.err) == (1, True)
