"""Positions from EXIF, plots from GeoJSON, and which photo lies in which."""

from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL.TiffImagePlugin import IFDRational

from maizedet import UserError
from maizedet.core.positions import Position, read_position
from maizedet.labels.plots import place_by_name, place_by_position, read_plots
from support import save_photo, write
from survey_support import collection, feature, gps_tags, located_photo, square

SOUTH_WEST = {1: 'S', 2: (29, 43, 12), 3: 'W', 4: (53, 42, 36)}


def plots_of(*features, key=None, **members):
    return read_plots(write(Path('plots.geojson'), collection(*features, **members)), key)


@pytest.mark.parametrize('suffix', ['.jpg', '.png', '.webp', '.tif'])
def test_degrees_minutes_and_seconds_south_and_west(suffix):
    assert read_position(located_photo(f'a{suffix}', SOUTH_WEST)) == pytest.approx((-53.71, -29.72))


@pytest.mark.parametrize(
    'changes', [{2: (29, 43.2, 0)}, {2: (29.72, 0, 0)}, {2: 29.72}, {1: 's'}, {1: 'South'}, {9: 'A'}]
)
def test_other_spellings_of_a_position(changes):
    assert read_position(located_photo('a.jpg', SOUTH_WEST | changes)) == pytest.approx((-53.71, -29.72))


@pytest.mark.parametrize(
    'tags',
    [
        {key: value for key, value in SOUTH_WEST.items() if key != 3},
        SOUTH_WEST | {9: 'V'},
        SOUTH_WEST | {2: (IFDRational(0, 0),) * 3},
        SOUTH_WEST | {2: (129, 0, 0)},
        gps_tags(0, 0),
    ],
    ids=['no hemisphere', 'no fix', 'blanked', 'past the pole', 'zeros'],
)
def test_a_doubtful_position_is_none(tags):
    assert read_position(located_photo('a.jpg', tags)) is None


def test_a_photo_without_tags_and_a_damaged_one_have_no_position():
    assert read_position(save_photo(Path('a.jpg'))) is None
    assert read_position(write(Path('b.jpg'), b'\xff\xd8 cut')) is None


def test_placing_equals_shapely_on_a_concave_plot_with_a_hole_and_two_parts():
    outline = [[116.0, 40.0], [116.004, 40.0], [116.004, 40.004], [116.002, 40.002], [116.0, 40.004], [116.0, 40.0]]
    plot = feature([outline, square(116.001, 40.0005)], [square(116.0045, 40.001)], kind='MultiPolygon', plot='A')
    points = np.random.default_rng(0).uniform((115.999, 39.999), (116.006, 40.005), (2000, 2))
    placing = place_by_position([Position(*point) for point in points], plots_of(plot))
    inside = shapely.contains_xy(shapely.geometry.shape(plot['geometry']), *points.T)
    assert [name == 'A' for name in placing.plots] == inside.tolist() and 400 < inside.sum() < 800


def test_each_unplaced_photo_has_its_reason_and_a_near_second_plot_is_counted():
    plots = plots_of(
        *(feature(square(west, 0), plot=name) for name, west in (('A', 10), ('B', 10.001), ('C', 10.0015)))
    )
    positions = [Position(10.0005, 5e-4), Position(10.00099, 5e-4), Position(10.0017, 5e-4), Position(11, 1), None]
    placing = place_by_position(positions, plots)
    assert (placing.plots, placing.doubtful) == (['A', 'A', None, None, None], 1)  # the second is 1.1 m from B
    assert placing.reasons[2:] == ['in overlapping plots', 'outside every plot', 'no GPS position']


def test_plots_by_folder_and_by_pattern():
    images = ['P10/a.jpg', 'P2/a.jpg', 'test/a.jpg', 'loose.jpg']
    assert place_by_name(images, 'folder', 'root').plots == ['P10', 'P2', 'test', None]
    assert place_by_name(['a.jpg'], 'folder', 'root').plots == ['root']
    placing = place_by_name(images, r'P(\d+)', 'root')
    assert (placing.plots, placing.names) == (['10', '2', None, None], ['2', '10'])


@pytest.mark.parametrize(
    ('properties', 'name'),
    [
        ({'fid': 7, 'Plot_ID': 101.0, 'name': 'x'}, '101'),
        ({'id': None, 'Name': ' east '}, 'east'),
        ({'小区': '北1'}, '北1'),
        ({}, '1'),
    ],
)
def test_a_plots_name(properties, name):
    assert list(plots_of(feature(square(1, 1), **properties))) == [name]


def test_a_named_key_joins_polygons_and_other_features_are_left_out_aloud(capsys):
    gate = {'type': 'Feature', 'properties': {}, 'geometry': {'type': 'Point', 'coordinates': [1, 1]}}
    with_heights = [[*point, 90.5] for point in square(2, 2)]
    plots = plots_of(feature(square(1, 1), plot=1, line='a'), gate, feature(with_heights, plot=2, line='a'), key='line')
    assert {name: len(parts) for name, parts in plots.items()} == {'a': 2}
    assert 'no polygons, left out: 1 (number 2)' in capsys.readouterr().err


@pytest.mark.parametrize(
    ('document', 'message'),
    [
        (collection(feature(square(1, 1)), crs={'properties': {'name': 'EPSG:32650'}}), 'in EPSG:32650; export'),
        (collection(feature(square(500000, 4400000, 10))), 'feature 1: .* is no longitude and latitude'),
        (collection(feature(square(40, 116))), 'with the longitude first'),
        (collection(feature(square(1, 1), plot=1), feature(square(2, 2), plot=1)), 'several polygons have the plot 1'),
        (collection(feature(square(1, 1), plot=1), feature(square(2, 2))), 'polygon 2 has no plot'),
        (collection(feature(square(1, 1), row=1, block=2)), 'which of row, block names the plots'),
        (collection(feature(*square(1, 1))), 'feature 1: a ring needs'),
        (collection(), 'it has no polygon'),
        ({'images': []}, "lacks 'type'"),
        ('{"type": "Feat', 'not valid JSON'),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused_by_name(document, message):
    with pytest.raises(UserError, match=f'plots.geojson.*{message}'):
        read_plots(write(Path('plots.geojson'), document))
