"""Large TIFFs by windows, and detections on the map."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.warp
from shapely import Polygon

import maizedet
from maizedet import UserError
from maizedet.core import images, tiff_windows
from maizedet.core.images import read_header, read_image
from maizedet.core.rasters import Decoded, open_raster
from maizedet.core.windows import Window
from maizedet.runtime import Predictor
from support import assert_same_results
from tile_support import ShapeFinder, lattice, scene, write_geotiff

FIELD = scene((500, 400), lattice((500, 400)))


@pytest.fixture
def by_windows(monkeypatch):
    return lambda: monkeypatch.setattr(tiff_windows, 'WINDOWS_FROM_PIXELS', 1000)


@pytest.mark.parametrize(
    ('bands', 'options'),
    [
        (FIELD, {'tiled': True, 'compress': 'lzw'}),
        (FIELD, {'interleave': 'band'}),
        (FIELD[..., 1:2], {}),
        (FIELD.astype(np.uint16) * 16, {'photometric': 'rgb'}),
        (FIELD[..., 1:2].astype(np.float32) / 10 + 20, {'nodata': -9999}),
    ],
    ids=['tiled', 'planar', 'grey', '12 bits', 'thermal'],
)
def test_windows_equal_the_whole_photo(tmp_path, by_windows, bands, options):
    path = write_geotiff(tmp_path / 'field.tif', bands, **options)
    whole, results = read_image(path)[0], Predictor(ShapeFinder(), tile=128)(path)
    by_windows()
    with open_raster(path, (500, 400), 1) as raster:
        assert not isinstance(raster, Decoded)
        assert np.array_equal(raster.read(Window(3, 0, 10, 8), 10), whole[:8, 3:13])  # soil alone keeps its brightness
        assert np.array_equal(raster.read(Window(200, 100, 300, 300), 300), whole[100:, 200:])
    assert_same_results(Predictor(ShapeFinder(), tile=128)(path), results)


def test_transparent_ground_is_not_searched(tmp_path, by_windows):
    alpha = np.broadcast_to(np.where(np.arange(500) < 256, 255, 0).astype(np.uint8)[:, None], (400, 500, 1))
    path = write_geotiff(tmp_path / 'field.tif', np.dstack((FIELD, alpha)), photometric='rgb', alpha='yes')
    by_windows()
    assert len(Predictor(ShapeFinder(), tile=128)(path)[0]) == len(lattice((256, 400)))


def test_a_cut_file_is_reported_and_the_rest_are_done(tmp_path, by_windows):
    for name in 'ab':
        write_geotiff(tmp_path / f'{name}.tif', FIELD)
    os.truncate(tmp_path / 'a.tif', 300_000)
    by_windows()
    with pytest.raises(UserError, match=r'a\.tif: the photo is damaged') as error:
        Predictor(ShapeFinder(), tile=128)(tmp_path)
    assert [result.image for result in error.value.results] == ['b.tif']


def test_past_the_limit_only_windows_serve(tmp_path, by_windows, monkeypatch):
    path = write_geotiff(tmp_path / 'field.tif', FIELD)
    by_windows()
    monkeypatch.setattr(images, 'MAX_PIXELS', 2000)
    assert (read_header(path).size, read_image(path, 25)[0].shape) == ((500, 400), (80, 100, 3))
    with pytest.raises(UserError, match='cannot be held whole'):
        read_image(path)
    monkeypatch.setattr(tiff_windows, 'find_spec', lambda name: None)
    with pytest.raises(UserError, match='install rasterio'):
        read_header(path)


@pytest.mark.parametrize('degrees', [0, 27])
@pytest.mark.parametrize('mirror', [1, -1])
def test_map_coordinates_agree_with_rasterios(cli, sample, exported, tmp_path, degrees, mirror):
    cos, sin = 0.01 * np.cos(np.radians(degrees)), 0.01 * np.sin(np.radians(degrees))
    transform = rasterio.Affine(cos, mirror * sin, 500_000, sin, -mirror * cos, 5e6)
    path = write_geotiff(tmp_path / 'field.tif', read_image(next(sample.rglob('*.jpg')))[0], transform)
    for _ in range(2):  # it replaces its own file
        assert cli('predict', exported, path, '--out', 'plants.geojson').status == 0
    features, (result,) = json.loads(Path('plants.geojson').read_text())['features'], maizedet.Detector(exported)(path)
    assert len(features) == len(result) > 0
    for feature, corners in zip(features, result.corners, strict=True):
        x, y = rasterio.transform.xy(transform, corners[:, 1], corners[:, 0], offset='ul')
        expected = Polygon(np.transpose(rasterio.warp.transform('EPSG:32633', 'EPSG:4326', x, y)))
        polygon, properties = Polygon(feature['geometry']['coordinates'][0]), feature['properties']
        assert polygon.exterior.is_ccw
        assert polygon.hausdorff_distance(expected) < 2e-9
        assert (properties['x'], properties['y']) == pytest.approx((np.mean(x), np.mean(y)), abs=1e-6)
        assert (properties['class'], properties['crs']) == ('rsj', 'EPSG:32633')


def test_a_map_layer_needs_a_place_on_the_map(cli, sample, exported, tmp_path):
    for source in (sample / 'val', write_geotiff(tmp_path / 'local.tif', FIELD, crs=None)):
        run = cli('predict', exported, source, '--format', 'geojson')
        assert (run.status, run.out, 'needs GeoTIFFs with a transform' in run.err) == (1, '', True)
