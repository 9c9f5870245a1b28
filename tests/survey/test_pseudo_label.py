import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import maizedet
from maizedet.checkpoints.format import Checkpoint
from support import ROWS_MODEL, contents, on_the_board, same_corners, save_photo


@pytest.fixture
def unlabelled(tmp_path):
    maizedet.make_sample(tmp_path / 'more', photos=10, seed=77)
    return Path(shutil.copytree(tmp_path / 'more/train', 'unlabelled', ignore=shutil.ignore_patterns('*.json')))


def test_the_training_split_gains_the_models_boxes_and_the_others_stay(sample, exported, unlabelled):
    before = contents(sample), contents(unlabelled)
    run = on_the_board('data', 'pseudo-label', exported, unlabelled, '--data', sample, '--out', 'joined')
    assert run.returncode == 0, run.stderr
    assert (contents(sample), contents(unlabelled)) == before

    original, joined = maizedet.read_dataset(sample), maizedet.read_dataset('joined')
    for split in ('val', 'test'):
        assert [photo.digest for photo in joined.split(split)] == [photo.digest for photo in original.split(split)]
    added = {Path(photo.name).name: photo for photo in joined.split('train') if 'pseudo-labelled/' in photo.name}
    results = [result for result in maizedet.Detector(exported)(unlabelled) if not result.unfamiliar]
    assert len(joined.split('train')) == 16 + len(added)
    assert len(added) == len(results) >= 6
    for result in results:
        labels = added[result.image].as_result()
        assert labels.names == result.names != []
        assert all(map(same_corners, labels.corners, result.corners, [0.1] * len(result)))


def test_copies_of_held_out_photos_and_unfamiliar_ones_are_left_out(cli, sample, exported, unlabelled):
    Image.open(next((sample / 'val').glob('*.jpg'))).save(unlabelled / 'forwarded.jpg', quality=50)
    save_photo(unlabelled / 'noise.jpg', pixels=np.random.default_rng(0).integers(0, 255, (240, 320, 3), np.uint8))
    run = cli('data', 'pseudo-label', exported, unlabelled, '--data', sample, '--out', 'joined')
    assert run.status == 0
    assert 'their copies, left out: 1 (forwarded.jpg)' in run.err
    assert 'noise.jpg' in run.err
    assert not {'forwarded.jpg', 'noise.jpg'} & {path.name for path in Path('joined').rglob('*')}


def test_mistakes_leave_no_folder(cli, sample, exported, unlabelled):
    teacher = Checkpoint.load(maizedet.zoo_get(ROWS_MODEL))
    replace(teacher, info=replace(teacher.info, classes=['weed'], photo_rates={})).save(Path('weeds.pth'))
    for model, source, out, message in [
        ('weeds.pth', unlabelled, 'joined', 'the classes do not match'),
        (exported, sample, 'joined', 'no photo that is both unlabelled and familiar'),
        (exported, unlabelled, unlabelled / 'joined', 'never written to'),
    ]:
        run = cli('data', 'pseudo-label', model, source, '--data', sample, '--out', out)
        assert (run.status, message in run.err, Path(out).exists()) == (1, True, False), run.err
