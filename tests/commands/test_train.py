import csv
import json
import re
import shutil
from pathlib import Path

import pytest

from maizedet import Detector
from maizedet.training.config import load_config
from support import TINY, contents, labelled_photo, shape


def test_the_run_folder_has_everything(trained):
    names = {path.name for path in trained.glob('[!.]*')}
    assert names == {'best.pth', 'last.pth', 'results.csv', 'config.py', 'curves.png', 'batch.jpg', 'train.log'}
    with (trained / 'results.csv').open() as file:
        rows = list(csv.DictReader(file))
    assert [int(row['epoch']) for row in rows] == list(range(1, 46))
    assert all(re.fullmatch(r'\d+\.\d{3}', row['seconds']) for row in rows)
    assert float(rows[-1]['loss']) < float(rows[0]['loss']) / 2
    assert 'recipe: Muon at 0.012' in (trained / 'train.log').read_text()
    config = load_config(trained / 'config.py')
    assert (config.train_cfg.max_epochs, config.optim_wrapper.optimizer.type) == (45, 'Muon')


def test_classes_come_from_unsplit_data_which_stays_untouched_and_runs_never_collide(cli, tmp_path):
    for index in range(10):
        labelled_photo(
            tmp_path / f'图 {index}.jpg', [shape(['Ear_rot', '[bold]茎腐病'][index % 2])], orientation=index % 8 + 1
        )
    before = contents(tmp_path)
    for folder in ('yolov11_mpd', 'yolov11_mpd-2'):
        run = cli('train', 'yolov11_mpd', '--data', tmp_path, '--epochs', 1, *TINY)
        assert Detector(f'work_dirs/{folder}/best.pth').classes == ['Ear_rot', '[bold]茎腐病']
    for words in (
        'classes: Ear_rot, [bold]茎腐病',
        '8 train, 1 val, 1 test',
        'become their axis-aligned envelopes',
    ):
        assert words in run.err
    assert contents(tmp_path) == before
    assert 'test split, 1 photos' in cli('test', 'work_dirs/yolov11_mpd/best.pth', '--data', tmp_path).out


def test_without_data_it_trains_on_the_sample_and_says_so(cli):
    run = cli(
        'train', 'yolo11_obb', '--epochs', 1, '--img-size', 64, '--tile', 'off', '--batch-size', 32, '--work-dir', 'run'
    )
    assert 'training on the generated, synthetic sample' in run.err
    assert 'test split, 20 synthetic photos' in cli('test', 'run/best.pth').out


def test_init_keeps_what_was_learned_and_mmengines_visualisers_get_the_figures(cli, sample, trained):
    config = Path('logged.py')
    config.write_text(
        f"_base_ = [{str(trained / 'config.py')!r}]\nvisualizer = dict(vis_backends=[dict(type='LocalVisBackend')])"
    )
    run = cli(
        'train',
        config,
        '--init',
        trained / 'best.pth',
        '--epochs',
        1,
        '--work-dir',
        'run',
        '--cfg-options',
        'optim_wrapper.optimizer.lr=0',
    )
    assert '100% of the weights loaded' in run.err
    assert json.loads(next(Path('run').rglob('scalars.json')).read_text())['mAP50'] > 0.3


@pytest.mark.parametrize(
    ('words', 'message'),
    [
        (['no_such_config'], 'The shipped ones are'),
        (['yolo11', '--data', 'nowhere'], 'nowhere: no such folder'),
        (['yolo11', '--img-size', '100'], 'multiple of 32, such as 96'),
        (['yolo11', '--epochs', '0'], 'epochs is 0'),
        (['yolo11', '--device', 'cuda:99'], 'not available'),
        (['pgi_yolo'], 'Did you mean pgi_yolo_obb?'),
        (['.'], 'is a folder, and a config is wanted first'),
        (
            ['yolo11', '--cfg-options', 'epoch=3'],
            'no setting epoch, and nothing uses it; did you mean train_cfg.max_epochs?',
        ),
        (['yolo11', '--cfg-options', 'epochs'], 'KEY=VALUE'),
        (['yolo11', '--cfg-options', 'recipe.lr=1'], 'did you mean optim_wrapper and param_scheduler?'),
        (['yolo11', '--cfg-options', 'model.bbox_head.type=Nothing'], 'does not build'),
        (['yolo11', '--cfg-options', 'train_pipeline.0.degres=5'], 'degres'),
        (['yolo11', '--init', 'nowhere.pth'], 'no such model file'),
    ],
)
def test_mistakes_get_a_short_message_and_leave_no_folder(cli, sample, words, message):
    run = cli('train', words[0], '--data', sample, *words[1:])
    assert run.status == 1
    assert message in run.err.splitlines()[-1]
    assert not any(Path('work_dirs').glob('*'))


def test_a_run_folder_inside_the_dataset_is_refused_untouched(cli, sample, tmp_path):
    data = shutil.copytree(sample, tmp_path / 'data')
    assert 'inside the dataset' in cli('train', 'yolo11', '--data', data, '--work-dir', data / 'run').err
    assert not (data / 'run').exists()


def test_class_names_stay_text_in_the_saved_config(cli, tmp_path):
    names = ['{{$UNSET:\'}}\', open(*["marker", "w"])]#', '{{fileDirname}}', '$\\frac$']
    for index in range(6):
        labelled_photo(tmp_path / f'{index}.jpg', [shape(name) for name in names])
    assert cli('train', 'yolo11', '--data', tmp_path, '--epochs', 1, *TINY, '--work-dir', 'run').status == 0
    assert sorted(load_config('run/config.py').train_dataloader.dataset.metainfo.classes) == sorted(names)
    assert cli('test', 'run/best.pth', '--data', tmp_path).status == 0
