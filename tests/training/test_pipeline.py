import numpy as np
import pytest
import torch

from maizedet import read_dataset
from maizedet.core.boxes import envelopes, to_corners
from maizedet.core.errors import UserError
from maizedet.datasets import ColourJitter, MultiScaleBatchSampler, PhotoDataset, SampleKey, SeededSampler
from maizedet.datasets.mosaic import crop_boxes
from maizedet.datasets.packing import instance_boxes
from support import anylabeling, box, save_photo, shape, write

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
    """White bars on black, on wide, tall and turned photos."""
    for index, (width, height, orientation) in enumerate([(512, 384, 1), (300, 500, 1), (512, 256, 6), (400, 400, 1)]):
        bar = np.array([box(width / 2, height / 2, 200, 60, (45 + 40 * index) * oriented)])
        pixels = np.repeat(inside(bar, width, height)[..., None] * np.uint8(255), 3, axis=2)
        save_photo(folder / f'train/{index}.jpg', pixels=pixels, orientation=orientation)
        write(
            folder / f'train/{index}.json',
            anylabeling(f'{index}.jpg', [shape(points=to_corners(bar)[0].tolist())], (width, height)),
        )
    return PhotoDataset(
        read_dataset(folder), 'train', SIZE, oriented, [*pipeline, {'type': 'maizedet.PackPhoto'}], **options
    )


def agreement(samples):
    shared = either = 0
    for sample in samples:
        white = sample['inputs'][0].numpy() > 128
        labelled = inside(instance_boxes(sample['data_samples'].gt_instances), *white.shape[::-1])
        shared, either = shared + (white & labelled).sum(), either + (white | labelled).sum()
    return shared / either


@pytest.mark.parametrize('mosaic_until', [None, 0])
@pytest.mark.parametrize(('oriented', 'degrees'), [(True, 180), (False, 0)])
def test_boxes_follow_the_pixels_through_the_warp(tmp_path, oriented, degrees, mosaic_until):
    warp = {'type': 'maizedet.MosaicWarp', 'degrees': degrees, 'flip_vertical': 0.5, 'mosaic_until': mosaic_until}
    dataset = bars(tmp_path, [warp], oriented)
    assert agreement(dataset[SampleKey(0, epoch, epoch % 4, size)] for epoch in range(30) for size in (96, 160)) > 0.95


def test_letterboxing_does_not_stretch_a_tilted_box(tmp_path):
    samples = [bars(tmp_path, [{'type': 'maizedet.LetterboxPhoto'}])[index] for index in range(4)]
    assert [sample['inputs'].shape[1:] for sample in samples] == [(96, 128), (128, 96), (128, 64), (128, 128)]
    assert np.degrees(instance_boxes(samples[0]['data_samples'].gt_instances)[0, 4]) == pytest.approx(45, abs=0.01)
    assert agreement(samples) > 0.95


def test_a_sample_depends_on_its_key_alone(tmp_path):
    pipeline = [{'type': 'maizedet.MosaicWarp', 'mosaic_until': 2}, {'type': 'maizedet.ColourJitter'}]
    cached, uncached = bars(tmp_path, pipeline), bars(tmp_path, pipeline, cache_megabytes=0)
    assert torch.equal(cached[SampleKey(7, 1, 2)]['inputs'], uncached[SampleKey(7, 1, 2)]['inputs'])
    assert (
        len({cached[SampleKey(*key)]['inputs'].sum().item() for key in [(7, 1, 2), (8, 1, 2), (7, 0, 2), (7, 1, 3)]})
        == 4
    )
    assert [len(cached[SampleKey(7, epoch, 0)]['data_samples'].sources) for epoch in range(4)] == [4, 4, 1, 1]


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
    sampler = SeededSampler(range(17), seed=0)
    first = list(MultiScaleBatchSampler(sampler, 4, [64, 96]))
    assert [len(batch) for batch in first] == [4, 4, 3, 3, 3]
    assert sorted(key.photo for batch in first for key in batch) == list(range(17))
    assert {frozenset(key.size for key in batch) for batch in first} == {frozenset([64]), frozenset([96])}
    sampler.set_epoch(1)
    assert [key.photo for key in sampler] != [key.photo for batch in first for key in batch]


def test_damaged_photos_are_all_reported_before_training(tmp_path):
    bars(tmp_path, [])
    for name in ('train/0.jpg', 'train/3.jpg'):
        write(tmp_path / name, (tmp_path / name).read_bytes()[:2000])
    with pytest.raises(UserError, match=r'(?s)0\.jpg.*3\.jpg'):
        PhotoDataset(read_dataset(tmp_path), 'train', SIZE, True, [], cache_megabytes=0)
