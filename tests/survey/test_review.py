import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import maizedet
from maizedet import Result
from maizedet.checkpoints.format import Checkpoint
from maizedet.core.boxes import from_xyxy, to_corners
from maizedet.core.images import Header
from maizedet.labels import Photo, Shape
from maizedet.labels.sheet import rectangle
from maizedet.metrics.suspects import find_suspects
from support import ROWS_MODEL, contents, on_the_board, write
from survey_support import HOSTILE, Page, read_rows

BOX, FAR = (100, 100, 200, 200), (500, 500, 600, 600)


def suspects(labels, detections, crowds=()):
    """Kinds and scores, worst first, on a 1,000-pixel photo. At a threshold of a half, a score is its confidence."""
    shapes = [Shape(name, rectangle(*bounds), 'axis-aligned') for name, bounds in labels]
    shapes += [Shape(name, rectangle(*bounds), 'axis-aligned', crowd=True) for name, bounds in crowds]
    names, scores, bounds = zip(*detections, strict=True) if detections else ([], [], [])
    corners = to_corners(from_xyxy(np.reshape(bounds, (-1, 4)).astype(float)))
    result = Result('a.jpg', 1000, 1000, list(names), np.array(scores), corners, False)
    found = find_suspects(Photo('a.jpg', None, Header((1000, 1000)), shapes), result, 0.5, ['rust', 'blight'])
    return [(one.kind, round(one.score, 2)) for one in sorted(found, key=lambda one: -one.score) if one.score]


@pytest.mark.parametrize(
    ('labels', 'detections', 'expected'),
    [
        ([('rust', BOX)], [('rust', 0.9, (102, 101, 201, 203))], []),
        ([], [], []),
        ([('rust', BOX)], [('rust', 0.9, BOX), ('rust', 0.8, FAR)], [('missing', 0.8)]),
        ([], [('rust', 0.8, FAR), ('blight', 0.6, FAR), ('rust', 0.5, (520, 500, 620, 600))], [('missing', 0.8)]),
        ([('rust', BOX)], [('blight', 1.0, BOX), ('rust', 0.25, BOX)], [('wrong_class', 0.75)]),
        ([('rust', (70, 70, 230, 230))], [('rust', 0.9, BOX)], [('loose', 0.9)]),
        ([('rust', (120, 120, 180, 180))], [('rust', 0.8, BOX)], [('loose', 0.6)]),
        ([('rust', BOX), ('rust', (105, 100, 205, 200))], [('rust', 0.9, BOX)], [('doubled', 1.0)]),
        ([('rust', BOX)], [], [('unseen', 0.3)]),
        ([('a new class', BOX)], [], []),
    ],
    ids=str.split('right empty missing missing-once wrong-class loose tight doubled unseen unknown-class'),
)
def test_each_fault_worked_by_hand(labels, detections, expected):
    assert suspects(labels, detections) == expected


def test_two_touching_plants_in_one_label_are_no_missing_object_and_only_half_loose():
    plants = [('rust', 0.9, BOX), ('rust', 0.8, (200, 100, 300, 200))]
    assert suspects([('rust', (100, 100, 300, 200))], plants) == [('loose', 0.45)]


def test_nothing_is_missing_within_a_crowd_region_of_its_class():
    crowd = [('rust', (0, 0, 1000, 1000))]
    assert suspects([], [('rust', 0.9, BOX), ('blight', 0.7, FAR)], crowd) == [('missing', 0.7)]


def test_a_review_without_torch_puts_four_spoiled_labels_first_and_changes_none(cli, exported, sample):
    shutil.copytree(sample / 'train', 'data', ignore=shutil.ignore_patterns('*.json'))
    cli('predict', exported, 'data', '--format', 'x-anylabeling', '--out', 'data')  # labels that the model agrees with
    spoiled = {}
    for kind, path in zip(
        ('missing', 'wrong_class', 'loose', 'doubled'), sorted(Path('data').glob('*.json')), strict=False
    ):
        document = json.loads(path.read_bytes())
        best, *others = document['shapes']
        points = np.array(best['points'])
        changed = {
            'missing': [],
            'wrong_class': [best | {'label': HOSTILE[1]}],
            'loose': [best | {'points': (points + 0.8 * (points - points.mean(axis=0))).tolist()}],
            'doubled': [best, best | {'points': (points + 0.3).tolist()}],
        }[kind]
        path.unlink()
        photo = path.with_suffix('.jpg').rename(f'data/={kind}&amp;.jpg')
        write(photo.with_suffix('.json'), document | {'shapes': changed + others, 'imagePath': photo.name})
        spoiled[f"'{photo.name}"] = kind, f"'{photo.stem}.json"
    before = contents(Path('data'))

    run = on_the_board('data', 'review', exported, '--data', 'data', '--out', 'out')
    assert run.returncode == 0 and '16 photos judged by the model, which was not trained on them' in run.stdout
    rows = read_rows('out/suspects.csv')
    assert {row['image']: (row['kind'], row['label_file']) for row in rows[:4]} == spoiled
    scores = [float(row['score']) for row in rows]
    assert scores == sorted(scores, reverse=True) and contents(Path('data')) == before
    page = Page('out/report.html')
    page.assert_self_contained()
    assert len(page.all('img')) == 2 * len(page.all('figure')) >= 8
    assert '=loose&amp;.json' in page.texts and any(HOSTILE[1] in text for text in page.texts)


def test_training_photos_are_named_as_such_and_out_of_fold_models_never_see_theirs(cli, sample):
    checkpoint, dataset = Checkpoint.load(maizedet.zoo_get(ROWS_MODEL)), maizedet.read_dataset(sample)
    digests = {photo.name: photo.digest for photo in dataset.split('train')}
    replace(checkpoint, info=replace(checkpoint.info, trained_on=list(digests.values()))).save(Path('model.pth'))
    words = 'data', 'review', 'model.pth', '--data', sample, '--out', 'out'

    def sources():
        return {(row['image'].split('/')[0], row['predictions']) for row in read_rows('out/suspects.csv')}

    assert 'add --folds' in cli(*words, '--threads', 1).out
    assert sources() == {('train', 'trained on'), ('val', 'held out'), ('test', 'held out')}
    with_folds = *words, '--folds', 2, '--epochs', 1, '--init', 'none', '--img-size', 64, '--threads', 1
    with_folds += '--cfg-options', 'tile=off'
    assert '16 photos judged by out-of-fold models' in cli(*with_folds).out
    assert sources() == {('train', 'out-of-fold'), ('val', 'held out'), ('test', 'held out')}
    judged = []
    for run in Path('out/folds').glob('*/fold*'):
        names = [json.loads(line)['image'] for line in (run / 'predictions.jsonl').read_bytes().splitlines()]
        info = Checkpoint.load(run / 'best.pth').info
        assert not {digests[name] for name in names} & {*info.trained_on, *info.validated_on}
        judged += names
    assert sorted(judged) == sorted(digests)
    assert cli(*with_folds).err.count(': finished') == 2


@pytest.mark.parametrize(
    ('words', 'message'),
    [(['--out', 'data/review'], 'inside the dataset'), (['--out', 'out', '--epochs', 3], 'models of --folds')],
)
def test_mistakes_get_a_short_message(cli, exported, sample, words, message):
    shutil.copytree(sample / 'val', 'data')
    run = cli('data', 'review', exported, '--data', 'data', *words)
    assert run.status == 1 and message in run.err


def test_a_doubled_label_is_shown_beside_the_detection_that_its_twin_took():
    shapes = [Shape('rust', rectangle(*BOX), 'axis-aligned')] * 2
    corners = to_corners(from_xyxy(np.array([BOX, (90, 90, 210, 300)], float)))
    result = Result('a.jpg', 1000, 1000, ['rust'] * 2, np.array([0.9, 0.01]), corners, False)
    found = find_suspects(Photo('a.jpg', None, Header((1000, 1000)), shapes), result, 0.5, ['rust'])
    (doubled,) = [one for one in found if one.kind == 'doubled']
    assert doubled.predicted_corners == pytest.approx(corners[0])
