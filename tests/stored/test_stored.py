"""Files as each format version wrote them. The models' weights are a repeating pattern, so that they pack small."""

import csv
import json
import lzma
import shutil
from pathlib import Path

import pytest

import maizedet
from maizedet.core.results import read_results
from support import assert_same_results, write

STORED = Path(__file__).parent
MODELS = sorted([*STORED.glob('v*/*.pth.xz'), *STORED.glob('v*/*.onnx.xz')])


@pytest.mark.parametrize('packed', MODELS, ids=lambda path: f'{path.parent.name}/{path.stem}')
def test_a_stored_model_still_finds_its_stored_results(packed):
    model = write(Path(packed.stem), lzma.decompress(packed.read_bytes()))
    detector, stored = (
        maizedet.Detector(model, all_classes=True),
        list(read_results(packed.with_name(f'{model.stem}.jsonl'))),
    )
    assert_same_results(detector(packed.with_name('photo.png')), stored, pixels=0.1, score=2e-5)
    assert (detector.info.trained_on, detector.info.validated_on) == (['a' * 20], ['b' * 20])


@pytest.mark.parametrize('packed', sorted(STORED.glob('v*/baselines/*.xz')), ids=lambda path: path.stem)
def test_a_stored_baseline_still_gives_its_best_scores(packed):
    if packed.name.startswith('deim'):
        pytest.importorskip('transformers')
    model = write(Path(packed.stem), lzma.decompress(packed.read_bytes()))
    (result,) = maizedet.Detector(model, 0, all_classes=True)(packed.parents[1] / 'photo.png')
    assert result.scores[:5] == pytest.approx(json.loads(packed.with_name(f'{model.stem}.json').read_text()), rel=1e-3)


@pytest.fixture
def runs():
    """Two runs that were stopped after two of five epochs, how version 1 went on with them, and a finished study."""
    shutil.unpack_archive(STORED / 'v1/runs.tar.xz', filter='data')


def column(path, name):
    return [float(row[name]) for row in csv.DictReader(Path(path).read_text().splitlines())]


@pytest.mark.parametrize(
    ('run', 'words'),
    [
        ('muon', ['muon/config.py']),
        ('sgd', ['edge', '--data', 'photos', '--epochs', 5, '--init', 'none', '--cfg-options', 'recipe.adapt=False']),
    ],
)
def test_an_interrupted_run_goes_on_as_it_would_have(cli, runs, run, words):
    words = 'train', '--work-dir', run, '--threads', 1, '--resume', 'auto', *words
    assert 'max_epochs was 5, is 9' in cli(*words, '--epochs', 9).err
    resumed = cli(*words)
    assert (resumed.status, 'resuming after epoch 2 of 5' in resumed.err) == (0, True), resumed.err
    assert column(f'{run}/results.csv', 'lr') == pytest.approx(column(f'{run}_unbroken.csv', 'lr'))
    assert 'sample_box_towers=False' in Path(run, 'config.py').read_text()
    # The fourth epoch follows from the restored optimiser. By the fifth, rounding has grown.
    assert column(f'{run}/results.csv', 'loss')[:4] == pytest.approx(
        column(f'{run}_unbroken.csv', 'loss')[:4], rel=0.01
    )
    assert 'resuming after epoch 5 of 5' in cli('train', 'edge', '--work-dir', run, '--resume').err


def test_an_interrupted_run_notices_changed_labels(cli, runs):
    write(Path('photos/train/0.txt'), '0 0.5 0.5 0.5 0.5\n')
    assert 'the data has changed' in cli('train', 'muon/config.py', '--resume').err


def test_a_finished_study_reports_again_and_notices_other_settings(cli, runs):
    words = 'study', 'study.yaml', '--data', 'photos', '--work-dir', 'study'
    assert 'YOLO11n, seed 0: finished' in cli(*words).err
    assert 'was run with other train_cfg.max_epochs' in cli(*words, '--epochs', 2).err
    assert 'was run with other model.scale' in cli(*words, '--cfg-options', 'model.scale=s').err
