import cv2
import numpy as np
import pytest

import maizedet
from maizedet.core.images import Header
from maizedet.datasets import PhotoDataset
from maizedet.datasets.crops import crop_counts
from maizedet.labels import Photo
from maizedet.labels.dataset import Shape
from maizedet.labels.scale_choice import choose_tile
from support import contents, write
from tile_support import scene


def photo(size, width=10, height=10):
    points = [(0, 0), (width, 0), (width, height), (0, height)]
    return Photo('a.jpg', None, Header(size), [Shape('a', points, 'axis-aligned')])


@pytest.mark.parametrize(
    ('labelled', 'img_size', 'tile'),
    [
        (photo((5472, 3648)), 640, 640),  # no photo is enlarged
        (photo((8000, 6000), 48, 48), 640, 1296),  # 48 x 27
        (photo((4000, 3000), 60, 60), 640, None),  # 9.6 pixels on the whole photo
        (photo((640, 512)), 320, None),  # crops would gain only twofold
        (photo((4000, 3000), 8, 600), 640, 1024),  # large, but thin: 8 pixels become 5
        (photo((1200, 900), 3, 30), 640, 640),  # a small gain, without which nothing is learned
    ],
)
def test_the_working_scale_follows_the_labels(labelled, img_size, tile):
    assert choose_tile([labelled], img_size, oriented=False) == tile


def test_an_epoch_covers_the_area_once_up_to_a_limit():
    assert crop_counts([photo((2560, 1280)), photo((300, 200))], 640) == [8, 1]
    assert sum(crop_counts([photo((64_000, 64_000))], 640)) == 2000


@pytest.fixture(scope='module')
def field(tmp_path_factory):
    """Photos of 768 x 512 with 12 seedlings of 10 pixels, all in their left halves."""
    folder, rng = tmp_path_factory.mktemp('field'), np.random.default_rng(0)
    write(folder / 'classes.txt', 'seedling\n')
    for name in ('train/a', 'train/b', 'val/c'):
        centres = [np.add((x, y), rng.integers(-20, 20, 2)) for x in (64, 192, 320) for y in (64, 192, 320, 448)]
        write(folder / f'{name}.txt', ''.join(f'0 {x / 768} {y / 512} {10 / 768} {10 / 512}\n' for x, y in centres))
        pixels = scene((768, 512), [[x, y, 9, 9, 0] for x, y in centres])
        blotches = cv2.resize(rng.integers(0, 60, (4, 6, 3), np.uint8), (768, 512))
        cv2.imwrite(str(folder / f'{name}.png'), cv2.add(pixels, blotches))
    return folder


@pytest.mark.parametrize('cache_megabytes', [0, 64])
def test_crops_keep_their_labels_on_their_objects_and_some_have_none(field, cache_megabytes):
    dataset = PhotoDataset(str(field), pipeline=[], img_size=64, tile=128, cache_megabytes=cache_megabytes)
    dataset.set_epoch(0, 0, 1)
    samples = [dataset[index] for index in range(len(dataset))]
    assert len(samples) == 2 * 6 * 4
    assert 0.15 < np.mean([not len(sample['gt_bboxes']) for sample in samples]) < 0.5
    for sample in samples:
        bright, boxed = sample['img'][..., 1] > 200, np.zeros((64, 64), bool)
        for left, top, right, bottom in sample['gt_bboxes'].numpy():
            boxed[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
            assert bright[int((top + bottom) / 2), int((left + right) / 2)]
        assert not (bright & ~boxed)[2:-2, 2:-2].any()


@pytest.mark.slow
def test_tiny_objects_train_to_a_useful_model_that_test_agrees_with(field, cli, tmp_path):
    before, options = contents(field), ['--img-size', 96, '--init', 'none', '--threads', 1]
    assert 'training will take tiles of 192' in cli('data', 'check', field, '--img-size', 96).out
    assert '--tile' in (stopped := cli('train', 'yolo11', '--data', field, '--tile', 'off', *options)).err
    assert stopped.status == 1

    settings = ['--epochs', 22, '--tile', 128, '--work-dir', tmp_path, '--cfg-options', 'train_cfg.val_interval=22']
    run = cli('train', 'edge', '--data', field, '--batch-size', 4, *options, *settings)
    assert (run.status, 'working scale 0.75' in run.err, contents(field)) == (0, True, before)
    detector, report = maizedet.Detector(tmp_path / 'best.pth'), maizedet.test(tmp_path / 'best.pth', field)
    assert (detector.info.tile, detector.info.working_scale.photo_size) == (128, [768, 512])
    assert report['mAP50'] > 0.9
    assert f'mAP50-95 {100 * report["mAP50-95"]:.1f}' in run.err
    assert detector(field / 'val')[0].unfamiliar is not None


def test_filling_chooses_crops_only_where_the_config_allows(field):
    def tile(config, **options):
        return maizedet.fill_config(
            config, field, cfg_options={'img_size': 96, **options}
        ).train_dataloader.dataset.get('tile')

    assert [tile('yolo11'), tile('yolo11', tile=200), tile('yolo11', tile='off')] == [192, 200, 'off']
    assert tile('yolo11', **{'val_dataloader.dataset.img_size': 128}) is None
    with pytest.raises(maizedet.UserError, match='cannot train on crops'):
        tile('yolo11', **{'tile': 200, 'val_dataloader.dataset.img_size': 128})
