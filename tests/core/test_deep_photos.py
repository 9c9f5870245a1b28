from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from maizedet import UserError
from maizedet.core.images import read_header, read_image
from maizedet.runtime.sources import frames

# Three bands of colour, and a grey ramp from 0 to 255 in steps wide enough to outlast the median filter.
COLOUR = np.array([[(40, 250, 60), (90, 80, 70), (120, 10, 0)]], np.uint8).repeat(40, 0).repeat(20, 1)
RAMP = np.arange(256, dtype=np.uint8)[None].repeat(40, 0).repeat(3, 1)
THERMAL = 29000 + 4 * RAMP.astype(np.uint16)


def from_tiff(values, **options):
    tifffile.imwrite('a.tif', values, **{'photometric': 'rgb' if values.ndim == 3 else 'minisblack', **options})
    pixels, header = read_image(Path('a.tif'))
    assert header.size == pixels.shape[1::-1]
    return pixels


def is_ramp(pixels):
    return pixels.shape[2] == 3 and np.abs(pixels.astype(int) - RAMP[..., None]).max() <= 1


@pytest.mark.parametrize('factor', [1, 4, 16, 64, 256, 257])
@pytest.mark.parametrize('name', ['a.png', 'a.tif'])
def test_each_depth_reads_as_8_bits_from_a_file_an_array_or_pillow(name, factor):
    deep = COLOUR[..., ::-1].astype(np.uint16) * factor
    cv2.imwrite(name, deep)
    with Image.open(name) as image:
        assert [np.array_equal(frame.load()[0], COLOUR) for frame in frames([name, deep, image])] == [True] * 3


@pytest.mark.parametrize(
    'values',
    [
        RAMP.astype(np.uint16) * 4,
        THERMAL,
        THERMAL.astype('>u2'),
        RAMP.astype(np.int16) - 100,
        RAMP.astype(np.float32) / 255,
        RAMP / 1000 + 0.05,
        RAMP.astype(np.float32) / 10 - 5,
        RAMP.astype(np.float32) / 20 + 290,
    ],
)
def test_grey_values_in_any_unit_span_black_to_white(values):
    assert is_ramp(from_tiff(values))
    assert all(is_ramp(frame.pixels) for frame in frames([values, Image.fromarray(values), np.dstack([values] * 3)]))


@pytest.mark.parametrize('fill', [0, 65535, np.nan, np.inf, -9999, -32767, -3.4e38, 12345])
def test_a_border_without_data_and_hot_pixels_do_not_set_the_range(fill):
    values = np.pad(THERMAL.astype(np.float32), 30, constant_values=fill)
    values[35:65:6, 100:700:50] = 60000
    pixels = from_tiff(values, extratags=[(42113, 's', 0, '12345', True)])[30:-30, 30:-30]
    assert is_ramp(pixels)


def test_a_tiny_hot_object_is_no_hot_pixel():
    values = THERMAL.copy()
    values[10:12, 30:32] = 40000
    assert (from_tiff(values)[10:12, 30:32] == 255).all()


def test_reflectance_keeps_its_colours():
    assert np.array_equal(from_tiff((COLOUR / 255).astype(np.float32)), COLOUR)
    for brightest in (0.2, 1.3):
        assert from_tiff((COLOUR / 250 * brightest).astype(np.float32)) == pytest.approx(COLOUR * 256.0 / 250, abs=1)


@pytest.mark.parametrize('factor', [np.uint8(1), np.uint16(16)])
def test_a_fourth_band_is_not_multiplied_in_however_the_bands_are_stored(factor):
    values = np.dstack((COLOUR, np.full(COLOUR.shape[:2], 50, np.uint8))) * factor
    for pixels in (
        from_tiff(values, extrasamples=['unassalpha']),
        from_tiff(values, photometric='minisblack', planarconfig='contig', compression='lzw'),
        from_tiff(np.moveaxis(values, 2, 0), planarconfig='separate', compression='zlib'),
    ):
        assert np.array_equal(pixels, COLOUR)


@pytest.mark.parametrize(
    ('shape', 'layout', 'message'),
    [((8, 9, 5), 'contig', '5 bands.*Export red'), ((5, 8, 9), 'separate', '5 bands'), ((5, 8, 9), None, '5 pages')],
)
def test_five_bands_are_refused_for_that(shape, layout, message):
    tifffile.imwrite('a.tif', np.ones(shape, np.uint16), photometric='minisblack', planarconfig=layout)
    with pytest.raises(UserError, match=message):
        read_header(Path('a.tif'))


@pytest.mark.parametrize('mode', ['P', 'CMYK', '1', 'LA'])
def test_the_rarer_kinds_of_tiff_read_as_pillow_shows_them(mode):
    image = Image.fromarray(COLOUR).convert(mode)
    image.save('a.tif', compression='tiff_lzw')
    assert np.array_equal(read_image(Path('a.tif'))[0], np.asarray(image.convert('RGB')))


def test_a_cut_tiff_is_called_damaged_and_no_library_speaks(capfd):
    from_tiff(THERMAL, extratags=[(33550, 'd', 3, (1, 1, 0), True)])
    Path('a.tif').write_bytes(Path('a.tif').read_bytes()[:9000])
    with pytest.raises(UserError, match='damaged or cut short'):
        read_image(Path('a.tif'))
    assert not capfd.readouterr().err
