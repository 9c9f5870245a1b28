"""Videos and accidents for the tests."""

import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest


def film(name, frames, codec='mpeg4', ticks=None, sound_seconds=0, **container_options):
    """RGB frames, each at its tick of 1/20 s. The name's suffix chooses the container."""
    with av.open(name, 'w', options=container_options) as container:
        stream = container.add_stream(codec, rate=20)
        settings = stream.codec_context
        settings.height, settings.width = frames[0].shape[:2]
        settings.pix_fmt, settings.bit_rate = 'yuvj420p' if codec == 'mjpeg' else 'yuv420p', 8_000_000
        sound = container.add_stream('pcm_s16le', rate=8000, layout='mono') if sound_seconds else None
        for tick, pixels in zip(ticks or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, format='rgb24')
            frame.pts, frame.time_base = tick, Fraction(1, 20)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        for second in range(sound_seconds):
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), format='s16', layout='mono')
            silence.sample_rate, silence.pts = 8000, 8000 * second
            container.mux(sound.encode(silence))
    return Path(name)


def run_after(code, *arguments):
    """Runs a command in a process of its own, after that code."""
    program = f'import sys; from maizedet.cli import main\n{code}\nsys.exit(main())'
    return subprocess.run([sys.executable, '-c', program, *map(str, arguments)], capture_output=True, text=True)


def with_files_up_to(size, *arguments):
    """A write past that size fails, as on a full disk."""
    pytest.importorskip('resource')
    return run_after(f'import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))', *arguments)
