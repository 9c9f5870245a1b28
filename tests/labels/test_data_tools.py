import json
import shutil
from collections import Counter
from math import atan2, tau
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

import maizedet
from maizedet import read_dataset
from maizedet.core.boxes import to_corners
from maizedet.labels.splitting import with_splits
from maizedet.labels.writing import FORMATS
from maizedet.reports.drawing import class_colour, draw_boxes
from support import (
    CORNERS,
    anylabeling,
    contents,
    labelled_photo,
    objects_of,
    random_boxes,
    same_corners,
    save_photo,
    shape,
    write,
)

NAMES = ['no', '001', 'ear rot', '茎腐病', '=1+1', 'stage 2', '2 leaves']


@pytest.mark.parametrize('seed', range(2))
@pytest.mark.parametrize('target', FORMATS)
def test_a_round_trip_keeps_classes_corners_and_splits(tmp_path, target, seed):
    rng = np.random.default_rng(seed)
    for index in range(9):
        path = tmp_path / 'in' / ('train', 'valid', 'test')[index % 3] / f'day {index // 3}' / 'IMG.1.jpg'
        rings = to_corners(random_boxes(rng, index % 5, spread=100)).tolist()
        labelled_photo(path, [shape(str(rng.choice(NAMES)), ring) for ring in rings], orientation=index)
    maizedet.convert_data(tmp_path / 'in', target, tmp_path / 'out')

    def by_content(folder):
        return {photo.digest: photo for photo in read_dataset(folder).photos}

    before, after = by_content(tmp_path / 'in'), by_content(tmp_path / 'out')
    assert len(before) == len(after) == 9
    for digest, photo in before.items():
        wanted, found = photo.as_result(oriented=target != 'yolo'), after[digest].as_result()
        assert (found.names, after[digest].split) == (wanted.names, photo.split)
        assert all(map(same_corners, found.corners, wanted.corners))


def test_written_rotation_shapes_have_the_direction_of_their_first_edge(tmp_path):
    labelled_photo(tmp_path / 'in/a.jpg', [shape(points=[[50, 50], [70, 10], [80, 15], [60, 55]])])
    maizedet.convert_data(tmp_path / 'in', 'x-anylabeling', tmp_path / 'out')
    document = json.loads((tmp_path / 'out/a.json').read_bytes())
    (x0, y0), (x1, y1), *_ = document['shapes'][0]['points']
    assert document['shapes'][0]['direction'] == pytest.approx(atan2(y1 - y0, x1 - x0) % tau, abs=1e-4)
    assert document['imagePath'] == 'a.jpg'


def test_convert_says_what_is_lost_and_replaces_nothing(cli, tmp_path):
    label = labelled_photo(tmp_path / 'in/a.jpg', [shape(difficult=True)])
    run = cli('data', 'convert', tmp_path / 'in', '--to', 'yolo', '--out', tmp_path / 'out')
    assert '1 oriented boxes become their axis-aligned envelopes' in run.err
    assert '1 objects lose their "difficult" mark' in run.err
    before = contents(tmp_path)
    for target, out in (('dota', tmp_path / 'out'), ('yolo', tmp_path / 'in/yolo'), ('jsonl', label)):
        assert cli('data', 'convert', tmp_path / 'in', '--to', target, '--out', out).status == 1
    assert contents(tmp_path) == before


def test_a_path_in_a_label_file_cannot_lead_an_output_astray(tmp_path):
    images = [{'id': 1, 'file_name': '../../../escaped.jpg', 'width': 50, 'height': 50}]
    write(tmp_path / 'in/all.json', {'images': images, 'categories': [], 'annotations': []})
    maizedet.convert_data(tmp_path / 'in', 'dota', tmp_path / 'a/b/out')
    assert {path.as_posix() for path in contents(tmp_path)} == {'in/all.json', 'a/b/out/labelTxt/escaped.txt'}


def many_photos(root, count, folders=1):
    for index in range(count):
        labelled_photo(
            root / f'field{index % folders}/{index}.jpg', [shape('rare' if index % 5 == 0 else 'common')], seed=index
        )
    return root


def altered_copy(source, target, change):
    with Image.open(source) as image:
        changed = change(image)
    target.parent.mkdir(parents=True, exist_ok=True)
    changed.save(target)
    write(
        target.with_suffix('.json'),
        anylabeling(target.name, [shape('common', [[5, 5], [30, 30]], 'rectangle')], changed.size),
    )


def test_split_is_seeded_balanced_and_leaves_the_originals(tmp_path):
    source = many_photos(tmp_path / 'in', 50)
    before = contents(source)
    first, again, other = (
        maizedet.split_data(source, tmp_path / name, seed=seed) for name, seed in (('a', 0), ('b', 0), ('c', 1))
    )
    counts = Counter((photo.split, photo.shapes[0].name) for photo in first.photos)
    assert [counts[split, name] for name in ('common', 'rare') for split in ('train', 'val', 'test')] == [
        32,
        4,
        4,
        8,
        1,
        1,
    ]
    assert (
        [photo.name for photo in first.photos]
        == [photo.name for photo in again.photos]
        != [photo.name for photo in other.photos]
    )
    assert contents(source) == before


def test_split_keeps_groups_together_and_augments_training_alone(tmp_path):
    dataset = maizedet.split_data(
        many_photos(tmp_path / 'in', 20, folders=5), tmp_path / 'out', group_by='folder', augment=True
    )
    assert len({(photo.split, Path(photo.name).parent.name) for photo in dataset.photos}) == 5
    assert Counter(photo.split for photo in dataset.photos) == {'train': 36, 'val': 4, 'test': 4}
    photos = {Path(photo.name).stem: photo for photo in dataset.split('train')}
    stem = next(name for name in photos if name.isdecimal())
    original, mirrored = photos[stem], photos[f'{stem}_mirrored']
    assert same_corners(mirrored.shapes[0].points, [(200 - x, y) for x, y in CORNERS])
    assert np.abs(mirrored.pixels()[:, ::-1].astype(int) - original.pixels()).mean() < 3
    assert photos[f'{stem}_brightened'].pixels().mean() == pytest.approx(1.25 * original.pixels().mean(), rel=0.02)


def test_the_automatic_split_is_stable_and_keeps_copies_together(tmp_path):
    def splits(folder):
        return {Path(photo.name).name: photo.split for photo in with_splits(read_dataset(folder)).photos}

    first = splits(many_photos(tmp_path / 'a', 40))
    assert Counter(first.values()) == {'train': 32, 'val': 4, 'test': 4}
    grown = splits(many_photos(tmp_path / 'elsewhere', 42, folders=3))
    assert sum(grown[name] != split for name, split in first.items()) <= 2
    for index in range(40):
        altered_copy(tmp_path / f'a/field0/{index}.jpg', tmp_path / f'a/more/m{index}.jpg', ImageOps.mirror)
    doubled = splits(tmp_path / 'a')
    assert all(doubled[f'm{index}.jpg'] == doubled[f'{index}.jpg'] for index in range(40))


def test_training_photos_never_stay_in_validation(tmp_path):
    many_photos(tmp_path / 'train', 6)
    shutil.copytree(tmp_path / 'train', tmp_path / 'val')
    dataset = with_splits(read_dataset(tmp_path))
    assert len(dataset.split('val')) == 1
    assert dataset.split('val')[0].digest not in {photo.digest for photo in dataset.split('train')}


def test_check_passes_a_sound_dataset_and_draws_its_boxes(cli, sample):
    run = cli('data', 'check', sample, '--out', 'boxes.png')
    assert (run.status, run.out.splitlines()[-1]) == (0, '0 faults, 1 warning')
    assert 'warning: no background photos' in run.out
    assert ['(photos)', '16', '2', '2'] in [line.split() for line in run.out.splitlines()]
    with Image.open('boxes.png') as picture:
        assert picture.width > 1000


def test_check_lists_every_kind_of_fault(cli, tmp_path):
    train = many_photos(tmp_path / 'train', 6) / 'field0'
    altered_copy(train / '0.jpg', tmp_path / 'val/mirrored.jpg', ImageOps.mirror)
    altered_copy(
        train / '1.jpg', tmp_path / 'val/bright.jpg', lambda image: ImageEnhance.Brightness(image).enhance(1.3)
    )
    altered_copy(
        train / '2.jpg', tmp_path / 'val/turned.png', lambda image: image.rotate(90, expand=True).resize((50, 100))
    )
    labelled_photo(train / 'x_jpg.rf.01ab.jpg', [shape('Common'), shape('comon')])
    labelled_photo(tmp_path / 'val/x_jpg.rf.77cd.jpg', [])
    write(train / '3.jpg', (train / '3.jpg').read_bytes()[:1500])
    (train / '4.jpg').unlink()
    run = cli('data', 'check', tmp_path)
    assert run.status == 1
    for words in (
        'val/mirrored.jpg, train/field0/0.jpg',
        'bright.jpg',
        'turned.png',
        'rf.77cd',
        '3.jpg: the photo is damaged',
    ):
        assert words in run.out
    for words in ('4.json: the photo', 'Common, common', 'comon', 'classes missing from val', '7 faults'):
        assert words in run.out


def test_show_draws_labels_on_the_upright_photo(tmp_path):
    save_photo(tmp_path / 'in/a.jpg', (800, 400), orientation=6, pixels=np.zeros((400, 800, 3), np.uint8))
    write(
        tmp_path / 'in/a.json',
        anylabeling('a.jpg', [shape(points=[[400, 100], [700, 300]], kind='rectangle')], (800, 400)),
    )
    (path,) = maizedet.show_data(tmp_path / 'in', tmp_path / 'out')
    with Image.open(path) as picture:
        assert picture.size == (400, 800)
        assert picture.getpixel((100, 550)) == pytest.approx(class_colour(0), abs=110)
        assert max(picture.getpixel((200, 550))) < 10


def test_chinese_captions_are_drawn_as_their_own_glyphs():
    def caption(name):
        return draw_boxes(np.zeros((100, 200, 3), np.uint8), np.array([CORNERS]), [name], [name]).tobytes()

    assert len({caption('锈病'), caption('茎腐'), caption('\U0010fffd' * 2)}) == 3


def test_the_sample_is_seeded_marked_synthetic_and_labelled_where_the_sheaths_are(tmp_path, sample):
    maizedet.make_sample(tmp_path / 'again', photos=20, seed=5)
    assert contents(tmp_path / 'again') == contents(sample)
    dataset = read_dataset(sample)
    assert 'synthetic' in dataset.summary()
    pixels = {photo.name: photo.pixels() for photo in dataset.photos}
    centres = [pixels[image][int(ring[:, 1].mean()), int(ring[:, 0].mean())] for image, _, ring in objects_of(dataset)]
    assert np.mean([green > red for red, green, _ in centres]) > 0.95  # soil and straw are redder than green


def test_photos_from_a_fixed_camera_can_still_be_split(tmp_path):
    labelled_photo(tmp_path / '0.jpg')
    for index in range(1, 10):
        altered_copy(
            tmp_path / '0.jpg', tmp_path / f'{index}.jpg', lambda image, n=index: image.point(lambda value: value + n)
        )
    assert Counter(photo.split for photo in with_splits(read_dataset(tmp_path)).photos) == {
        'train': 8,
        'val': 1,
        'test': 1,
    }


def test_a_small_automatic_validation_split_has_something_to_score(tmp_path):
    for index in range(12):
        labelled_photo(tmp_path / f'{index}.jpg', [shape()] * (index < 3), seed=index)
    dataset = with_splits(read_dataset(tmp_path))
    assert all(any(photo.objects for photo in dataset.split(split)) for split in ('train', 'val', 'test'))


def test_a_copy_says_its_frame_so_the_option_for_its_source_cannot_turn_it_again(tmp_path):
    labelled_photo(tmp_path / 'source/a.jpg', orientation=3)
    stored = maizedet.ReadOptions(exif_frame='stored')
    maizedet.convert_data(tmp_path / 'source', 'x-anylabeling', tmp_path / 'copy', read_options=stored)
    copy = maizedet.read_dataset(tmp_path / 'copy', stored)
    assert same_corners(copy.photos[0].shapes[0].points, [(200 - x, 100 - y) for x, y in CORNERS])
    assert not copy.notes
