from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image, ImageEnhance, ImageOps

import maizedet
from maizedet import Detector
from maizedet.api import picking
from maizedet.api.picking import pick_data
from maizedet.export.graph import described
from maizedet.runtime.video import video_writer
from support import assert_same_results, contents, on_the_board, save_photo, write


def names(paths):
    return [path.name for path in paths]


def scene(seed, size=(160, 120)):
    return cv2.resize(np.random.default_rng(seed).integers(30, 200, (12, 12, 3), np.uint8), size)


def test_only_the_largest_of_each_set_of_near_copies_is_picked(cli):
    for seed in range(3):
        image = Image.open(save_photo(Path(f'photos/{seed}_original.jpg'), (400, 300), seed=seed))
        small = image.resize((200, 150))
        copies = (
            small,
            ImageOps.mirror(small),
            ImageEnhance.Brightness(small).enhance(1.2),
            image.crop((3, 2, 400, 300)),
        )
        for number, copy in enumerate(copies):
            copy.save(f'photos/{seed}_copy{number}.jpg', quality=40)
    write(Path('photos/damaged.jpg'), b'\xff\xd8')
    before = contents(Path('photos'))
    run = cli('data', 'pick', 'photos', '--count', 5, '--out', 'out')
    assert run.status == 0 and 'only 3 of the 5' in run.err and 'damaged.jpg' in run.err
    assert contents(Path('out')) == {name: content for name, content in before.items() if 'original' in name.name}
    assert contents(Path('photos')) == before


def test_picks_are_spread_over_the_folders_and_a_second_round_takes_others():
    for index in range(12):
        save_photo(Path(f'photos/day{index // 4}/IMG_{index % 4}.jpg'), seed=index)
    for out, options, photo in (('first', {}, 'IMG_0.jpg'), ('second', {'exclude': 'first'}, 'IMG_1.jpg')):
        pick_data('photos', out, count=3, **options)
        assert sorted(contents(Path(out))) == [Path(f'day{day}', photo) for day in range(3)]


def test_a_fixed_cameras_photos_are_distinct_where_an_object_has_moved():
    for index in range(12):
        pixels, left = scene(0, (320, 240)), 20 + 45 * (index // 2)
        pixels[100:112, left : left + 12] = 255
        save_photo(Path(f'photos/{index}.jpg'), pixels=pixels + np.uint8(index % 2) * (pixels < 255))
    picked = pick_data('photos', 'out', count=12)
    assert sorted(int(path.stem) // 2 for path in picked) == list(range(6))


def test_a_video_that_mostly_stands_still_gives_each_view_once(monkeypatch):
    views = [0] * 4 + [1] * 24 + [2] * 4 + [3] * 8
    with video_writer(Path('drive.mp4'), 10) as add:
        for view in views:
            add(scene(view))
    assert names(pick_data('drive.mp4', 'out', count=4)) == [f'drive_frame_{n:06}.jpg' for n in (0, 4, 28, 32)]
    monkeypatch.setattr(picking, 'LEAST_STILLS', 3)  # so that only every eighth frame is left
    monkeypatch.setattr(picking, 'STILLS_PER_PICK', 0)
    assert names(pick_data('drive.mp4', 'long', count=4)) == [f'drive_frame_{n:06}.jpg' for n in (0, 8, 32)]
    assert sorted(path.name for path in Path().iterdir()) == ['drive.mp4', 'long', 'out']


def test_a_model_leaves_out_its_own_photos_and_writes_pre_labels_without_torch(exported, sample):
    photos = maizedet.read_dataset(sample).split('train')
    info = replace(Detector(exported).info, trained_on=[photo.digest for photo in photos[:13]])
    model = write(Path('model.onnx'), described(onnx.load(exported), info, 'float32'))
    run = on_the_board('data', 'pick', sample / 'train', '--count', 3, '--model', model, '--out', 'out')
    assert run.returncode == 0, run.stderr
    picked = maizedet.read_dataset('out').photos
    assert [photo.digest for photo in picked] == [photo.digest for photo in photos[13:]]
    assert_same_results([photo.as_result() for photo in picked], Detector(model)('out'), score=1)


@pytest.mark.parametrize(
    ('words', 'message'),
    [
        (['--count', 0, '--out', 'out'], 'at least 1'),
        (['--count', 1, '--out', 'photos/picked'], 'is inside'),
        (['--count', 1, '--out', '.'], 'not an empty folder'),
        (['--count', 1, '--out', 'out', '--exclude', 'photos'], 'not labelled already'),
    ],
)
def test_mistakes_get_a_short_message(cli, words, message):
    save_photo(Path('photos/a.jpg'))
    run = cli('data', 'pick', 'photos', *words)
    assert run.status == 1 and message in run.err and not Path('out').exists()
