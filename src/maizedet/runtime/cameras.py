"""Frames from a live camera."""

import os
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from maizedet.core.errors import UserError

from .video import Shot

CAMERA = re.compile(r'\d{1,3}|/dev/video\d+|/dev/v4l/.+|(rtsp|https?|tcp|udp)://.+')
CAMERA_TIMEOUT_SECONDS = 10


def is_camera(source: Any) -> bool:
    """A camera's number, its device file or a stream's address. A folder called ``0`` stays a folder."""
    if not isinstance(source, int | str | os.PathLike):
        return False
    return bool(CAMERA.fullmatch(str(source))) and (isinstance(source, int) or not Path(source).is_dir())


def read_camera(source: Any) -> Iterator[Shot]:
    """The newest frame each time. Those that arrived while the caller was busy are dropped, and leave gaps."""
    name = re.sub(r'//[^/]*@', '//', str(source))  # an address may hold a password
    capture = cv2.VideoCapture(int(source) if str(source).isdecimal() else str(source))
    if not capture.isOpened():
        raise UserError(f'camera {name} does not open; is it connected, and free?')
    newest: list[tuple[int, float, np.ndarray] | None] = []
    arrived, stop = threading.Condition(), threading.Event()

    def keep_reading() -> None:
        number = 0
        while not stop.is_set() and (pixels := capture.read()[1]) is not None:
            with arrived:
                newest[:] = [(number, time.monotonic(), pixels)]
                arrived.notify()
            number += 1
        capture.release()
        with arrived:
            newest.append(None)
            arrived.notify()

    reader = threading.Thread(target=keep_reading, daemon=True)
    reader.start()
    start = None
    try:
        while True:
            with arrived:
                shot = newest.pop(0) if arrived.wait_for(lambda: newest, CAMERA_TIMEOUT_SECONDS) else None
            if shot is None:
                raise UserError(f'camera {name} stopped sending frames')
            number, arrival, pixels = shot
            start = arrival if start is None else start
            yield Shot(number, arrival - start, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
    finally:
        stop.set()
        reader.join(timeout=1)
