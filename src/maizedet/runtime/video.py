"""Frames from a video file or a live camera."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from maizedet.core.errors import UserError
from maizedet.core.files import absolute

SUFFIXES = ('.mp4', '.mov', '.m4v', '.avi', '.mkv', '.webm', '.mjpeg', '.h264', '.mts', '.mpg', '.wmv', '.3gp')
CAMERA = re.compile(r'\d{1,3}|/dev/video\d+|/dev/v4l/.+|(rtsp|https?|tcp|udp)://.+')
# A container's frame count is often an estimate, so a video is cut short only if it lacks more than this share.
MISSING_FRAMES = 0.05
CAMERA_TIMEOUT_SECONDS = 10

# Each frame's number, its time in seconds from the first, and its BGR pixels.
Shot = tuple[int, float, np.ndarray]


def is_video(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in SUFFIXES and Path(source).is_file()


def is_camera(source: Any) -> bool:
    """A camera's number, its device file or a stream's address. A folder called ``0`` stays a folder."""
    if not isinstance(source, int | str | os.PathLike):
        return False
    return bool(CAMERA.fullmatch(str(source))) and (isinstance(source, int) or not Path(source).is_dir())


def read_video(path: Path) -> Iterator[Shot]:
    """Every frame, upright, at the time that the file gives it."""
    capture = cv2.VideoCapture(os.fspath(absolute(path)), cv2.CAP_FFMPEG)
    try:
        expected, number = capture.get(cv2.CAP_PROP_FRAME_COUNT), 0
        period, seconds = 1 / max(capture.get(cv2.CAP_PROP_FPS), 1e-3), -1.0
        while (pixels := capture.read()[1]) is not None:
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            seconds = stamp if stamp > seconds else seconds + period  # raw streams have no stamps
            yield number, seconds, pixels
            number += 1
    finally:
        capture.release()
    if not number:
        raise UserError(f'{path}: not a video, or damaged')
    if max(number, seconds / period) + 2 < (1 - MISSING_FRAMES) * expected:
        raise UserError(f'{path}: the video is damaged or cut short after frame {number} of {expected:.0f}')


def frame_rate(source: Any) -> float:
    """A video's own, or a usual one for a camera."""
    stated = (
        cv2.VideoCapture(os.fspath(absolute(source)), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FPS) if is_video(source) else 0
    )
    return stated if 0 < stated <= 1000 else 25.0


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Takes RGB frames of one size, and writes them as MPEG-4."""
    writer = cv2.VideoWriter()

    def write(pixels: np.ndarray) -> None:
        if not writer.isOpened():
            path.parent.mkdir(parents=True, exist_ok=True)
            if not writer.open(os.fspath(absolute(path)), cv2.VideoWriter.fourcc(*'mp4v'), fps, pixels.shape[1::-1]):
                raise UserError(f'{path} cannot be written')
        writer.write(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))

    try:
        yield write
    finally:
        writer.release()


def read_camera(source: Any) -> Iterator[Shot]:
    """The newest frame each time. Those that arrived while the caller was busy are dropped, and leave gaps."""
    name = re.sub(r'//[^/]*@', '//', str(source))  # an address may hold a password
    capture = cv2.VideoCapture(int(source) if str(source).isdecimal() else str(source))
    if not capture.isOpened():
        raise UserError(f'camera {name} does not open; is it connected, and free?')
    newest: list[Shot | None] = []
    arrived, stop = threading.Condition(), threading.Event()

    def keep_reading() -> None:
        number, started = 0, None
        while not stop.is_set() and (pixels := capture.read()[1]) is not None:
            started = started or time.monotonic()
            with arrived:
                newest[:] = [(number, time.monotonic() - started, pixels)]
                arrived.notify()
            number += 1
        capture.release()
        with arrived:
            newest.append(None)
            arrived.notify()

    reader = threading.Thread(target=keep_reading, daemon=True)
    reader.start()
    try:
        while True:
            with arrived:
                shot = newest.pop(0) if arrived.wait_for(lambda: newest, CAMERA_TIMEOUT_SECONDS) else None
            if shot is None:
                raise UserError(f'camera {name} stopped sending frames')
            yield shot
    finally:
        stop.set()
        reader.join(timeout=1)
