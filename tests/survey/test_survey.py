import base64
import hashlib
import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

from maizedet import Detector
from maizedet.export.graph import described
from support import contents, on_the_board, save_photo, write
from survey_support import HOSTILE, Page, collection, feature, gps_tags, located_photo, read_rows, square, stored_line

PLOTS = collection(*(feature(square(-53.7 + index / 100, -29.7), plot=name) for index, name in enumerate('ABC')))


def counts(folder='out'):
    return {
        (row['plot'], row['class']): tuple(row[key] for key in ('photos', 'affected', 'objects', 'incidence'))
        for row in read_rows(Path(folder, 'plots.csv'))
    }


def store(*lines):
    return write(Path('results.jsonl'), b''.join(lines))


@pytest.fixture
def trial(sample):
    """Plot A has two photos of seedlings and a blank one, B a blank one and a damaged one, and C none."""
    first, second, third = sorted((sample / 'train').glob('*.jpg'))[:3]
    in_a, in_b = gps_tags(-53.6995, -29.6995), gps_tags(-53.6895, -29.6995)
    for name, tags, source in (('1', in_a, first), ('2', in_a, second), ('3', in_a, None), ('4', in_b, None)):
        located_photo(f'trial/{name}.jpg', tags, source)
    write(Path('trial/5.jpg'), located_photo('trial/5.jpg', in_b, third).read_bytes()[:900])
    located_photo('trial/6.jpg', gps_tags(10, 50), third)
    located_photo('trial/7.jpg', {}, third)
    return write(Path('plots.geojson'), PLOTS)


@pytest.fixture
def model(exported):
    """The rows model with known error rates, which flags no photo as unfamiliar."""
    info = Detector(exported).info
    rates = {info.classes[0]: {'photos_with': 100, 'found': 90, 'photos_without': 100, 'falsely_flagged': 10}}
    info = replace(info, photo_rates=rates, feature_summary=None)
    return write(Path('model.onnx'), described(onnx.load(exported), info, 'float32'))


def test_a_survey_without_torch_equals_a_count_of_predicts_results(cli, trial, model):
    before, (name,) = contents(Path('trial')), Detector(model).classes
    objects = Counter(
        {
            one['image']: len(one['detections'])
            for one in map(json.loads, cli('predict', model, 'trial').out.splitlines())
        }
    )
    assert objects['1.jpg'] and objects['2.jpg'] and objects['6.jpg'] and not objects['3.jpg'] + objects['4.jpg']

    run = on_the_board('survey', model, 'trial', '--plots', trial, '--out', 'out')
    assert run.returncode == 0 and '4 of 7 photos judged' in run.stdout and '5.jpg' in run.stderr
    assert counts() == {
        ('A', name): ('3', '2', str(objects['1.jpg'] + objects['2.jpg']), '0.6667'),
        ('B', name): ('1', '0', '0', '0.0000'),
        ('C', name): ('0', '0', '0', ''),
    }
    a, b, _ = read_rows('out/plots.csv')
    assert (a['corrected'], b['unreadable'], a['unfamiliar']) == ('0.7083', '1', '')  # (2/3 - 0.1) / 0.8
    features = json.loads(Path('out/photos.geojson').read_bytes())['features']
    assert [one['properties']['status'] for one in features] == ['judged'] * 4 + ['unreadable'] + ['unplaced'] * 2
    assert features[0]['geometry']['coordinates'] == pytest.approx([-53.6995, -29.6995], abs=1e-7)
    assert features[6]['geometry'] is None and contents(Path('trial')) == before
    page = Page('out/report.html')
    assert [len(page.all(tag)) for tag in ('figure', 'img', 'path')] == [7, 6, 3]
    assert Path.cwd().name not in Path('out/report.html').read_text(encoding='utf-8')


def test_stored_results_give_the_models_counts_and_another_threshold_no_correction(cli, trial, model):
    cli('predict', model, 'trial', '--score-thr', 0.001, '--all-classes', '--out', 'results.jsonl')
    for source, out, *options in ((model, 'live'), ('results.jsonl', 'stored'), (model, 'live', '--score-thr', 0.2)):
        assert cli('survey', source, 'trial', '--plots', trial, '--out', out, *options).status == 0
        if out == 'stored':
            assert counts('stored') == counts('live') and len(Page('stored/report.html').all('img')) == 6
    assert {row['corrected'] for row in read_rows('live/plots.csv')} == {''}


def test_counts_worked_by_hand(cli):
    store(
        stored_line('A/1.jpg', ('rust', 0.9, 0), ('rust ', 0.6, 20), ('blight', 0.7, 0)),  # blight is a second class
        stored_line('A/2.jpg', ('rust', 0.4, 0), ('blight', 0.5, 20)),
        stored_line('A/3.jpg'),
        stored_line('A/4.jpg', unfamiliar=True),
        stored_line('B/1.jpg', ('rust', 0.9, 0), unfamiliar=True),
        stored_line('loose.jpg', ('rust', 0.9, 0)),
    )
    run = cli('survey', 'results.jsonl', '--out', 'out')
    assert "2 unfamiliar, 1 unplaced (in no plot's folder)" in run.out
    assert counts() == {
        ('A', 'blight'): ('3', '1', '1', '0.3333'),
        ('A', 'rust'): ('3', '1', '2', '0.3333'),
        ('B', 'blight'): ('0', '0', '0', ''),
        ('B', 'rust'): ('0', '0', '0', ''),
    }
    row = read_rows('out/plots.csv')[0]
    assert (row['incidence_low'], row['incidence_high'], row['unfamiliar']) == ('0.0615', '0.7923', '1')
    tags = [figure['data-tags'] for figure in Page('out/report.html').all('figure')]
    assert tags == ['p0 c1', 'p0 c0', 'p0 nothing', 'p0 unfamiliar', 'p1 unfamiliar', 'unplaced c1']


def test_results_with_no_detection_still_give_each_plot(cli):
    cli(
        'survey',
        store(stored_line('plot7_a.jpg'), stored_line('plot7_b.jpg')),
        '--group-by',
        r'plot(\d+)',
        '--out',
        'out',
    )
    assert counts() == {('7', ''): ('2', '0', '0', '0.0000')}


def test_results_saved_above_the_models_threshold_say_so(cli):
    store(stored_line('a.jpg', ('rust', 0.9, 0), score_thr=0.8))
    assert 'with a score from 0.8.' in cli('survey', 'results.jsonl', '--out', 'out').out
    assert 'only the detections from 0.8' in cli('survey', 'results.jsonl', '--out', 'out', '--score-thr', 0.6).err


def test_results_that_were_cut_short_say_so(cli):
    for last in (False, True):
        run = cli('survey', store(stored_line('a.jpg', last=False), stored_line('b.jpg', last=last)), '--out', 'out')
        assert ('some photos are not counted' in run.err) != last


def test_users_names_stay_text(cli):
    store(*(stored_line(f'{name}|{name}.jpg', (name, 0.9, 0)) for name in HOSTILE))
    assert cli('survey', 'results.jsonl', '--group-by', r'^(.*)\|', '--out', 'out').status == 0
    rows, page = read_rows('out/plots.csv'), Page('out/report.html')
    assert {row['plot'] for row in rows} == {row['class'] for row in rows} == {"'=SUM(1,1)", *HOSTILE[1:]}
    page.assert_self_contained()
    assert all({name, f'{name}|{name}.jpg', f'{name}: 1'} <= set(page.texts) for name in HOSTILE)
    script_hash = base64.b64encode(hashlib.sha256(page.texts[-2].encode()).digest()).decode()
    assert any(f"script-src 'sha256-{script_hash}'" in meta.get('content', '') for meta in page.all('meta'))


def test_only_a_surveys_own_files_are_replaced(cli):
    store(stored_line('a.jpg'))
    assert [cli('survey', 'results.jsonl', '--out', 'out').status for _ in range(2)] == [0, 0]
    write(Path('mine/plots.csv'), 'plot,class,yield\n')
    assert 'not an earlier output' in cli('survey', 'results.jsonl', '--out', 'mine').err
    assert contents(Path('mine')) == {Path('plots.csv'): b'plot,class,yield\n'}


@pytest.mark.parametrize(
    ('lines', 'words', 'message'),
    [
        ([stored_line('a.jpg')] * 2, [], 'several results for a.jpg'),
        ([stored_line('drive.mp4/000001', time=0.04)], [], 'is about a video'),
        ([stored_line('a.jpg', ('rust', 0.01, 0), model_score_thr=None)], [], 'add --score-thr'),
        ([stored_line('a.jpg'), stored_line('b.jpg', model_score_thr=0.3)], [], 'different thresholds'),
        ([], [], 'has no results'),
        ([stored_line('other.jpg')], ['photos'], 'the folder that `predict` was given'),
        ([stored_line('a.jpg')], ['photos'], 'is for 64 x 48 pixels'),
        ([stored_line('a.jpg')], ['--group-by', r'plot\d'], 'no photo is in a plot .* named like a.jpg'),
        ([stored_line('a.jpg')], ['--group-by', '('], 'is neither'),
        ([stored_line('a.jpg')], ['photos', '--plots', 'plots.geojson'], r'no GPS position: 1'),
        ([stored_line('a.jpg')], ['--plots', 'plots.geojson'], 'needs their positions'),
        ([stored_line('a.jpg')], ['photos', '--plots', 'plots.geojson', '--group-by', 'folder'], 'give one'),
    ],
)
def test_mistakes_get_a_short_message_and_no_files(cli, lines, words, message):
    save_photo(Path('photos/a.jpg'))
    write(Path('plots.geojson'), PLOTS)
    run = cli('survey', store(*lines), *words, '--out', 'out')
    assert run.status == 1 and re.search(message, run.err) and not list(Path().glob('out/*'))


@pytest.mark.parametrize(
    ('east', 'is_to_scale'),
    [(0.0003, True), (0, False), (1, False), (None, False)],
    ids=['near', 'mixed', 'far', 'none'],
)
def test_folders_are_mapped_by_their_photos_positions_where_those_tell_them_apart(cli, east, is_to_scale):
    for index, corner in enumerate(square(10, 50, 0.0001)[:4]):
        located_photo(f'photos/A/{index}.jpg', gps_tags(*corner))
        located_photo(f'photos/B/{index}.jpg', {} if east is None else gps_tags(corner[0] + east, corner[1]))
    results = store(*(stored_line(f'{plot}/{index}.jpg') for plot in 'AB' for index in range(4)))
    assert cli('survey', results, 'photos', '--out', 'out').status == 0
    page = Page('out/report.html')
    assert (len(page.all('path')), len(page.all('circle'))) == (2, 8 * is_to_scale)


@pytest.mark.parametrize(('second', 'has_map'), [('north/b.jpg', False), ('south/b.jpg', True)])
def test_a_lone_plot_without_positions_gets_no_map(cli, second, has_map):
    assert cli('survey', store(stored_line('north/a.jpg'), stored_line(second)), '--out', 'out').status == 0
    page = Path('out/report.html').read_text(encoding='utf-8')
    assert ('<svg' in page, 'recolour' in page) == (has_map, has_map)
