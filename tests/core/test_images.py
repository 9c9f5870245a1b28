import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from maizedet.core.errors import UserError
from maizedet.core.images import read_header, read_image
from support import save_photo, write


@pytest.mark.parametrize('suffix', ['.jpg', '.png', '.webp', '.tif'])
@pytest.mark.parametrize('orientation', range(1, 9))
def test_the_exif_orientation_is_applied_as_pillow_does(tmp_path, orientation, suffix):
    path = save_photo(tmp_path / f'a{suffix}', orientation=orientation)
    pixels, header = read_image(path)
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image).convert('RGB'))
    assert header.size == expected.shape[1::-1] == ((100, 200) if orientation > 4 else (200, 100))
    assert np.abs(pixels.astype(int) - expected).mean() < 2


@pytest.mark.parametrize(
    ('mode', 'suffix'), [('L', '.jpg'), ('CMYK', '.jpg'), ('RGBA', '.png'), ('P', '.png'), ('I;16', '.png')]
)
def test_every_colour_mode_gives_rgb_bytes(tmp_path, mode, suffix):
    grey = Image.new('RGB', (20, 10), (102, 102, 102))
    (Image.new(mode, grey.size, 102 * 257) if mode == 'I;16' else grey.convert(mode)).save(tmp_path / f'a{suffix}')
    assert read_image(tmp_path / f'a{suffix}')[0] == pytest.approx(np.full((10, 20, 3), 102), abs=2)


def test_a_large_jpeg_is_decoded_small_but_keeps_its_size(tmp_path):
    pixels, header = read_image(save_photo(tmp_path / 'a.jpg', (1600, 1200), orientation=6), long_side=320)
    assert (pixels.shape, header.size) == ((400, 300, 3), (1200, 1600))


def test_a_cut_jpeg_is_refused_and_one_with_a_trailer_is_read(tmp_path):
    whole = save_photo(tmp_path / 'a.jpg').read_bytes()
    assert read_image(write(tmp_path / 'long.jpg', whole + b'trailer'))[0].shape == (100, 200, 3)
    with pytest.raises(UserError, match=r'cut\.jpg.*cut short'):
        read_image(write(tmp_path / 'cut.jpg', whole[: len(whole) // 2]))


def png_header(width, height):
    def chunk(kind, body):
        return struct.pack('>I', len(body)) + kind + body + struct.pack('>I', zlib.crc32(kind + body))

    return (
        b'\x89PNG\r\n\x1a\n'
        + chunk(b'IHDR', struct.pack('>IIBBBBB', width, height, 8, 2, 0, 0, 0))
        + chunk(b'IDAT', b'')
    )


def test_200_megapixels_are_ordinary_and_far_more_are_refused(tmp_path):
    assert read_header(write(tmp_path / 'a.png', png_header(16320, 12240))).size == (16320, 12240)
    with pytest.raises(UserError, match='limit of 300 megapixels'):
        read_image(write(tmp_path / 'b.png', png_header(60000, 60000)))


@pytest.mark.filterwarnings('error')
def test_a_jpegs_header_has_the_same_limit(tmp_path):
    content = bytearray(save_photo(path := tmp_path / 'a.jpg').read_bytes())
    size_at = content.index(b'\xff\xc0') + 5
    struct.pack_into('>HH', content, size_at, 12240, 16320)
    assert read_header(path, bytes(content)).size == (16320, 12240)
    struct.pack_into('>HH', content, size_at, 60000, 60000)
    with pytest.raises(UserError, match='limit of 300 megapixels'):
        read_header(path, bytes(content))
