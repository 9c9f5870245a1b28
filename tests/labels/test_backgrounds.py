"""Folders of background photos, which need no labels."""

import shutil
from collections import Counter

import numpy as np
import pytest

import maizedet
from maizedet import read_dataset
from maizedet.core.results import Result
from maizedet.labels.splitting import with_splits
from maizedet.metrics import evaluate, match_photo
from support import CORNERS, labelled_photo, save_photo, shape, write


def labelled(root, *splits):
    for split in splits:
        for index in range(3):
            labelled_photo(root / split / f'{index}.jpg')
    return root


def negatives(folder, count):
    for index in range(count):
        save_photo(folder / f'{index}.jpg', seed=index)


def backgrounds(dataset):
    return Counter(photo.split for photo in dataset.photos if not photo.shapes)


@pytest.mark.parametrize('to', ['x-anylabeling', 'yolo', 'yolo-obb', 'coco', 'dota'])
def test_a_folder_of_negatives_joins_every_format(tmp_path, to):
    maizedet.convert_data(labelled(tmp_path / 'source', 'train', 'val', 'test'), to, tmp_path / 'set')
    negatives(tmp_path / 'set/Negatives', 20)
    for source in (tmp_path / 'set', *(tmp_path / 'set').glob('data.yaml')):
        dataset = read_dataset(source)
        assert backgrounds(dataset) == {'train': 16, 'val': 2, 'test': 2}
        assert (len(dataset.photos), dataset.unlabelled, dataset.classes) == (29, [], ['rsj'])


@pytest.mark.parametrize(
    ('splits', 'expected'),
    [
        (['train', 'val'], {'train': 18, 'val': 2}),
        (['train'], {'train': 20}),
        (['plot', 'val'], {None: 18, 'val': 2}),
        (['plot'], {None: 20}),
        (['test'], {'test': 20}),
    ],
)
def test_negatives_go_only_to_splits_that_the_dataset_has(tmp_path, splits, expected):
    negatives(labelled(tmp_path, *splits) / 'backgrounds/day 1', 20)
    assert backgrounds(read_dataset(tmp_path)) == expected
    if splits != ['test']:
        dataset = with_splits(read_dataset(tmp_path))
        assert None not in backgrounds(dataset)
        assert all(any(photo.objects for photo in dataset.split(split)) for split in ('train', 'val'))


def test_their_split_follows_from_their_content(tmp_path):
    negatives(labelled(tmp_path, 'train', 'val') / 'negatives', 20)
    before = {photo.digest: photo.split for photo in read_dataset(tmp_path).photos}
    for path in list((tmp_path / 'negatives').iterdir()):
        path.rename(path.with_stem(f'renamed {99 - int(path.stem)}'))
    assert {photo.digest: photo.split for photo in read_dataset(tmp_path).photos} == before


def test_negatives_within_a_split_stay_there_though_the_yaml_does_not_list_them(tmp_path):
    for split in ('train', 'valid'):
        save_photo(tmp_path / split / 'images/a.jpg')
        write(tmp_path / split / 'labels/a.txt', '0 0.5 0.5 0.2 0.2')
    yaml = write(tmp_path / 'data.yaml', 'names: [rsj]\ntrain: train/images\nval: valid/images')
    negatives(tmp_path / 'valid/background', 3)
    assert backgrounds(read_dataset(yaml)) == backgrounds(read_dataset(tmp_path)) == {'val': 3}


def test_a_single_negative_trains(tmp_path):
    negatives(labelled(tmp_path, 'train', 'val') / 'negatives', 1)
    assert backgrounds(read_dataset(tmp_path)) == {'train': 1}


def test_the_folder_may_be_the_whole_dataset_but_not_lie_above_it(tmp_path):
    negatives(tmp_path / 'negatives', 3)
    assert backgrounds(read_dataset(tmp_path / 'negatives')) == {None: 3}
    save_photo(labelled(tmp_path / 'negatives/set', 'plot') / 'plot/new.jpg')
    assert read_dataset(tmp_path / 'negatives/set').unlabelled == ['plot/new.jpg']
    assert not backgrounds(read_dataset(tmp_path / 'negatives'))


def test_a_class_called_background_keeps_its_folder(tmp_path):
    save_photo(tmp_path / 'background/new.jpg')
    labelled_photo(tmp_path / 'background/a.jpg', [shape('Background')])
    dataset = read_dataset(tmp_path)
    assert (dataset.classes, dataset.unlabelled, backgrounds(dataset)) == (['Background'], ['background/new.jpg'], {})
    labelled_photo(tmp_path / 'background/a.jpg', [shape('rust')])
    assert [len(photo.shapes) for photo in read_dataset(tmp_path).photos] == [1, 0]


def test_a_negative_does_not_take_the_labels_of_its_namesake(tmp_path):
    save_photo(tmp_path / 'field/0.jpg')
    write(tmp_path / 'boxes.csv', 'image,class,xmin,ymin,xmax,ymax\n0.jpg,rsj,10,10,50,50')
    negatives(tmp_path / 'negatives', 1)
    assert {photo.name: len(photo.shapes) for photo in read_dataset(tmp_path).photos} == {
        'field/0.jpg': 1,
        'negatives/0.jpg': 0,
    }


def test_a_damaged_negative_is_a_fault(tmp_path):
    negatives(labelled(tmp_path, 'train', 'val') / 'negatives', 3)
    write(tmp_path / 'negatives/cut.jpg', b'not a photo')
    assert ['cut.jpg' in fault for fault in maizedet.check_data(tmp_path).faults] == [True]


def test_check_says_which_split_has_no_background_photo(tmp_path):
    def said():
        return [line.partition(',')[0] for line in maizedet.check_data(tmp_path).warnings if 'negatives' in line]

    labelled(tmp_path, 'train', 'val')
    assert said() == ['no background photos']
    negatives(tmp_path / 'train/negatives', 4)
    assert said() == ['no background photos in the validation split']
    shutil.move(tmp_path / 'train/negatives', tmp_path / 'val')
    assert said() == ['no background photos in the training split']
    shutil.move(tmp_path / 'val/negatives', tmp_path)
    assert said() == []


def test_validation_negatives_raise_the_threshold(tmp_path):
    def threshold():
        photos = read_dataset(tmp_path).split('val')
        scores = [0.9, 0.8, 0.3] if len(photos) == 3 else [0.9, 0.8, 0.3, 0.5, 0.5, 0.5]
        photos.sort(key=lambda photo: not photo.shapes)
        results = [Result('', 200, 100, ['rsj'], np.array([score]), np.array([CORNERS])) for score in scores]
        matches = [match_photo(result, photo, True) for result, photo in zip(results, photos, strict=True)]
        return evaluate(matches, ['rsj'], True).score_thr

    labelled(tmp_path, 'train', 'val')
    assert threshold() < 0.3
    negatives(tmp_path / 'negatives', 30)
    assert 0.5 < threshold() < 0.8  # F1 is 4/5 there, and 6/9 below 0.3
