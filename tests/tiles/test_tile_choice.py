"""More ground, or the same scene in more pixels."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio

import maizedet
from maizedet.core import rasters
from maizedet.runtime import ModelInfo, Predictor
from support import ROWS_MODEL, assert_same_results, on_the_board
from tile_support import ShapeFinder, lattice, scene, write_geotiff

GROUND, SCENE = scene((512, 512), lattice((512, 512))), scene((512, 512), lattice((512, 512), 128, 48))


@pytest.mark.parametrize(
    ('pixels', 'tile', 'count'), [(GROUND, 128, 256), (SCENE, None, 16), (cv2.resize(GROUND, (1024, 1024)), 256, 256)]
)
def test_the_scale_with_the_surest_boxes_wins(pixels, tile, count):
    (result,) = Predictor(ShapeFinder(best_size=13))(pixels)
    assert (result.tile, len(result)) == (tile, count)


def test_photos_of_one_size_share_one_choice_on_the_evidence_of_several(tmp_path, capsys):
    for name, pixels in zip('abc', (scene((512, 512), np.zeros((0, 5))), GROUND, GROUND), strict=True):
        cv2.imwrite(str(tmp_path / f'{name}.png'), pixels)
    assert [result.tile for result in Predictor(ShapeFinder(best_size=13))(tmp_path)] == [128] * 3
    assert capsys.readouterr().err.count('photos of 512 x 512 are taken in 25 tiles of 128 pixels') == 1


@pytest.mark.parametrize(('pixels', 'tile', 'decodings'), [(GROUND, 128, 2), (SCENE, None, 3)])
def test_the_photo_that_was_decoded_for_the_choice_is_used_again(pixels, tile, decodings, monkeypatch):
    cv2.imwrite('photo.png', pixels)
    read, calls = rasters.read_image, []
    monkeypatch.setattr(rasters, 'read_image', lambda *arguments: calls.append(arguments) or read(*arguments))
    predictor = Predictor(ShapeFinder(best_size=13))
    first = predictor('photo.png')
    assert (first[0].tile, len(calls)) == (tile, decodings)
    np.testing.assert_array_equal(first[0].boxes, predictor('photo.png')[0].boxes)


def test_a_choice_without_evidence_says_so(capsys):
    Predictor(ShapeFinder())(scene((512, 512), np.zeros((0, 5))))
    assert 'uncertain' in capsys.readouterr().err


def test_a_model_without_a_working_scale_keeps_photos_whole_and_warns_once(capsys):
    network = ShapeFinder()
    network.info = replace(network.info, working_scale=None)
    assert [result.tile for result in Predictor(network)([GROUND, GROUND])] == [None, None]
    assert capsys.readouterr().err.count('does not know its working scale') == 1


def test_a_model_of_crops_keeps_its_scale_on_a_small_photo():
    network = ShapeFinder(best_size=13, scale=0.5, tiled=True, photo_size=[2000, 2000], long_sides=[2000, 2000])
    (result,) = Predictor(network)(scene((150, 100), [[75, 50, 24, 24, 0], [145, 50, 24, 24, 0]]))
    assert result.tile == 256
    assert sorted(result.boxes[:, 0].tolist()) == pytest.approx([75, 141.5], abs=1)


@pytest.mark.parametrize(
    ('crs', 'transform'),
    [
        ('EPSG:32633', rasterio.Affine(0.005, 0, 500_000, 0, -0.005, 5_000_000)),
        ('EPSG:4326', rasterio.Affine(0.005 / 111_320, 0, 10, 0, -0.005 / 110_574, 0)),
        ('EPSG:3857', rasterio.Affine(0.01, 0, 0, 0, -0.01, 8_399_738)),  # at 60 degrees north, which doubles lengths
    ],
)
def test_a_geotiffs_resolution_sets_the_scale(tmp_path, crs, transform):
    path = write_geotiff(tmp_path / 'field.tif', GROUND, transform, crs)
    assert Predictor(ShapeFinder(metres_per_pixel=0.01))(path)[0].tile == 256


@pytest.mark.parametrize('change', [{'scale': 0}, {'photo_size': [1]}, {'tiled': 'yes'}, {'long_sides': ['a', 2]}])
def test_a_damaged_working_scale_is_refused(change):
    stored = ShapeFinder().info.to_dict()
    assert ModelInfo.from_dict(stored) == ShapeFinder().info
    with pytest.raises(ValueError, match='working scale'):
        ModelInfo.from_dict({**stored, 'working_scale': stored['working_scale'] | change})


def test_a_photo_no_larger_than_the_training_photos_gives_the_same_boxes(sample):
    detector = maizedet.Detector(ROWS_MODEL)
    assert detector.info.working_scale
    whole = [
        detector.detect(photo.path.name, photo.pixels(320), photo.size)
        for photo in maizedet.read_dataset(sample).split('val')
    ]
    assert_same_results(detector(sample / 'val'), whole, 1e-9, 1e-9)


def test_an_export_tiles_a_mosaic_and_not_an_enlargement_without_torch(sample, exported, tmp_path):
    photos = maizedet.read_dataset(sample).split('train')[:9]
    frames = [photo.pixels()[..., ::-1] for photo in photos]
    mosaic = np.vstack([np.hstack(frames[row : row + 3]) for row in (0, 3, 6)])
    cv2.imwrite(str(tmp_path / 'a.jpg'), np.pad(mosaic, ((37, 0), (91, 0), (0, 0))))
    cv2.imwrite(str(tmp_path / 'b.jpg'), cv2.resize(frames[0], None, fx=4, fy=4))
    run = on_the_board('predict', exported, tmp_path)
    tiled, whole = (maizedet.Result.from_dict(json.loads(line)) for line in run.stdout.splitlines())
    assert (tiled.tile, whole.tile, len(whole)) == (max(photos[0].size), None, len(photos[0].objects))
    assert len(tiled) == pytest.approx(sum(len(photo.objects) for photo in photos), rel=0.1)


def test_another_input_size(cli, sample, exported):
    run = cli('test', exported, '--data', sample, '--img-size', 384, '--tile', 'off', '--out', 'metrics.json')
    assert (run.status, json.loads(Path('metrics.json').read_text())['img_size']) == (0, 384)
    assert 'multiple of 32' in cli('predict', exported, sample, '--img-size', 100).err
