"""What can be tracked: a video, a folder of frames, a camera, or a series of arrays."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from maizedet.core.errors import UserError
from maizedet.core.images import from_array
from maizedet.runtime import video
from maizedet.runtime.cameras import LiveCamera, is_camera, is_own_clock
from maizedet.runtime.sources import Frame, file_identity, files

from .replay import FrameCounter

Loaded = tuple[np.ndarray, tuple[int, int]]


class LazyFrame(NamedTuple):
    """``load`` gives RGB pixels, perhaps reduced towards a long side, and the full size. Skipping it saves the work."""

    name: str
    time: float | None
    load: Callable[[int | None], Loaded]


def recording_of(source: Any) -> str | None:
    """A short code that tells one file or folder from another. A camera or a series of arrays has none."""
    if not isinstance(source, str | os.PathLike) or is_camera(source) or not Path(source).exists():
        return None
    path = Path(source).resolve()
    return hashlib.sha256(os.fsencode(file_identity(str(path), path))).hexdigest()[:12]


class Footage:
    """A source's frames, with their seconds from the first.

    ``origin`` is the ``time.perf_counter`` of second 0, once the first frame has come. ``is_live`` says whether the
    frames come at their own pace. ``size`` and ``reconnect`` are for a camera.
    """

    def __init__(self, source: Any, fps: float | None, size: tuple[int, int] | None, reconnect: float) -> None:
        video.check_fps(fps)
        self.is_live, self.origin, self.rate = is_camera(source), 0.0, fps or video.USUAL_FPS
        if self.is_live:
            self._frames = self._from_camera(LiveCamera(source, size, fps, reconnect))
        elif video.is_video(source):
            if not (rate := fps or video.frame_rate(Path(source))):
                raise UserError(f'{source} does not say its frame rate; give it with --fps')
            self._frames, self.rate = _from_video(Path(source), fps), rate
        elif isinstance(source, str | os.PathLike):
            if not Path(source).is_dir():
                raise UserError(f'{source}: after the model, track needs a video file, a folder of frames or a camera')
            self._frames = _from_folder(files(Path(source)), fps)
        elif isinstance(source, Iterable):
            self._frames = self._from_arrays(source, fps)
        else:
            raise UserError(f'track needs a path, a camera or a series of frames; got {type(source).__name__}')

    def __iter__(self) -> Iterator[LazyFrame]:
        return self._frames

    def in_real_time(self) -> Iterator[LazyFrame]:
        """Plays a recording as a camera would send it: no frame comes early, and those that are overdue are lost."""
        earlier = None
        for frame in self._frames:
            if not self.is_live and frame.time is not None:
                if earlier is None:
                    self.origin = time.perf_counter()
                wait, period = self.origin + frame.time - time.perf_counter(), frame.time - (earlier or 0)
                earlier = frame.time
                if period and wait < -period:
                    continue
                time.sleep(max(wait, 0))
            yield frame

    def _from_camera(self, camera: LiveCamera) -> Iterator[LazyFrame]:
        for number, seconds, pixels in camera:
            self.origin = camera.origin or 0
            yield LazyFrame(f'camera/{number:06}', seconds, Frame('', pixels=pixels).load)

    def _from_arrays(self, items: Iterable[Any], fps: float | None) -> Iterator[LazyFrame]:
        first, last = 0.0, None
        for position, item in enumerate(items):
            stamp, array = item if isinstance(item, tuple | list) and len(item) == 2 else (None, item)
            if not (isinstance(array, np.ndarray) and isinstance(stamp, Real | None)):
                raise UserError(f'frame {position} must be (seconds, array), or an array in BGR order')
            seconds = position / fps if fps else None if stamp is None else float(stamp)
            if not position and seconds is not None:
                self.origin = first = seconds
                self.is_live = is_own_clock(seconds, time.perf_counter())
            elif position and ((seconds is None) != (last is None) or (last is not None and not (seconds or 0) > last)):
                raise UserError(f'frame {position} has the time {seconds}, after {last}; the times must rise')
            last = seconds
            # Converted at once, as the caller may fill the same array again.
            load = Frame('', pixels=from_array(array)).load
            yield LazyFrame(f'image_{position}', None if seconds is None else seconds - first, load)


def _from_video(path: Path, fps: float | None) -> Iterator[LazyFrame]:
    def load(convert: Callable[[], np.ndarray], long_side: int | None) -> Loaded:
        return Frame('', pixels=convert()).load()

    for number, seconds, convert in video.timed_frames(path, fps):
        yield LazyFrame(f'{path.name}/{number:06}', seconds, partial(load, convert))


def _from_folder(frames: list[Frame], fps: float | None) -> Iterator[LazyFrame]:
    """In the order of the numbers in their names, so that ``9.jpg`` comes before ``10.jpg``."""
    frames.sort(key=lambda frame: re.sub(r'\d+', lambda digits: digits[0].zfill(20), frame.name))
    counter = FrameCounter([frame.name for frame in frames])
    for frame in frames:
        yield LazyFrame(frame.name, counter.count(frame.name) / fps if fps else None, frame.load)
    counter.say_dropped()
