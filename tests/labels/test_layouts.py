"""Which photo a label belongs to, and which split a photo is in."""

import os
import shutil
import subprocess
import sys

import pytest

from maizedet import ReadOptions, UserError, read_dataset
from support import anylabeling, labelled_photo, needs_posix, save_photo, shape, write

ROW = '0 0.5 0.5 0.2 0.2'


def yolo_set(root, *photos, names='names: [rsj]\n'):
    for photo in photos:
        save_photo(root / photo)
        write((root / photo.replace('images', 'labels')).with_suffix('.txt'), ROW)
    return write(root / 'data.yaml', names)


def splits(source):
    return {photo.name: photo.split for photo in read_dataset(source).photos}


def classes_by_photo(source, **options):
    return {
        photo.name: [item.name for item in photo.shapes]
        for photo in read_dataset(source, ReadOptions(**options)).photos
    }


@pytest.mark.parametrize(
    'entries',
    [
        'train: ../train/images\nval: ../valid/images\ntest: ../test/images',
        'path: /home/someone/maize\ntrain: train/images\nvalidation: [valid/images]\ntest:',
        "train: 'D:\\sets\\maize\\train\\images'\nval: maize/valid/images",
        'train: train.txt\nval: lists/held_out.txt',
        '',
    ],
)
def test_yaml_paths_resolve_from_the_file(tmp_path, entries):
    yolo_set(tmp_path, 'train/images/stranger.jpg').unlink()
    yaml = yolo_set(tmp_path / 'maize', 'train/images/a.jpg', 'valid/images/a.jpg', names=f'names: [rsj]\n{entries}')
    if 'txt' in entries:
        write(tmp_path / 'maize/train.txt', './train/images/a.jpg\n')
        write(tmp_path / 'maize/lists/held_out.txt', 'C:\\Users\\someone\\maize\\valid\\images\\a.jpg\r\n')
    assert splits(yaml) == splits(yaml.parent) == {'train/images/a.jpg': 'train', 'valid/images/a.jpg': 'val'}


def test_a_missing_split_lists_the_places_tried_and_download_is_not_run(tmp_path):
    yolo_set(
        tmp_path,
        'images/train/a.jpg',
        names=f'names: [a]\ntrain: images/train\nval: ../valid/images\ndownload: touch {tmp_path}/ran',
    )
    with pytest.raises(UserError) as error:
        read_dataset(tmp_path)
    assert f'tried {tmp_path / "valid/images"}, {tmp_path.parent / "valid/images"}' in str(error.value)
    assert not (tmp_path / 'ran').exists()


def test_a_yaml_may_lie_apart_from_its_data(tmp_path):
    yolo_set(tmp_path / 'sets/maize', 'images/train/a.jpg').unlink()
    yaml = write(
        tmp_path / 'settings/corn.yml', f'path: {tmp_path}/sets/maize\ntrain: images/train\nnames:\n  1: no\n  "0": 001'
    )
    dataset = read_dataset(yaml)
    assert (dataset.classes, [photo.name for photo in dataset.photos]) == (['001', 'no'], ['images/train/a.jpg'])
    assert dataset.photos[0].shapes[0].name == '001'


def test_one_split_finds_the_names_above_it(tmp_path):
    yolo_set(
        tmp_path,
        'train/images/a.jpg',
        'valid/images/b.jpg',
        names='names: [rsj]\ntrain: train/images\nval: valid/images',
    )
    assert classes_by_photo(tmp_path / 'valid') == {'images/b.jpg': ['rsj']}
    assert classes_by_photo(tmp_path / 'valid/images') == {'b.jpg': ['rsj']}


def test_batches_with_their_own_class_lists_merge_by_name(tmp_path):
    yolo_set(tmp_path / 'june', 'images/a.jpg', names='names: [rust, blight]')
    yolo_set(tmp_path, 'july/images/a.jpg', names='names: [weed]')
    write(tmp_path / 'july/labels/classes.txt', 'blight\nrust')
    (tmp_path / 'data.yaml').unlink()
    assert classes_by_photo(tmp_path) == {'july/images/a.jpg': ['blight'], 'june/images/a.jpg': ['rust']}


def test_two_class_lists_that_disagree_are_refused(tmp_path):
    yolo_set(tmp_path, 'images/a.jpg', names='names: [rust, blight]')
    write(tmp_path / 'labels/classes.txt', 'blight\nrust')
    with pytest.raises(UserError, match=r'classes.txt.*data.yaml'):
        read_dataset(tmp_path)


def test_a_missing_label_is_background_in_yolo_and_unlabelled_elsewhere(tmp_path):
    yolo_set(tmp_path / 'yolo', 'images/a.jpg')
    save_photo(tmp_path / 'yolo/images/b.jpg')
    save_photo(tmp_path / 'yolo/cover.png')
    assert classes_by_photo(tmp_path / 'yolo') == {'images/a.jpg': ['rsj'], 'images/b.jpg': []}
    labelled_photo(tmp_path / 'json/a.jpg', [])
    save_photo(tmp_path / 'json/b.jpg')
    assert '1 background photo, 1 unlabelled photo left out' in read_dataset(tmp_path / 'json').summary()


def test_an_orphan_label_never_takes_a_namesake(tmp_path):
    labelled_photo(tmp_path / 'day1/other.jpg')
    labelled_photo(tmp_path / 'day1/IMG_1.jpg')
    (tmp_path / 'day1/IMG_1.jpg').replace(save_photo(tmp_path / 'day2/IMG_1.jpg'))
    dataset = read_dataset(tmp_path)
    assert (dataset.unlabelled, dataset.orphans) == (
        ['day2/IMG_1.jpg'],
        ['day1/IMG_1.json: the photo IMG_1.jpg was not found'],
    )


def test_two_photos_with_one_stem_make_a_text_label_ambiguous(tmp_path):
    yolo_set(tmp_path, 'images/a.jpg', 'images/a.png')
    with pytest.raises(UserError, match=r'a.txt: ambiguous.*a.jpg.*a.png'):
        read_dataset(tmp_path)


def test_a_stale_image_path_is_mended_unless_both_photos_exist(tmp_path):
    save_photo(tmp_path / 'new.jpg')
    write(tmp_path / 'new.json', anylabeling('old.jpg', [shape()]))
    assert classes_by_photo(tmp_path) == {'new.jpg': ['rsj']}
    save_photo(tmp_path / 'old.jpg')
    with pytest.raises(UserError, match=r'imagePath names old.jpg, but new.jpg exists'):
        read_dataset(tmp_path)


def test_originals_win_over_an_export_and_backups_are_passed_over(tmp_path):
    labelled_photo(tmp_path / 'images/a.jpg', [shape('new')])
    write(tmp_path / 'labels/a.txt', ROW)
    write(tmp_path / 'classes.txt', 'old')
    write(tmp_path / 'export/labels/a.txt', ROW)
    shutil.copytree(tmp_path / 'images', tmp_path / 'export/images', ignore=shutil.ignore_patterns('*.json'))
    for junk in ('x-anylabeling-exif-backup/a.jpg', '__MACOSX/images/a.json', 'images/._a.json'):
        write(tmp_path / junk, b'\0')
    assert classes_by_photo(tmp_path) == {'images/a.jpg': ['new']}
    assert 'YOLO labels not read' in read_dataset(tmp_path).notes[0]
    assert classes_by_photo(tmp_path, label_format='yolo')['images/a.jpg'] == ['old']


def test_an_annotation_file_can_be_the_dataset(tmp_path):
    for split in ('train', 'val'):
        save_photo(tmp_path / f'{split}2017/a.jpg')
        document = {'images': [{'id': 1, 'file_name': 'a.jpg'}], 'categories': [], 'annotations': []}
        path = write(tmp_path / f'annotations/instances_{split}2017.json', document)
    assert splits(path) == {'val2017/a.jpg': 'val'}
    assert splits(tmp_path) == {'train2017/a.jpg': 'train', 'val2017/a.jpg': 'val'}


@needs_posix
def test_linked_folders_are_followed_once(tmp_path):
    labelled_photo(tmp_path / 'store/a.jpg')
    (tmp_path / 'set').mkdir()
    (tmp_path / 'set/train').symlink_to(tmp_path / 'store')
    (tmp_path / 'set/loop').symlink_to(tmp_path / 'set')
    assert splits(tmp_path / 'set') == {'train/a.jpg': 'train'}


def test_chinese_names_in_an_ascii_locale(tmp_path):
    root = tmp_path / '玉米 数据'
    save_photo(root / 'images/图 1.JPG')
    write(root / 'labels/图 1.json', anylabeling('..\\images\\图 1.JPG', [shape('茎腐病')]))
    yolo_set(root, 'more/images/图 2.jpg').unlink()
    write(root / 'more/classes.txt', '\ufeff大斑病\r\n')
    command = [
        sys.executable,
        '-m',
        'maizedet',
        'data',
        'convert',
        root,
        '--to',
        'jsonl',
        '--out',
        tmp_path / 'out.jsonl',
    ]
    subprocess.run(command, env={**os.environ, 'LC_ALL': 'C'}, check=True)
    text = (tmp_path / 'out.jsonl').read_text('utf-8')
    assert all(words in text for words in ('"images/图 1.JPG"', '"茎腐病"', '"大斑病"'))
