"""Evenly spaced frames of a video as JPEG files, from one pass through it."""

from pathlib import Path

from maizedet.core.errors import UserError
from maizedet.core.images import encode_jpeg
from maizedet.core.progress import log, track

from .video import read_video


def save_stills(video: Path, folder: Path, at_least: int) -> None:
    """Every frame of a short video, and else from ``at_least`` to twice as many. A damaged one gives what it has."""
    saved: list[Path] = []
    step = 1
    try:
        for position, shot in enumerate(track(read_video(video), 'reading the video')):
            if len(saved) == 2 * at_least:
                for path in saved[1::2]:
                    path.unlink()
                saved, step = saved[::2], 2 * step
            if position % step == 0:
                # The word `frame` lets a split keep them on one side.
                saved.append(folder / f'{video.stem.lstrip(".")}_frame_{shot.number:06}.jpg')
                saved[-1].write_bytes(encode_jpeg(shot.pixels))
    except UserError as error:
        if not saved:
            raise
        log.warning(str(error))
    if step > 1:
        log.info(f'one frame in {step} is considered')
