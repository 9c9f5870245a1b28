"""Frames from a live camera, each with the time at which it was captured."""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

import cv2
import numpy as np

from maizedet.core.errors import UserError
from maizedet.core.progress import log

from .video import Shot, check_fps

DEVICE = re.compile(
    r'(?P<device>\d{1,3}|picamera\d?|/dev/video\d+|/dev/v4l/.+?)'
    r'(:(?P<width>\d{2,5})x(?P<height>\d{2,5}))?(@(?P<fps>\d{1,4}(\.\d+)?))?'
)
STREAM = re.compile(r'(rtsp|https?|tcp|udp)://.+')
CAMERA_TIMEOUT_SECONDS, STREAM_TIMEOUT_MS, RETRY_SECONDS = 10, 5000, 0.5
# After opening or a stall, a stream without timestamps delivers its backlog at once. How old those frames are is not
# known, so what arrives in this time is dropped.
BACKLOG_SECONDS, STALL_PERIODS = 0.2, 4
# A timestamp this little before now is of our own clock. Any other clock is lined up by so many recent frames.
OWN_CLOCK_SECONDS, ALIGNING_FRAMES = 5.0, 150


def is_camera(source: Any) -> bool:
    """A camera's number, its device file, ``picamera`` or a stream's address. A folder called ``0`` stays a folder."""
    if not isinstance(source, int | str | os.PathLike):
        return False
    named = DEVICE.fullmatch(str(source)) or STREAM.fullmatch(str(source))
    return bool(named) and (isinstance(source, int) or not Path(source).is_dir())


def is_own_clock(stamp: float, now: float) -> bool:
    """Whether a timestamp is a recent reading of ``time.perf_counter``, as those of Linux's camera drivers are."""
    return 0 <= now - stamp < OWN_CLOCK_SECONDS


class Capture(Protocol):
    def read(self) -> tuple[np.ndarray | None, float | None]:
        """The next frame's BGR pixels, or None at the end, and its timestamp in seconds if it has a real one."""

    def release(self) -> None: ...


class OpenCvCapture:
    def __init__(self, source: str, size: tuple[int, int] | None, fps: float | None) -> None:
        if STREAM.fullmatch(source):
            timeouts = [
                cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
                STREAM_TIMEOUT_MS,
                cv2.CAP_PROP_READ_TIMEOUT_MSEC,
                STREAM_TIMEOUT_MS,
            ]
            # Each further decoding thread would hold back one frame.
            self.capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, [*timeouts, cv2.CAP_PROP_N_THREADS, 1])
        else:
            self.capture = cv2.VideoCapture(int(source) if source.isdecimal() else source)
        if not self.capture.isOpened():
            raise UserError('does not open; is it connected, and free?')
        # For a bare stream of pictures, FFmpeg makes up timestamps at 25 frames a second.
        self.is_stamped = source.startswith('rtsp:') or not STREAM.fullmatch(source)
        if size:
            # Uncompressed, USB 2 carries large frames only at a few a second.
            self.capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*'MJPG'))
            self.capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            self.capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        if fps:
            self.capture.set(cv2.CAP_PROP_FPS, fps)
            if (given := self.capture.get(cv2.CAP_PROP_FPS)) > 0 and abs(given / fps - 1) > 0.05:
                log.warning(f'camera {source} runs at {given:g} frames a second, and not at {fps:g}')

    def read(self) -> tuple[np.ndarray | None, float | None]:
        pixels = self.capture.read()[1]
        milliseconds = self.capture.get(cv2.CAP_PROP_POS_MSEC) if self.is_stamped else 0
        return pixels, milliseconds / 1000 if milliseconds > 0 else None

    def release(self) -> None:
        self.capture.release()


class RibbonCapture:
    """A Raspberry Pi's own camera, which OpenCV cannot read."""

    USUAL_SIZE = 1280, 960

    def __init__(self, source: str, size: tuple[int, int] | None, fps: float | None) -> None:
        try:
            from picamera2 import Picamera2
        except (ImportError, ValueError) as error:  # the second is how a library built for another numpy fails
            raise UserError(f'needs Picamera2 ({error}); docs/deployment.md says how to install it') from None
        try:
            self.camera = Picamera2(int(source.removeprefix('picamera') or 0))
            frames = {'size': size or self.USUAL_SIZE, 'format': 'RGB888'}  # which is in BGR order
            controls = {'FrameRate': fps} if fps else {}
            self.camera.configure(self.camera.create_video_configuration(main=frames, controls=controls))
            self.camera.start()
        except (RuntimeError, IndexError) as error:
            raise UserError(f'does not open ({error}); is it connected, and free?') from None

    def read(self) -> tuple[np.ndarray | None, float | None]:
        request = self.camera.capture_request()
        try:
            return request.make_array('main'), request.get_metadata()['SensorTimestamp'] / 1e9
        finally:
            request.release()

    def release(self) -> None:
        self.camera.close()


class CaptureClock:
    """When each frame was captured, by ``time.perf_counter``."""

    def __init__(self, opened: float, has_backlog: bool) -> None:
        self.has_backlog, self.arrival = has_backlog, opened
        self.backlog_until = opened + BACKLOG_SECONDS * has_backlog
        self.periods: deque[float] = deque(maxlen=ALIGNING_FRAMES)
        self.delays: deque[float] = deque(maxlen=ALIGNING_FRAMES)

    def captured(self, stamp: float | None, arrival: float) -> float | None:
        """None for a frame of unknown age."""
        period, self.arrival = arrival - self.arrival, arrival
        if stamp is not None and is_own_clock(stamp, arrival):
            return stamp
        if stamp is not None:
            if self.delays and abs(arrival - stamp - self.delays[-1]) > OWN_CLOCK_SECONDS:  # that clock was reset
                self.delays.clear()
            self.delays.append(arrival - stamp)
            return stamp + min(self.delays)  # the quickest frame is taken to have come at once
        if self.has_backlog and self.periods and period > max(BACKLOG_SECONDS, STALL_PERIODS * fmean(self.periods)):
            self.backlog_until = arrival + BACKLOG_SECONDS
        if arrival >= self.backlog_until or self.periods:
            self.periods.append(period)
        return arrival if arrival >= self.backlog_until else None


class _Connection:
    """Reads a capture in a thread of its own, and keeps only the newest frame."""

    def __init__(self, capture: Capture, is_stream: bool) -> None:
        self.newest: list[tuple[int, float, np.ndarray] | None] = []
        self.arrived, self.stop = threading.Condition(), threading.Event()
        clock = CaptureClock(time.perf_counter(), is_stream)
        self.reader = threading.Thread(target=self._keep_reading, args=(capture, clock), daemon=True)
        self.reader.start()

    def _keep_reading(self, capture: Capture, clock: CaptureClock) -> None:
        number = 0
        try:
            while not self.stop.is_set():
                pixels, stamp = capture.read()
                if pixels is None:
                    break
                if (captured := clock.captured(stamp, time.perf_counter())) is not None:
                    with self.arrived:
                        self.newest[:] = [(number, captured, pixels)]
                        self.arrived.notify()
                    number += 1
        finally:
            capture.release()
            with self.arrived:
                self.newest.append(None)
                self.arrived.notify()

    def __iter__(self) -> Iterator[tuple[int, float, np.ndarray]]:
        try:
            yield from iter(self._next, None)
        finally:
            self.stop.set()
            self.reader.join(timeout=1)

    def _next(self) -> Any:
        with self.arrived:
            return self.newest.pop(0) if self.arrived.wait_for(lambda: self.newest, CAMERA_TIMEOUT_SECONDS) else None


class LiveCamera:
    """Gives the newest frame each time. Those that arrived while the caller was busy are dropped, and leave gaps.

    ``size`` and ``fps`` are asked of a device whose name, such as ``0:1280x720@30``, does not give them. A camera that
    drops out is opened again for up to ``reconnect`` seconds. ``origin`` is the ``time.perf_counter`` of second 0.
    """

    def __init__(
        self, source: Any, size: tuple[int, int] | None = None, fps: float | None = None, reconnect: float = 0
    ) -> None:
        self.name = re.sub(r'//[^/]*@', '//', str(source))  # an address may hold a password
        self.source, self.reconnect, self.size, self.fps = str(source), reconnect, None, None
        self.origin: float | None = None
        if named := DEVICE.fullmatch(self.source):
            self.source, self.fps = named['device'], float(named['fps']) if named['fps'] else fps
            self.size = (int(named['width']), int(named['height'])) if named['width'] else size
        elif fps:
            raise UserError(f'camera {self.name} is a stream, whose rate is set where it is sent; leave --fps out')
        check_fps(self.fps)

    def __iter__(self) -> Iterator[Shot]:
        capture, first_number, seconds, last_arrival = self._open(), 0, -1.0, None
        while True:
            number = -1
            for number, captured, pixels in _Connection(capture, bool(STREAM.fullmatch(self.source))):
                if self.size and pixels.shape[1::-1] != self.size:
                    raise UserError(
                        f'camera {self.name} gives {pixels.shape[1]} x {pixels.shape[0]}, and not {self.size[0]} x '
                        f'{self.size[1]}; name a size that it has, as in {self.source}:1280x720'
                    )
                self.origin, last_arrival = self.origin or captured, time.perf_counter()
                if captured - self.origin > seconds:
                    seconds = captured - self.origin
                    yield Shot(first_number + number, seconds, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
            first_number += number + 1
            if self.reconnect and number >= 0:
                log.warning(f'camera {self.name} stopped sending frames; trying again for {self.reconnect:g} s')
            capture = self._reopen(0 if last_arrival is None else last_arrival + self.reconnect)

    def _open(self) -> Capture:
        try:
            return (RibbonCapture if self.source.startswith('picamera') else OpenCvCapture)(
                self.source, self.size, self.fps
            )
        except UserError as error:
            raise UserError(f'camera {self.name} {error}') from None

    def _reopen(self, deadline: float) -> Capture:
        while time.perf_counter() < deadline:
            time.sleep(RETRY_SECONDS)
            with suppress(UserError):
                return self._open()
        raise UserError(f'camera {self.name} stopped sending frames')


def read_camera(source: Any) -> Iterator[Shot]:
    return iter(LiveCamera(source))
