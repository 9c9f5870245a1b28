import numpy as np
import pytest
import torch
from mmengine.dataset import DefaultSampler
from mmengine.registry import DefaultScope

from maizedet.core.boxes import envelopes, to_corners
from maizedet.core.errors import UserError
from maizedet.datasets import ColourJitter, LightingJitter, MotionBlur, MultiScaleBatchSampler, PhotoDataset, SizedIndex
from maizedet.datasets.base_transform import to_array
from maizedet.datasets.mosaic import crop_boxes
from maizedet.registry import DATASETS
from support import anylabeling, box, labelled_photo, save_photo, shape, write

SIZE = 128


def inside(boxes, width, height):
    """Which pixel centres lie in any of the boxes."""
    y, x = np.mgrid[:height, :width] + 0.5
    mask = np.zeros((height, width), bool)
    for cx, cy, w, h, angle in boxes:
        along, across = (
            (x - cx) * np.cos(angle) + (y - cy) * np.sin(angle),
            (y - cy) * np.cos(angle) - (x - cx) * np.sin(angle),
        )
        mask |= (abs(along) < w / 2) & (abs(across) < h / 2)
    return mask


def bars(folder, pipeline, oriented=True, **options):
    """White bars on black, on wide, tall and EXIF-rotated photos."""
    for index, (width, height, orientation) in enumerate([(512, 384, 1), (300, 500, 1), (512, 256, 6), (400, 400, 1)]):
        bar = np.array([box(width / 2, height / 2, 200, 60, (45 + 40 * index) * oriented)])
        pixels = np.repeat(inside(bar, width, height)[..., None] * np.uint8(255), 3, axis=2)
        save_photo(folder / f'train/{index}.jpg', pixels=pixels, orientation=orientation)
        write(
            folder / f'train/{index}.json',
            anylabeling(f'{index}.jpg', [shape(points=to_corners(bar)[0].tolist())], (width, height)),
        )
    with DefaultScope.overwrite_default_scope('maizedet'):
        steps = pipeline if any('Pack' in step['type'] for step in pipeline) else [*pipeline, {'type': 'PackPhoto'}]
        return PhotoDataset(str(folder), 'all', steps, SIZE, box_type='rbox' if oriented else 'hbox', **options)


def drawn(dataset, index, seed=0, epoch=0, scale=1.0):
    dataset.set_epoch(seed, epoch, max_epochs=40)
    return dataset[SizedIndex(index, scale)]


def agreement(samples):
    shared = either = 0
    for sample in samples:
        white = sample['inputs'][0].numpy() > 128
        labelled = inside(to_array(sample['data_samples'].gt_instances.bboxes), *white.shape[::-1])
        shared, either = shared + (white & labelled).sum(), either + (white | labelled).sum()
    return shared / either


@pytest.mark.parametrize('off_epochs', [0, 40])
@pytest.mark.parametrize(('oriented', 'degrees'), [(True, 180), (False, 0)])
def test_boxes_follow_the_pixels_through_the_warp(tmp_path, oriented, degrees, off_epochs):
    warp = {'type': 'MosaicWarp', 'degrees': degrees, 'flip_vertical': 0.5, 'mosaic_off_epochs': off_epochs}
    dataset = bars(tmp_path, [warp], oriented)
    samples = [drawn(dataset, epoch % 4, epoch=epoch, scale=scale) for epoch in range(30) for scale in (0.75, 1.25)]
    assert {sample['inputs'].shape[1:] for sample in samples} == {(96, 96), (160, 160)}
    assert agreement(samples) > 0.95


WARP, FLIP = {'type': 'MosaicWarp'}, {'type': 'mmdet.RandomFlip', 'prob': 1.0}
LOADING = [{'type': 'LoadImageFromFile'}, {'type': 'mmdet.LoadAnnotations'}]
MIXED = {
    'theirs after ours': [WARP, FLIP, {'type': 'mmdet.PackDetInputs'}],
    'ours after theirs': [{'type': 'YOLOXHSVRandomAug'}, FLIP, WARP],
    'without a prefix': [WARP, {'type': 'RandomFlip', 'prob': 1.0, 'direction': 'vertical'}],
    'their loading': [*LOADING, {'type': 'mmdet.Resize', 'scale': (160, 160), 'keep_ratio': True}, FLIP],
    'their loading, our warp': [*LOADING, WARP],
    'their mosaic': [{'type': 'mmdet.Mosaic', 'img_scale': (256, 256), 'center_ratio_range': (1.0, 1.0)}],
    'a stretch': [{'type': 'mmdet.Resize', 'scale': (150, 120)}],
}


@pytest.mark.parametrize('oriented', [True, False])
@pytest.mark.parametrize('name', MIXED)
def test_boxes_follow_the_pixels_through_mmdetections_transforms(tmp_path, name, oriented):
    kind = {'box_type': 'rbox' if oriented else 'hbox'}
    pipeline = [{**step, **kind} if 'Annotations' in step['type'] else step for step in MIXED[name]]
    dataset = bars(tmp_path, pipeline, oriented)
    least = 0.8 if oriented and name == 'a stretch' else 0.93  # a stretched rectangle is no longer one
    assert agreement(drawn(dataset, epoch % 4, epoch=epoch) for epoch in range(12)) > least


def test_our_transforms_work_in_mmdetections_dataset(tmp_path):
    from maizedet import convert_data

    bars(tmp_path / 'bars', [], oriented=False)
    for path in tmp_path.glob('bars/train/2.*'):  # their reader takes the EXIF-rotated one in another frame
        path.unlink()
    convert_data(tmp_path / 'bars', 'coco', tmp_path / 'coco')
    files = {'ann_file': 'annotations/instances_train.json', 'data_prefix': {'img': 'images/train'}}
    coco = {'type': 'CocoDataset', 'data_root': str(tmp_path / 'coco'), 'metainfo': {'classes': ('rsj',)}, **files}
    ours = [{'type': 'maizedet.MosaicWarp', 'img_size': SIZE}, {'type': 'maizedet.ColourJitter', 'value': 0.1}]
    mixed = {'dataset': {**coco, 'pipeline': LOADING}, 'pipeline': [*ours, {'type': 'PackDetInputs'}]}
    np.random.seed(0)
    dataset = DATASETS.build({'_scope_': 'mmdet', 'type': 'MultiImageMixDataset', **mixed})
    assert agreement(dataset[index % 3] for index in range(12)) > 0.95


def test_a_pipeline_gets_bgr_and_the_network_rgb(tmp_path):
    from maizedet.models import PixelPreprocessor

    save_photo(tmp_path / 'red.png', pixels=np.full((40, 60, 3), (255, 0, 0), np.uint8))
    write(tmp_path / 'red.json', anylabeling('red.png', [], (60, 40)))
    labelled_photo(tmp_path / 'x.jpg')
    sample = PhotoDataset(str(tmp_path), 'all', [{'type': 'maizedet.PackPhoto'}], 64)[0]
    images = PixelPreprocessor()({'inputs': [sample['inputs']]})['inputs']
    assert (sample['inputs'][:, 0, 0].tolist(), images[0, :, 0, 0].tolist()) == ([0, 0, 255], [1, 0, 0])
    assert (images.shape[2:], images[0, 0, -1, -1].item()) == ((64, 64), pytest.approx(114 / 255))


def test_letterboxing_does_not_stretch_a_tilted_box(tmp_path):
    samples = [bars(tmp_path, [{'type': 'maizedet.LetterboxPhoto'}])[index] for index in range(4)]
    assert [sample['inputs'].shape[1:] for sample in samples] == [(96, 128), (128, 96), (128, 64), (128, 128)]
    assert np.degrees(to_array(samples[0]['data_samples'].gt_instances.bboxes)[0, 4]) == pytest.approx(45, abs=0.01)
    assert agreement(samples) > 0.95


@pytest.mark.parametrize('colour', ['ColourJitter', 'mmdet.YOLOXHSVRandomAug'])
def test_a_sample_depends_on_its_seed_epoch_and_index_alone(tmp_path, colour):
    pipeline = [{'type': colour}, {'type': 'MosaicWarp', 'mosaic_off_epochs': 38}]
    cached, uncached = bars(tmp_path, pipeline), bars(tmp_path, pipeline, cache_megabytes=0)
    before = np.random.get_state()[1].copy()
    sums = {drawn(cached, *key)['inputs'].sum().item() for key in [(2, 7, 1), (2, 8, 1), (2, 7, 0), (3, 7, 1)]}
    assert (len(sums), (np.random.get_state()[1] == before).all()) == (4, True)
    assert torch.equal(drawn(cached, 2, 7, 1)['inputs'], drawn(uncached, 2, 7, 1)['inputs'])
    assert [len(drawn(cached, 0, epoch=epoch)['data_samples'].sources) for epoch in range(4)] == [4, 4, 1, 1]


def test_a_long_thin_box_is_kept():
    assert crop_boxes(to_corners(np.array([box(320, 50, 600, 4)])), 640, oriented=True)[1].tolist() == [True]


def test_a_cut_box_shrinks_to_what_is_visible_and_a_sliver_is_dropped():
    boxes, kept = crop_boxes(
        to_corners(np.array([box(0, 50, 40, 10), box(-19, 50, 40, 10), box(0, 0, 80, 10, 45)])), 100, oriented=True
    )
    assert kept.tolist() == [True, False, True]
    assert boxes[[0, 2]] == pytest.approx(
        np.array([box(10, 50, 20, 10), box(200**0.5, 200**0.5, 40, 10, 45)]), abs=1e-3
    )
    assert envelopes(to_corners(crop_boxes(to_corners(boxes[:1]) - 5, 100, oriented=False)[0]))[0] == pytest.approx(
        [0, 40, 15, 50], abs=1e-3
    )


def test_colour_jitter_keeps_within_its_limits():
    pixels = np.full((2, 2, 3), (100, 50, 50), np.uint8)
    reds = [
        ColourJitter(0, 0, 0.4)({'img': pixels, 'rng': np.random.default_rng(seed)})['img'][0, 0, 0]
        for seed in range(200)
    ]
    assert (min(reds), max(reds)) == pytest.approx((60, 140), abs=2)
    assert (pixels == (100, 50, 50)).all()


def test_batches_are_even_shuffled_and_of_one_size_each():
    sampler = DefaultSampler(range(17), seed=0)
    first = list(MultiScaleBatchSampler(sampler, 4, [0.5, 1.5]))
    assert [len(batch) for batch in first] == [4, 4, 3, 3, 3]
    assert sorted(key.photo for batch in first for key in batch) == list(range(17))
    assert {frozenset(key.scale for key in batch) for batch in first} == {frozenset([0.5]), frozenset([1.5])}
    sampler.set_epoch(1)
    assert list(sampler) != [key.photo for batch in first for key in batch]


def test_damaged_photos_are_all_reported_before_training(tmp_path):
    bars(tmp_path, [])
    for name in ('train/0.jpg', 'train/3.jpg'):
        write(tmp_path / name, (tmp_path / name).read_bytes()[:2000])
    with pytest.raises(UserError, match=r'(?s)0\.jpg.*3\.jpg'):
        PhotoDataset(str(tmp_path), 'all', cache_megabytes=0)


def test_lighting_keeps_grey_grey_but_for_the_white_balance_and_within_its_limits():
    pixels = np.array([[[100, 100, 100], [40, 120, 60]]], np.uint8)

    def changed(**limits):
        jitter = LightingJitter(**{'hue': 0, 'saturation': 0, 'exposure': 0, 'white_balance': 0, **limits})
        return np.array(
            [jitter({'img': pixels, 'rng': np.random.default_rng(seed)})['img'][0] for seed in range(300)], int
        )

    assert (changed() == pixels[0]).all()
    assert (changed(hue=0.1, saturation=1)[:, 0] == 100).all()
    # The second pixel's grey is 93, and its green lies 27 above that.
    assert (changed(saturation=0.5)[:, 1, 1].min(), changed(saturation=0.5)[:, 1, 1].max()) == pytest.approx(
        (106, 134), abs=1
    )
    for limits in ({'exposure': 0.4}, {'white_balance': 0.4}):
        greys = changed(**limits)[:, 0].astype(int)
        assert (greys.min(), greys.max()) == pytest.approx((60, 140), abs=1)
        assert np.ptp(greys, axis=1).any() == ('white_balance' in limits)


def test_motion_blur_smears_along_one_axis_and_moves_nothing():
    dot = np.zeros((101, 101, 3), np.uint8)
    dot[50, 50] = 255
    smears = [
        np.argwhere(MotionBlur(0.5, 0.1)({'img': dot, 'rng': np.random.default_rng(seed)})['img'][..., 0])
        for seed in range(200)
    ]
    assert all(smear.mean(axis=0).tolist() == [50, 50] and np.ptp(smear, axis=0).min() == 0 for smear in smears)
    assert (max(map(len, smears)), np.mean([len(smear) > 1 for smear in smears])) == (11, pytest.approx(0.45, abs=0.1))
