import csv
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import maizedet
from maizedet import UserError
from maizedet.api import study_runs
from maizedet.api.comparison import short_names
from maizedet.core.boxes import envelopes
from maizedet.core.letterbox import Letterbox
from maizedet.core.results import read_results
from maizedet.labels import splitting
from maizedet.reports.grad_cam import grad_cam
from maizedet.reports.mistakes import sort_boxes
from maizedet.reports.sheets import as_csv, as_latex, as_markdown
from support import ROWS_MODEL, contents, labelled_photo, shape, untrained, write


@pytest.fixture(scope='module')
def found(sample):
    return maizedet.Detector(ROWS_MODEL, 0.001, all_classes=True)(sample / 'test')


def as_coco(results, oriented=True, first_id=0):
    return [
        {
            'image_id': Path(result.image).stem,
            'category_id': first_id,
            'score': score,
            'bbox': [x, y, right - x, bottom - y],
        }
        | ({'poly': ring.ravel().tolist()} if oriented else {})
        for result in results
        for score, ring, (x, y, right, bottom) in zip(
            result.scores, result.corners, envelopes(result.corners).tolist(), strict=True
        )
    ]


def as_yolo(results, folder, oriented=True):
    for result in results:
        rings = result.corners / (result.width, result.height)
        low, high = rings.min(axis=1), rings.max(axis=1)
        numbers = rings.reshape(-1, 8) if oriented else np.hstack(((low + high) / 2, high - low))
        rows = [' '.join(map(str, [0, *row, score])) for row, score in zip(numbers, result.scores, strict=True)]
        write(Path(folder, result.image).with_suffix('.txt'), '\ufeff' + '\r\n'.join(rows))
    return folder


def test_one_table_has_models_and_imported_results_like_for_like(cli, sample, found):
    write(Path('ours.jsonl'), b''.join(result.to_line() for result in found))
    write(Path('coco.json'), as_coco(found, first_id=1))
    write(Path('=upright.json'), as_coco(found, oriented=False))
    others = [
        'ours.jsonl',
        'coco.json',
        as_yolo(found, 'text'),
        '=upright.json',
        as_yolo(found, 'flat', oriented=False),
    ]
    run = cli(
        'test',
        ROWS_MODEL,
        '--data',
        sample,
        '--compare',
        *others,
        untrained('yolo11', 'new.pth', classes=['rsj']),
        '--out',
        'table.json',
    )
    assert run.status == 0
    with Path('table.csv').open(encoding='utf-8-sig') as file:
        *same, new = rows = list(csv.DictReader(file))
    alone = maizedet.test(ROWS_MODEL, sample)
    assert {row['mAP50-95'] for row in same} == {
        f'{100 * maizedet.score(sample / "test", found, upright=True)["mAP50-95"]:.1f}'
    }
    assert [row['oriented mAP50-95'] for row in rows] == [f'{100 * alone["mAP50-95"]:.1f}'] * 4 + ['-'] * 3
    assert [rows[0][key] for key in ('initialisation', 'epochs', 'M params', 'GFLOPs')] == [
        'random',
        '30',
        '2.62',
        '2.6',
    ]
    assert (rows[4]['model'], float(new['mAP50']) < 5) == ("'=upright.json", True)
    assert json.loads(Path('table.json').read_text())['mAP50-95'] == pytest.approx(alone['mAP50-95'])
    assert Path('table.md').is_file() and Path('table.tex').is_file()


def test_only_rows_that_would_share_a_name_keep_their_paths():
    models = ['mine/best.pth', 'peer/predictions.json', 'peer/labels']
    assert short_names(models) == ['mine', 'peer/predictions.json', 'peer/labels']


def test_no_model_in_a_table_is_scored_on_its_training_photos(sample, trained):
    assert (
        'all split, 4 synthetic' in maizedet.compare([ROWS_MODEL, trained / 'best.pth'], sample, split='all').notes[0]
    )


@pytest.mark.parametrize('form', ['coco', 'yolo', 'ours'])
def test_results_for_one_split_are_scored_on_all_of_it_and_no_other(sample, found, form):
    def saved(results):
        name = f'{len(results)}.json'
        return {'coco': write(Path(name), as_coco(results)), 'yolo': as_yolo(results, name[0]), 'ours': results}[form]

    whole, half = (maizedet.score(sample, saved(results)) for results in (found, found[:1]))
    assert (whole['split'], whole['photos'], whole['mAP50']) == ('test', 2, 1)
    assert (half['split'], half['photos']) == ('test', 2) and half['mAP50'] < 0.8


def test_coco_ids_follow_the_annotation_file(sample, found):
    maizedet.convert_data(sample / 'test', 'coco', 'coco')
    (path,) = Path('coco').rglob('*.json')
    content = json.loads(path.read_text())
    ids = {Path(image['file_name']).stem: image['id'] for image in content['images']}
    records = [
        {**one, 'image_id': ids[one['image_id']]} for one in as_coco(found, first_id=content['categories'][0]['id'])
    ]
    assert maizedet.score('coco', write(Path('found.json'), records))['mAP50'] == 1


@pytest.mark.parametrize(
    ('name', 'content', 'message'),
    [
        ('text/a.txt', '0 0.5 0.5 0.1 0.1', r'a.txt, line 1: 5 numbers.*save_conf'),
        ('text/a.txt', '\n7 0.5 0.5 0.1 0.1 0.9', 'line 2: class 7 is not one'),
        ('text/a.txt', '0 50 50 10 10 0.9', 'must be fractions'),
        ('text/b.txt', '0 0.5 0.5 0.1 0.1 0.9', 'none of the results'),
        (
            'r.json',
            [{'image_id': 'a', 'category_id': 1, 'bbox': [1, 1, 9, 9], 'score': 1}],
            'do not show how they number',
        ),
        ('r.json', [{'image_id': 'a', 'category_id': 0, 'bbox': [1, 1, 9, 9, 1], 'score': 1}], 'four numbers'),
        ('r.json', [{'image_id': 'a', 'category_id': 0, 'bbox': [1, 1, 9, 9]}], "lacks 'score'"),
    ],
)
def test_unclear_imports_are_refused(name, content, message):
    labelled_photo(Path('data/a.jpg'), [shape('blight'), shape('rust')])
    with pytest.raises(UserError, match=message):
        maizedet.score('data', Path(write(Path(name), content).parts[0]))


def test_names_stay_text_in_every_table():
    rows = [['model', 'gain'], ['=cmd|a_b <i> \\input{x} 5%', '-1.5']]
    assert as_csv(rows, []).splitlines()[1] == "'=cmd|a_b <i> \\input{x} 5%,-1.5"
    assert r'=cmd\|a\_b \<i\> \\input{x} 5% |' in as_markdown(rows, [])
    assert r'=cmd\textbar{}a\_b \textless{}i\textgreater{} \textbackslash{}input\{x\} 5\% &' in as_latex(rows, [])


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


@pytest.fixture
def trainings(monkeypatch):
    """Whether each of a study's trainings was resumed. The second is interrupted."""
    resumed, train = [], study_runs.train

    def interrupted_once(*arguments, **options):
        resumed.append(options['resume'])
        best = train(*arguments, **options)
        if len(resumed) == 2:
            raise KeyboardInterrupt
        return best

    monkeypatch.setattr(study_runs, 'train', interrupted_once)
    return resumed


def test_a_study_resumes_skips_what_is_finished_and_reports(cli, sample, trainings):
    name = '<script>x</script> 茎'
    plan = write(
        Path('mine.yaml'),
        f'seeds: [0, 1]\nepochs: 1\nimg_size: 64\ncfg_options: {{tile: "off"}}\n'
        f'models:\n  plain: yolo11_obb\n  "{name}": yolo11_obb',
    )
    words = 'study', plan, '--data', sample, '--batch-size', 8, '--work-dir', 'study'
    assert cli(*words).status == 130
    run = cli(*words)
    assert (run.status, trainings) == (0, [False, False, True, False, False])
    assert run.out.splitlines()[2].split()[-9:-4] == ['+0.0', '+0.0', '+0.0', 'within', 'noise']

    page = Path('study/report.html').read_text()
    tags = Tags(page).found
    assert ('script' in dict(tags), '&lt;script&gt;x&lt;/script&gt; 茎' in page) == (False, True)
    assert [attributes['src'][:11] for _, attributes in tags if {'src', 'href'} & set(attributes)] == [
        'data:image/'
    ] * 8
    assert 'val_loss' in Path('study/plain/seed0/results.csv').read_text()
    assert 'was run with other train_cfg.max_epochs' in cli(*words, '--epochs', 2).err


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('models: [a]', 'needs "models:"'),
        ('models: {a: yolo11}\nepoch: 3', 'no setting epoch'),
        ('models: {a: yolo11, b: nothing}', 'no such config'),
        ('models: {a: yolo11}\nseeds: [1, 1]', 'different whole'),
    ],
)
def test_a_mistake_in_a_study_is_found_before_any_training(cli, sample, text, message):
    assert message in cli('study', write(Path('mine.yaml'), text), '--data', sample).err
    assert not Path('work_dirs').exists()


def test_heat_lies_on_the_stems(sample):
    detector, photo = maizedet.Detector(ROWS_MODEL), maizedet.read_dataset(sample).split('test')[0]
    letterbox = Letterbox(*photo.header.size, 320)
    heat = grad_cam(detector.network.model, photo.pixels(), letterbox, detector.score_thr)
    x, y = (photo.as_result().boxes[:, :2] * letterbox.scale).astype(int).T
    assert (heat.shape, heat.max(), torch.is_grad_enabled()) == ((240, 320), 1, True)
    assert heat[y, x].mean() > 3 * heat.mean()


def test_misses_and_false_alarms_are_told_apart(sample):
    photo = maizedet.read_dataset(sample).split('test')[0]
    truth = photo.as_result()
    corners = np.concatenate((truth.corners[1:], truth.corners[1:2]))
    groups = sort_boxes(maizedet.Result('a', 512, 384, truth.names, truth.scores, corners, True), photo)
    assert [len(rings) for rings in groups.values()] == [len(truth) - 1, 1, 1]
    np.testing.assert_allclose(groups['miss'], truth.corners[:1])


def test_heat_maps_stand_side_by_side_with_or_without_labels(cli, sample, trained, exported):
    assert 'green: hit' in cli('heatmap', ROWS_MODEL, trained / 'best.pth', sample / 'test', '--out', 'maps').err
    assert [Image.open(path).width for path in Path('maps').iterdir()] == [1280, 1280]
    shutil.copy(next((sample / 'test').glob('*.jpg')), 'alone.jpg')
    assert 'no labels were found' in cli('heatmap', 'mpd_maize-leaf', 'alone.jpg').err
    assert 'need the checkpoint' in cli('heatmap', exported, 'alone.jpg').err


@pytest.fixture
def clips():
    for index in range(18):
        labelled_photo(Path(f'data/clip{index // 6}_{index:02}.jpg'), seed=index)
    write(Path('mine.yaml'), 'seeds: [0]\nepochs: 1\nimg_size: 64\ninit: none\nmodels:\n  plain: yolo11')
    return 'study', 'mine.yaml', '--data', 'data', '--work-dir', 'study', '--threads', 1


@pytest.mark.slow
def test_cross_validation_resumes_and_scores_each_fold_on_photos_that_it_never_saw(cli, clips, trainings):
    words, before = (*clips, '--folds', 3, '--group-by', r'clip\d'), contents(Path('data'))
    assert cli(*words).status == 130
    run = cli(*words)
    assert (run.status, trainings, 'over 3 folds and 1 seed' in run.out) == (0, [False, False, True, False], True)
    clip_of = {photo.digest: photo.name[:5] for photo in maizedet.read_dataset('data').photos}
    all_scored = []
    for place in Path('study/plain/seed0').iterdir():
        info = maizedet.Detector(place / 'best.pth').info
        (scored,) = {result.image[:5] for result in read_results(place / 'predictions.jsonl')}
        (trained,), (validated,) = ({clip_of[one] for one in own} for own in (info.trained_on, info.validated_on))
        assert len({scored, trained, validated}) == 3
        all_scored.append(scored)
    assert (sorted(all_scored), contents(Path('data'))) == (['clip0', 'clip1', 'clip2'], before)
    assert 'was run with other data, folds' in cli(*clips, '--folds', 2).err
    leaking = cli(*words, '--init', 'study/plain/seed0/fold2/best.pth', '--work-dir', 'again')
    assert 'have seen 6 of the photos that would score it' in leaking.err


def test_a_study_that_was_split_without_regard_to_videos_keeps_its_split(cli, clips, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(splitting, 'find_sequences', lambda photos: [])
        assert 'test split, 2 photos' in cli(*clips).out
    run = cli(*clips, '--seeds', 0, 1)
    assert 'test split, 2 photos' in run.out and 'without regard to videos' in run.out
    first, second = (maizedet.Detector(f'study/plain/seed{seed}/best.pth').info for seed in (0, 1))
    assert (first.trained_on, first.validated_on) == (second.trained_on, second.validated_on)


@pytest.mark.parametrize(
    ('words', 'message'),
    [
        (['--folds', 1], 'at least 2'),
        (['--folds', 4], 'cannot make 4 folds'),
        (['--group-by', 'folder'], 'needs --folds'),
        (['--folds', 2, '--cfg-options', 'train_dataloader.dataset.indices=4'], 'chooses its own photos'),
    ],
)
def test_folds_that_cannot_be_made_are_refused_before_any_training(cli, clips, words, message):
    assert message in cli(*clips, *words).err
    assert not Path('study').exists()
