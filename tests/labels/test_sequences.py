from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import maizedet
from maizedet import UserError, read_dataset
from maizedet.core.images import Header
from maizedet.labels import Photo
from maizedet.labels.folds import make_folds
from maizedet.labels.named_groups import group_names
from maizedet.labels.sequences import find_sequences
from maizedet.labels.splitting import with_splits
from support import labelled_photo, shape


@pytest.mark.parametrize(
    ('pattern', 'step', 'sizes'),
    [
        ('20230611-GX02003{0}_{1:05}.jpg', 1, [6, 6]),
        ('20230611-A{0}_{1:05}.jpg', 1, [6, 6]),
        ('walk{0}_mp4-{1}_jpg.rf.0a1b{1}.jpg', 1, [6, 6]),
        ('row{0}/frame_{1:04}.png', 1, [6, 6]),
        ('video{0}/{1}.jpg', 1, [6, 6]),
        ('row{0}_{1:05}.jpg', 20, [6, 6]),
        ('IMG_{0}{1:03}.jpg', 1, []),
        ('IMG_{0}{1:03}.jpg', 10, []),
        ('IMG_20230611_1{0}{1:04}.jpg', 100, []),
        ('IMG-2023061{0}-WA{1:04}.jpg', 1, []),
        ('blight{0} ({1}).jpg', 1, []),
        ('david{0}_{1}.jpg', 1, []),
    ],
)
def test_names_show_a_video_but_a_cameras_numbering_does_not(pattern, step, sizes):
    names = [pattern.format(video, frame * step) for video in (1, 2) for frame in range(6)]
    found = find_sequences([Photo(name, None, Header((64, 64)), []) for name in names])
    assert [len(sequence.photos) for sequence in found] == sizes


def saved(names, classes=lambda name: 'rsj'):
    for seed, name in enumerate(names):
        labelled_photo(Path('data', name), [shape(classes(name))], seed=seed)
    return read_dataset('data')


def videos(*lengths):
    return [f'clip{video}_{frame:03}.jpg' for video, length in enumerate(lengths) for frame in range(length)]


def sides(dataset, key=lambda name: name[:5]):
    return {(key(Path(photo.name).name), photo.split) for photo in dataset.photos}


def test_exif_times_join_a_burst_and_part_it_from_the_next():
    saved(f'IMG_{index:04}.jpg' for index in range(12))
    for index in range(12):
        path, exif = Path(f'data/IMG_{index:04}.jpg'), Image.Exif()
        time = datetime(2023, 6, 11, 9, 59, 58) + timedelta(seconds=index + 5 * (index // 4))
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f'{time:%Y:%m:%d %H:%M:%S}'}
        exif[ExifTags.Base.Model] = 'other' if index == 11 else 'phone'
        Image.open(path).copy().save(path, exif=exif)
    found = find_sequences(read_dataset('data').photos)
    assert [str(one) for one in found] == [
        f'IMG_{first:04}.jpg onwards ({count} by EXIF time)' for first, count in ((0, 4), (4, 4), (8, 3))
    ]


@pytest.mark.parametrize('probes', [None, 3])
def test_overlap_finds_the_pans_among_plainly_numbered_photos(probes):
    for index in range(16):
        cells = np.random.default_rng(index // 8).integers(30, 200, (25, 150, 3), np.uint8)
        ground, left = np.array(Image.fromarray(cells).resize((600, 100))), 50 * (index % 8)
        labelled_photo(Path(f'data/{index}.jpg'), pixels=ground[:, left : left + 200] * (index != 3))
    found = find_sequences(read_dataset('data').photos, probes)
    assert [[photo.name for photo in one.photos] for one in found] == [
        [f'{index}.jpg' for index in range(first, first + 8)] for first in (0, 8)
    ]


def test_both_kinds_of_split_keep_videos_whole_and_say_so(cli):
    assert len(sides(dataset := with_splits(saved(videos(14, 10, 8, 6))))) == 4
    assert {photo.split for photo in dataset.photos} == {'train', 'val', 'test'}
    run = cli('data', 'split', 'data', '--out', 'split')
    assert 'each kept on one side: 4 with 38 photos: clip0 (14 by name)' in run.err
    assert len(sides(read_dataset('split'))) == 4


def test_a_phones_photos_are_split_one_by_one():
    dataset = with_splits(saved(f'IMG_{index:04}.jpg' for index in range(40)))
    assert Counter(photo.split for photo in dataset.photos) == {'train': 32, 'val': 4, 'test': 4}


def test_one_video_gives_up_its_end_with_a_warning(capsys):
    dataset = with_splits(saved(videos(30)))
    assert [photo.split for photo in dataset.photos] == ['train'] * 24 + ['test'] * 3 + ['val'] * 3
    assert 'stretches of clip0 (30 by name)' in capsys.readouterr().err


def test_two_videos_make_two_splits():
    assert sides(with_splits(saved(videos(16, 8)))) == {('clip0', 'train'), ('clip1', 'val')}
    with pytest.raises(UserError, match='8:2 needs only two'):
        maizedet.split_data('data', 'split')


def test_a_stray_photo_is_not_the_whole_validation_split():
    assert len(with_splits(saved([*videos(20, 20), 'stray.jpg'])).split('val')) >= 20


def test_the_only_video_of_a_class_is_not_taken_from_training():
    dataset = saved(videos(4, 12, 12), lambda name: 'smut' if name.startswith('clip0') else 'rust')
    assert {split for video, split in sides(with_splits(dataset)) if video == 'clip0'} == {'train'}


def test_folds_score_each_field_once_across_the_datasets_own_splits():
    dataset = saved(f'{split}/field{field}/{n}.jpg' for split in ('train', 'val') for field in range(4) for n in (1, 2))
    folds = make_folds(dataset, 2, 'folder')
    assert sorted(name for fold in folds for name in fold.groups) == [f'field{field}' for field in range(4)]
    for fold in folds:
        assert sorted(photo.name for photo in fold.train + fold.val + fold.test) == [p.name for p in dataset.photos]
        assert fold.val and not {photo.name.split('/')[1] for photo in fold.train + fold.val} & set(fold.groups)
    with pytest.raises(UserError, match=r'cannot make 5 folds.* only 4'):
        make_folds(dataset, 5, 'folder')


def test_group_by_video_names_each_photos_recording():
    names = [f'val/GX02003{video}_{frame:05}.jpg' for frame in range(6) for video in (1, 2)] + ['val/leaf.jpg']
    groups = group_names([Photo(name, None, Header((64, 64)), []) for name in names], 'video')
    assert groups == ['GX020031', 'GX020032'] * 6 + ['(single photos)']
