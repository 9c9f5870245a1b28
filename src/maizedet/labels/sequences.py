"""Finding the frames of one video or burst, by their names, their EXIF times or their overlap."""

import re
import struct
import warnings
from collections import Counter, deque
from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, JpegImagePlugin

from maizedet.core.errors import UserError
from maizedet.core.progress import track
from maizedet.core.sampling import evenly_spread
from maizedet.core.threads import WORKERS, prefetched

from .dataset import Photo
from .grouping import gathered, own_folder
from .upload_names import without_prefix

# What may stand before a frame's number: a word for a video, a GoPro's name for one, or a date and a recording.
VIDEO_NAME = re.compile(
    r'(?<![a-z])(vid|video|clip|frame|movie|mov|mp4|avi|mkv|mvi|burst|seq|sequence)(?![a-z])'
    r'|g[xh]\d{6}|gopr\d{4}|(?<!\d)20\d\d[01]\d[0-3]\d[-_][a-z]*\d+[-_]$',
    re.IGNORECASE,
)
# A camera numbers all its photos in one series, and a time of day is no frame number.
STILL_NAME = re.compile(r'^_?(img|mg|dsc[nf]?|dji|pxl|p)[-_]?$|20\d\d-?[01]\d-?[0-3]\d[-_ t]?$', re.IGNORECASE)
LEAST_FRAME_STEP, LEAST_EQUAL_STEPS = 5, 4
BURST_SECONDS = 2
THUMBNAIL_SIDE = 96
# The peak of a phase correlation. Unrelated photos of one crop stay near 0.1, and overlapping frames pass 0.5.
OVERLAP_FROM = 0.3
# One blurred frame does not end a sequence.
FRAMES_BACK = 2
# Where one sequence has more than this share of the photos, it is cut into so many stretches.
DOMINANT_SHARE, STRETCHES = 0.9, 10


class Sequence(NamedTuple):
    """Two or more photos in their order, and what shows that they belong together."""

    name: str
    photos: list[Photo]
    evidence: str

    def __str__(self) -> str:
        return f'{self.name} ({len(self.photos)} by {self.evidence})'

    def stretches(self) -> list[list[Photo]]:
        count = len(self.photos)
        return list(gathered((index * STRETCHES // count for index in range(count)), self.photos).values())


class _Place(NamedTuple):
    """Sorts photos as they were numbered. ``number`` is -1 for a name that ends in none."""

    folder: str
    series: str
    number: int


def find_sequences(photos: list[Photo], probes: int | None = None) -> list[Sequence]:
    """The largest first. Photos are decoded only where neither their names nor their times tell.

    Args:
        photos: Those without a file are judged by their names alone.
        probes: Tries only so many neighbours for overlap, and all the others if one of those has any.
    """
    ordered = sorted(photos, key=_place)
    sequences, rest = [], []
    for (folder, series), own in gathered((_place(photo)[:2] for photo in ordered), ordered).items():
        if len(own) > 1 and _named_as_video(folder, series, [_place(photo).number for photo in own]):
            sequences.append(Sequence(PurePosixPath(folder, series.rstrip('-_ ')).as_posix(), own, 'name'))
        else:
            rest += [photo for photo in own if photo.path]
    shots = {photo: shot for photo in rest if (shot := _shot(photo))}
    sequences += _bursts(shots)
    untimed = [photo for photo in rest if photo not in shots]
    probed = evenly_spread(list(pairwise(untimed)), probes)
    if len(probed) == max(len(untimed) - 1, 0) or any(_overlap(*map(_thumbnail, pair)) for pair in probed):
        sequences += _overlapping_runs(untimed)
    return sorted(sequences, key=lambda sequence: -len(sequence.photos))


def _place(photo: Photo) -> _Place:
    stem = re.sub(r'(_[a-zA-Z]{3,4})?\.rf\.\w+$', '', without_prefix(PurePosixPath(photo.name).stem))  # Roboflow's
    match = re.fullmatch(r'(.*?)([0-9]{1,18})\)?', stem)
    return _Place(own_folder(photo), *((match[1], int(match[2])) if match else (stem, -1)))


def _named_as_video(folder: str, series: str, numbers: list[int]) -> bool:
    """By a word, or by numbers that mostly rise in one step, as where every 20th frame was saved."""
    if numbers[-1] < 0:
        return False
    if VIDEO_NAME.search(f'{PurePosixPath(folder).name}/{series}'):
        return True
    step, count = Counter(later - earlier for earlier, later in pairwise(numbers)).most_common(1)[0]
    regular = step >= LEAST_FRAME_STEP and count >= max(LEAST_EQUAL_STEPS, 0.6 * len(numbers))
    return regular and not STILL_NAME.search(series)


def _shot(photo: Photo) -> tuple[str, datetime] | None:
    """The camera's model and the time of exposure, where the photo is a JPEG file that states its time."""
    if not photo.header.is_jpeg:
        return None
    try:
        with warnings.catch_warnings(), JpegImagePlugin.JpegImageFile(photo.file) as image:
            warnings.simplefilter('ignore')  # about tags that we do not read
            exif = image.getexif()
            taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
        return str(exif.get(ExifTags.Base.Model)), datetime.strptime(str(taken)[:19], '%Y:%m:%d %H:%M:%S')
    except (OSError, SyntaxError, ValueError, struct.error):
        return None


def _bursts(shots: dict[Photo, tuple[str, datetime]]) -> list[Sequence]:
    ordered = sorted(shots, key=shots.__getitem__)
    follows = [
        camera == next_camera and (next_time - time).total_seconds() <= BURST_SECONDS
        for (camera, time), (next_camera, next_time) in pairwise(map(shots.__getitem__, ordered))
    ]
    return _runs(ordered, follows, 'EXIF time')


def _overlapping_runs(photos: list[Photo]) -> list[Sequence]:
    follows = np.zeros(max(len(photos) - 1, 0), bool)
    recent: deque[np.ndarray | None] = deque(maxlen=FRAMES_BACK)
    for index, thumbnail in enumerate(track(prefetched(_thumbnail, photos, WORKERS), 'finding videos', len(photos))):
        back = next((back for back, earlier in enumerate(recent, start=1) if _overlap(earlier, thumbnail)), 0)
        follows[index - back : index] = True
        recent.appendleft(thumbnail)
    return _runs(photos, follows.tolist(), 'overlap')


def _runs(photos: list[Photo], follows: Iterable[bool], evidence: str) -> list[Sequence]:
    """``follows`` says of each photo but the first whether it goes on from the one before."""
    runs = [photos[:1]]
    for photo, goes_on in zip(photos[1:], follows, strict=True):
        if not goes_on:
            runs.append([])
        runs[-1].append(photo)
    return [Sequence(f'{run[0].name} onwards', run, evidence) for run in runs if len(run) > 1]


def _thumbnail(photo: Photo) -> np.ndarray | None:
    """Fine detail at even contrast, so that neither lighting nor a caption decides. None if the photo is damaged."""
    try:
        grey = cv2.cvtColor(photo.pixels(2 * THUMBNAIL_SIDE), cv2.COLOR_RGB2GRAY)
    except UserError:
        return None
    small = cv2.resize(grey, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = cv2.subtract(small, cv2.GaussianBlur(small, (0, 0), 2))
    return detail / (np.sqrt(cv2.GaussianBlur(np.square(detail), (0, 0), 3)) + 2)


def _overlap(one: np.ndarray | None, other: np.ndarray | None) -> bool:
    """Whether one picture is the other, shifted."""
    return one is not None and other is not None and cv2.phaseCorrelate(one, other)[1] >= OVERLAP_FROM
