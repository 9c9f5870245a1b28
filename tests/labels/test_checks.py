"""Objects too small to learn, and copies of training photos among the held-out ones."""

import re

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

import maizedet
from maizedet import UserError, read_dataset
from maizedet.core.images import Header
from maizedet.labels import Photo, Shape
from maizedet.labels.copies import copies_of
from maizedet.labels.sheet import rectangle, rotated_box
from maizedet.labels.sizes import check_learnable, count_too_small, size_warning
from maizedet.labels.splitting import with_splits
from support import anylabeling, labelled_photo, save_photo, shape, write


def photo_with(*widths):
    return Photo('a.jpg', None, Header((4800, 6400)), [Shape('a', rectangle(0, 0, w, 90), 'upright') for w in widths])


def test_the_shorter_side_is_measured_at_the_input_size():
    assert [count_too_small([photo_with(10, 19, 20, 50)], size, False) for size in (320, 640, 1280)] == [3, 2, 0]
    stem = Photo('b.jpg', None, Header((6400, 4800)), [rotated_box('a', 500, 500, 400, 10, np.pi / 4)])
    assert (count_too_small([stem], 640, True), count_too_small([stem], 640, False)) == (1, 0)
    assert count_too_small([photo_with()], 640, True) == 0


def test_tiny_objects_warn_until_they_are_the_majority(capsys):
    check_learnable([photo_with(10, 50)], 640, False)
    assert '1 of 2 objects are too small' in capsys.readouterr().err
    with pytest.raises(UserError, match=r'2 of 3 objects.*--img-size 1280.*tiles'):
        check_learnable([photo_with(10, 12, 50)], 640, False)


def test_check_counts_tiny_objects_at_the_size_given(cli, tmp_path):
    for name in 'abc':
        labelled_photo(tmp_path / f'set/{name}.jpg', [shape(points=[[5, 5], [5.5, 30]], kind='rectangle')])
    run = cli('data', 'check', tmp_path / 'set')
    assert (run.status, 'fault: 3 of 3 objects' in run.out, '--img-size 800' in run.out) == (1, True, True)
    assert cli('data', 'check', tmp_path / 'set', '--img-size', '800').status == 0


def save(image, path, quality=60):
    path.parent.mkdir(exist_ok=True)
    image.save(path, quality=quality)
    write(
        path.with_suffix('.json'),
        anylabeling(path.name, [shape(points=[[5, 5], [30, 30]], kind='rectangle')], image.size),
    )


def captioned(image):
    ImageDraw.Draw(image).rectangle((180, 92, 190, 96), 'white')
    return image


CHANGES = {
    'encoded': lambda image: image,
    'halved': lambda image: image.resize((100, 50)),
    'stretched': lambda image: image.resize((160, 160)),
    'mirrored': ImageOps.mirror,
    'grey': ImageOps.grayscale,
    'brightened': lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    'trimmed': lambda image: image.crop((2, 1, 198, 99)),
    'captioned': captioned,
}


@pytest.mark.parametrize('split', ['val', 'test'])
def test_near_copies_leave_a_given_split_and_check_names_the_same_ones(tmp_path, capsys, split):
    for index, (name, change) in enumerate(CHANGES.items()):
        labelled_photo(tmp_path / f'train/{index}.jpg', seed=index)
        with Image.open(tmp_path / f'train/{index}.jpg') as image:
            save(change(image), tmp_path / split / f'{name}.jpg')
    labelled_photo(tmp_path / split / 'own.jpg', seed=99)
    dataset = read_dataset(tmp_path)
    assert [photo.name for photo in with_splits(dataset).split(split)] == [f'{split}/own.jpg']
    assert 'copies of training photos, not scored: 8' in capsys.readouterr().err
    pairs = {f'{split}/{name}.jpg, train/{index}.jpg' for index, name in enumerate(CHANGES)}
    assert {fault.split(': ')[1] for fault in maizedet.check_data(tmp_path).faults} == pairs


def test_a_fixed_cameras_photos_are_not_copies_but_a_copy_among_them_is(tmp_path):
    with Image.open(save_photo(tmp_path / 'scene.png', seed=0)) as scene:
        for index in range(10):
            image = scene.copy()
            ImageDraw.Draw(image).rectangle((10 + 18 * index, 40, 15 + 18 * index, 45), 'white')
            save(image, tmp_path / ('train' if index < 6 else 'val') / f'{index}.jpg', quality=95)
            if index == 2:
                save(image.resize((150, 75)), tmp_path / 'val/copy.jpg')
    dataset = read_dataset(tmp_path)
    assert [photo.name for photo in copies_of(dataset.split('val'), dataset.split('train'))] == ['val/copy.jpg']
    assert any('fixed camera' in warning for warning in maizedet.check_data(tmp_path).warnings)


@pytest.mark.parametrize(
    ('files', 'words'),
    [
        ({'val/a.jpg': 1, 'test/b.jpg': 1}, 'training would refuse this dataset: .* has no training photos'),
        ({'a.jpg': 1}, 'training would refuse this dataset: cannot make 2 splits'),
        ({'train/a.jpg': 1, 'val/b.jpg': 0}, 'training would refuse this dataset: the val split has no labelled'),
        ({'train/a.jpg': 1, 'val/b.jpg': 1, 'extra/c.jpg': 1}, 'in no split, not used: 1'),
    ],
)
def test_check_foretells_what_training_does_with_the_splits(tmp_path, files, words):
    for name, objects in files.items():
        labelled_photo(tmp_path / name, [shape()] * objects)
    assert re.search(words, str(maizedet.check_data(tmp_path)))


def test_one_sliver_among_many_objects_is_named_and_sets_no_input_size(tmp_path):
    sliver = shape(points=[[5, 5], [5.1, 5], [5.1, 40], [5, 40]])
    labelled_photo(tmp_path / 'slip.jpg', [sliver])
    labelled_photo(
        tmp_path / 'sound.jpg', [shape(points=[[5, 5], [20, 5], [20, 9 + n / 10], [5, 9 + n / 10]]) for n in range(300)]
    )
    warning = size_warning(maizedet.read_dataset(tmp_path).photos, 640, oriented=False)
    assert warning.endswith('So few may be slips: look at slip.jpg')
