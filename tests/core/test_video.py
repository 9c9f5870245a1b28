import json
import struct
from pathlib import Path

import numpy as np
import pytest

from maizedet import UserError
from maizedet.runtime.video import read_video
from media import film
from support import write

FRAMES = list(np.random.default_rng(0).integers(0, 255, (80, 48, 64, 3), np.uint8))
STEADY, UNEVEN = list(range(80)), [*range(40), *range(40, 200, 4)]


def times(path, fps=None):
    return [shot.seconds for shot in read_video(path, fps)]


@pytest.mark.parametrize(
    ('name', 'options', 'ticks'),
    [
        ('long_sound.mkv', {'sound_seconds': 9}, STEADY),
        ('long_sound.avi', {'sound_seconds': 9}, STEADY),
        ('uneven.mp4', {'ticks': UNEVEN, 'codec': 'libx264'}, UNEVEN),
        ('uneven.mkv', {'ticks': UNEVEN}, UNEVEN),
        ('uneven.avi', {'ticks': UNEVEN}, UNEVEN),
        ('reordered.avi', {'codec': 'libx264'}, STEADY),
        ('late.mp4', {'ticks': range(7, 87)}, STEADY),
        ('edit_list.mp4', {'ticks': range(-10, 70)}, STEADY[:70]),
        ('camcorder.mts', {'codec': 'libx264'}, STEADY),
        ('open_size.mkv', {'live': '1'}, STEADY),
        ('old.wmv', {'codec': 'wmv2'}, STEADY),
    ],
)
def test_an_intact_video_gives_its_own_times_from_0(name, options, ticks):
    assert times(film(name, FRAMES, **options)) == pytest.approx(np.divide(ticks, 20))


@pytest.mark.parametrize('share', [0.5, 0.97])
@pytest.mark.parametrize(
    ('name', 'options'),
    [
        ('a.avi', {}),
        ('a.mkv', {}),
        ('a.mkv', {'live': '1'}),
        ('a.mp4', {}),
        ('a.mp4', {'movflags': 'faststart'}),
        ('a.mts', {'codec': 'libx264'}),
        ('a.wmv', {'codec': 'wmv2'}),
        ('a.mjpeg', {'codec': 'mjpeg'}),
    ],
)
def test_a_video_that_is_cut_short_is_reported(name, options, share):
    content = film(name, FRAMES, **options).read_bytes()
    with pytest.raises(UserError, match='cut short'):
        times(write(Path(name), content[: int(share * len(content))]))


def test_an_avi_that_lost_3_of_80_frames_is_reported():
    content = film('a.avi', FRAMES, 'mjpeg').read_bytes()
    starts = [position - 8 for position in range(len(content)) if content.startswith(b'\xff\xd8\xff', position)]
    holed = content[: starts[40]] + bytes(starts[43] - starts[40]) + content[starts[43] :]
    with pytest.raises(UserError, match='3 of its 80 frames are lost'):
        times(write(Path('a.avi'), holed))


@pytest.mark.parametrize(('name', 'codec'), [('raw.mjpeg', 'mjpeg'), ('raw.h264', 'libx264')])
def test_a_raw_streams_rate_is_never_guessed(cli, exported, name, codec):
    film(name, FRAMES[:3], codec)
    run = cli('predict', exported, name)
    assert (run.status, '"time"' in run.out, '--fps' in run.err) == (0, False, True)
    lines = cli('predict', exported, name, '--fps', 10).out.splitlines()
    assert [json.loads(line)['time'] for line in lines] == [0, 0.1, 0.2]
    camera = write(Path('camera.yaml'), 'height_m: 0.3\ntilt_deg: 45\nfocal_px: 50\n')
    words = 'track', exported, name, '--camera', camera, '--speed', 1, '--score-thr', 1  # it sees stems in noise
    assert 'give it with --fps' in cli(*words).err
    assert '0.20 m of travel' in cli(*words, '--fps', 10).err


@pytest.mark.parametrize(('clockwise_turns', 'cos', 'sin'), [(1, 0, 1), (2, -1, 0), (3, 0, -1)])
def test_a_video_is_rotated_as_its_header_says(clockwise_turns, cos, sin):
    shown = np.zeros((64, 48, 3), np.uint8)
    shown[:16] = 240
    content = bytearray(film('a.mp4', [np.rot90(shown, clockwise_turns).copy()]).read_bytes())
    matrix = np.array([cos, sin, 0, -sin, cos, 0, 0, 0, 2**14]) * 2**16
    struct.pack_into('>9i', content, content.rindex(b'tkhd') + 44, *matrix)
    (shot,) = read_video(write(Path('a.mp4'), bytes(content)))
    assert shot.pixels == pytest.approx(shown, abs=8)


def test_a_title_in_another_encoding_does_no_harm():
    content = film('a.avi', FRAMES[:2]).read_bytes()
    assert b'Lavf' in content
    assert times(write(Path('a.avi'), content.replace(b'Lavf', '玉米'.encode('gbk')))) == [0, 0.05]
