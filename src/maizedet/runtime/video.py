"""Reading and writing video files. PyAV is imported only once one is opened."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from maizedet.core.bit_depth import to_rgb_bytes
from maizedet.core.errors import UserError
from maizedet.core.files import absolute, locked
from maizedet.core.orientation import apply_orientation
from maizedet.core.progress import log

from .containers import is_cut_short, states_its_size

RAW_SUFFIXES = ('.mjpeg', '.mjpg', '.h264', '.h265')
SUFFIXES = ('.mp4', '.mov', '.m4v', '.avi', '.mkv', '.webm', '.mts', '.m2ts', '.mpg', '.wmv', '.3gp', *RAW_SUFFIXES)
# FFmpeg's names for bare streams of pictures, whose timestamps it makes up.
RAW_JPEG_STREAMS = ('mjpeg', 'jpeg_pipe', 'mpjpeg')
RAW_STREAMS = (*RAW_JPEG_STREAMS, 'h264', 'hevc', 'm4v')
# The EXIF orientation that turns a picture by so many degrees, counter-clockwise.
ROTATIONS = {90: 8, 180: 3, 270: 6}
UNKNOWN_AVI_LENGTH = 2**30
USUAL_FPS, WRITTEN_BITS_PER_PIXEL = 25.0, 0.6


class Shot(NamedTuple):
    """A frame's number, its seconds from the first where they are known, and its RGB pixels."""

    number: int
    seconds: float | None
    pixels: np.ndarray


def is_video(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in SUFFIXES and Path(source).is_file()


def check_fps(fps: float | None) -> None:
    if fps is not None and not 0.1 <= fps <= 1000:
        raise UserError(f'fps is {fps:g}; it must be from 0.1 to 1000')


def frame_rate(path: Path) -> float | None:
    """The rate that the file states. A raw stream has none."""
    with _opened(path) as stream:
        return _frame_rate(stream)


def _frame_rate(stream: Any) -> float | None:
    return None if stream.container.format.name in RAW_STREAMS else float(stream.guessed_rate or USUAL_FPS)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import av

    # Older releases would refuse a title that is not UTF-8, and newer ones have no such option.
    lenient: dict[str, Any] = {'metadata_errors': 'replace'} if int(av.__version__.split('.')[0]) < 19 else {}
    try:
        container = av.open(absolute(path), **lenient)
    except av.FFmpegError as error:
        cause = error.strerror if isinstance(error, PermissionError) else 'not a video, or damaged or cut short'
        raise UserError(f'{path}: {cause}') from None
    with container:
        stream = container.streams.best('video')
        if stream is None or stream.codec_context is None:
            raise UserError(f'{path}: not a video, or one whose pictures cannot be decoded')
        yield stream


def read_video(path: Path, fps: float | None = None) -> Iterator[Shot]:
    """Every frame as a player shows it, timed by ``fps`` or else by the file. Damage is raised after the last."""
    return (Shot(number, seconds, convert()) for number, seconds, convert in timed_frames(path, fps))


def timed_frames(path: Path, fps: float | None) -> Iterator[tuple[int, float | None, Callable[[], np.ndarray]]]:
    """The same, but a frame is converted to RGB only by calling for it."""
    with _opened(path) as stream:
        stated = _frame_rate(stream)
        if not (fps or stated):
            log.warning(f'{path} does not say its frame rate, so its frames get no time; give it with --fps')
        clock = _Clock(1 / stated) if stated and not fps else None
        is_avi = stream.container.format.name == 'avi'
        for number, frame in enumerate(_decoded(path, stream)):
            seconds = number / fps if fps else None
            if clock:
                ticks = frame.dts if is_avi else frame.pts  # an AVI stores only the order of decoding
                seconds = clock.read(None if ticks is None else float(ticks * stream.time_base))
            yield number, seconds, partial(_pixels, frame)


class _Clock:
    """Seconds from the first frame. Where a timestamp is missing or falls back, as in joined clips, a period passes."""

    def __init__(self, period: float) -> None:
        self.period, self.seconds = period, -period
        self.origin: float | None = None

    def read(self, timestamp: float | None) -> float:
        if timestamp is not None and self.origin is not None and timestamp - self.origin > self.seconds:
            self.seconds = timestamp - self.origin
        else:
            self.seconds += self.period
            self.origin = self.origin if timestamp is None else timestamp - self.seconds
        return self.seconds


def _decoded(path: Path, stream: Any) -> Iterator[Any]:
    import av

    container = stream.container.format.name
    if container in RAW_JPEG_STREAMS:
        stream.codec_context.options = {'err_detect': 'explode'}  # else half a picture passes for a whole one
    elif states_its_size(container):
        stream.codec_context.thread_type = 'AUTO'  # faster, but hides a broken last frame, so the size has to show that
    count, first_damage, last_tick = 0, None, 0
    try:
        for packet in stream.container.demux(stream):
            last_tick = packet.dts or last_tick
            try:
                frames = packet.decode()
                is_damaged = packet.is_corrupt or any(frame.is_corrupt for frame in frames)
            except av.FFmpegError:
                frames, is_damaged = [], True
            if is_damaged and first_damage is None:
                first_damage = count
            count += len(frames)
            yield from frames
    except av.FFmpegError:
        first_damage = count if first_damage is None else first_damage
    if not count:
        raise UserError(f'{path}: not a video, or damaged')
    if first_damage is not None or is_cut_short(path, container):
        good = count if first_damage is None else first_damage
        raise UserError(f'{path}: the video is damaged or cut short after frame {good}; {count} frames were read')
    if lost := _lost_avi_frames(stream, last_tick):
        raise UserError(f'{path}: the video is damaged: {lost} of its {count + lost} frames are lost')


def _lost_avi_frames(stream: Any, last_tick: int) -> int:
    """FFmpeg skips an AVI's broken chunks, and counts on. Its header has the true length in ticks."""
    if stream.container.format.name != 'avi' or stream.frames >= UNKNOWN_AVI_LENGTH:
        return 0
    missing_seconds = (stream.frames - 1 - last_tick) * stream.time_base
    return max(0, int(missing_seconds * (stream.guessed_rate or 1 / stream.time_base)))


def _pixels(frame: Any) -> np.ndarray:
    is_deep_grey = frame.format.name.startswith('gray') and frame.format.components[0].bits > 8
    pixels = to_rgb_bytes(frame.to_ndarray(format='gray16le' if is_deep_grey else 'rgb24'))
    return apply_orientation(pixels, ROTATIONS.get(frame.rotation % 360, 1))


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Takes RGB frames of one size, and writes them as MPEG-4.

    After a failed write, such as to a full disk, the file would not play. It is removed, and later frames are
    dropped so that the caller can finish its work; the error is raised at the end.
    """
    import av

    failures: list[OSError] = []

    def attempt(step: Callable[[], object]) -> None:
        try:
            if not failures:
                step()
        except OSError as error:
            failures.append(error)
            with suppress(OSError):
                container.close()
            path.unlink(missing_ok=True)  # at once, which frees the space for the caller's other outputs
            log.warning(f'{path} is given up ({error.strerror}), and the rest goes on')

    def encode(frame: Any) -> None:
        attempt(lambda: container.mux(stream.encode(frame)))

    def write(pixels: np.ndarray) -> None:
        if not (failures or (codec := stream.codec_context).is_open):
            codec.height, codec.width = pixels.shape[:2]
            codec.bit_rate = round(WRITTEN_BITS_PER_PIXEL * codec.width * codec.height * fps)
        encode(av.VideoFrame.from_ndarray(pixels, format='rgb24'))

    with locked(path):
        container = av.open(absolute(path), 'w')
        stream = container.add_stream('mpeg4', rate=Fraction(fps).limit_denominator(60))
        try:
            yield write
        finally:
            if not failures and stream.codec_context.is_open:
                encode(None)
            attempt(container.close)
    if failures:
        raise UserError(f'{path} could not be written: {failures[0].strerror}')
