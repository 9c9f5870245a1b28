"""``maizedet data pick``."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from maizedet.core.errors import UserError, counted, listing
from maizedet.core.files import PathLike, absolute
from maizedet.core.images import read_header
from maizedet.core.progress import log, track
from maizedet.core.sampling import evenly_spread
from maizedet.core.threads import faults_in_threads
from maizedet.labels import LabelledSet, Photo
from maizedet.labels.picking import distinct_photos
from maizedet.labels.writing import check_new_folder, check_outside, with_distinct_stems, write_labels
from maizedet.reports.pre_labels import as_pre_labelled
from maizedet.runtime.sources import Frame, files
from maizedet.runtime.video import is_video
from maizedet.runtime.video_stills import save_stills

from .detector import Detector

# A long video offers at least so many frames, and at least so many for each that is picked.
LEAST_STILLS, STILLS_PER_PICK = 500, 10


def pick_data(
    source: PathLike,
    out: PathLike,
    *,
    count: int,
    model: PathLike | None = None,
    exclude: PathLike | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> list[Path]:
    """Copies photos to label next, spread evenly and with no near copies among them, and returns their paths.

    Args:
        source: A folder of photos, or a video.
        out: A new or empty folder, outside ``source``.
        count: How many to pick. Fewer are picked where there are not so many distinct ones.
        model: A checkpoint, an exported ``.onnx`` file or a zoo name. Its own photos are left out, and its boxes are
            written beside the copies for X-AnyLabeling.
        exclude: A folder of photos that are labelled already. They and their near copies are not picked.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
    """
    folder = Path(out)
    if count < 1:
        raise UserError(f'--count is {count}; it must be at least 1')
    check_new_folder(folder)
    check_outside(folder, [Path(source)])
    labelled = _photos(files(Path(exclude))) if exclude else []
    detector = Detector(model, device=device, threads=threads) if model else None
    with _stills(Path(source), folder, count) as frames:
        photos = _photos(frames)
        if detector:
            photos, labelled = _apart_from_known(photos, labelled, detector)
        if not (distinct := distinct_photos(photos, labelled, count)):
            raise UserError(f'{source} has no readable photo that is not labelled already')
        copies = _copied(evenly_spread(distinct, count), folder)

    if detector:
        run = track(detector.run(copies), 'predicting', len(copies))
        pre_labelled = [as_pre_labelled(result, frame.path) for result, frame, _ in run]
        write_labels(LabelledSet(folder, detector.classes, pre_labelled), 'x-anylabeling', folder)
    if len(copies) < count:
        log.warning(f'only {len(copies)} of the {count} could be picked, as no other photo is distinct and new')
    log.info(
        f'{len(copies)} of {counted(len(distinct), "distinct photo")} copied to {out}'
        + ', with pre-labels to correct in X-AnyLabeling' * bool(detector)
    )
    return [copy.path for copy in copies]


@contextmanager
def _stills(source: Path, out: Path, count: int) -> Iterator[list[Frame]]:
    if not is_video(source):
        yield files(source)
        return
    absolute(out).parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix='.', dir=absolute(out).parent) as scratch:  # the system's own may be small
        save_stills(source, Path(scratch), max(LEAST_STILLS, STILLS_PER_PICK * count))
        yield files(Path(scratch))


def _photos(frames: list[Frame]) -> list[Photo]:
    """Those that can be decoded, with their fingerprints known."""
    photos: dict[str, Photo] = {}

    def read(frame: Frame) -> None:
        photo = Photo(frame.name, frame.path, read_header(frame.path), [])
        if photo.fingerprint.size:  # which decodes it
            photos[frame.name] = photo

    if faults := faults_in_threads(read, frames, 'comparing photos'):
        log.warning(f'photos that could not be read, left out: {len(faults)}\n{listing(faults, 20)}')
    return [photos[frame.name] for frame in frames if frame.name in photos]


def _apart_from_known(photos: list[Photo], labelled: list[Photo], model: Detector) -> tuple[list[Photo], list[Photo]]:
    """Moves the model's training and validation photos to the labelled ones."""
    digests = {*model.info.trained_on, *model.info.validated_on}
    known, new = ([photo for photo in photos if (photo.digest in digests) == side] for side in (True, False))
    if known and not new:
        log.warning('the model was trained or validated on all of these photos, so they have labels somewhere')
        return photos, labelled
    if known:
        log.info(f'photos that the model was trained or validated on, left out: {len(known)}')
    return new, [*labelled, *known]


def _copied(photos: list[Photo], folder: Path) -> list[Frame]:
    copies = []
    for photo in with_distinct_stems(photos):
        path = absolute(folder / photo.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        copies.append(Frame(photo.name, shutil.copyfile(photo.file, path)))
    return copies
