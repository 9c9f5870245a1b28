"""``maizedet data pseudo-label``."""

from dataclasses import replace
from pathlib import Path

from maizedet.core.errors import UserError, brief, counted
from maizedet.core.files import PathLike
from maizedet.core.images import read_header
from maizedet.core.progress import log, track
from maizedet.labels import LabelledSet, Photo, ReadOptions, read_dataset
from maizedet.labels.copies import copies_of
from maizedet.labels.splitting import with_splits
from maizedet.labels.writing import check_new_folder, check_outside, lossless_format, write_dataset
from maizedet.metrics.pairing import check_classes
from maizedet.reports.pre_labels import as_pre_labelled
from maizedet.runtime.sources import Frame, files

from .detector import Detector

FOLDER = 'pseudo-labelled'


def pseudo_label(
    model: PathLike,
    source: PathLike,
    data: PathLike,
    out: PathLike,
    *,
    score_thr: float | None = None,
    read_options: ReadOptions | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> list[str]:
    """Writes a copy of a dataset whose training split also has photos that a model labelled, and gives their names.

    Training another network on that copy distils the model into it. Validation and testing keep the real labels.

    Args:
        model: The teacher: a checkpoint, an exported ``.onnx`` file or a zoo name.
        source: A folder of unlabelled photos. Those that ``data`` has labels for are left out, so it may be ``data``.
        data: A folder of labelled photos in any supported format, a ``data.yaml`` or an annotation file.
        out: A new or empty folder, outside both.
        score_thr: The lowest score that becomes a label. By default, the model's own threshold.
        read_options: How to read the labels, where the files do not say.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
    """
    check_new_folder(Path(out))
    frames, dataset = files(Path(source)), read_dataset(data, read_options)
    check_outside(Path(out), [*dataset.folders, Path(source)])
    detector, split = Detector(model, score_thr, device, threads), with_splits(dataset)
    _check_teacher(detector, split)

    added, unfamiliar, frames = [], [], _new_frames(frames, dataset)
    for result, frame, _ in track(detector.run(frames), 'labelling', len(frames)):
        if result.unfamiliar:
            unfamiliar.append(frame.name)
        else:
            added.append(replace(as_pre_labelled(result, frame.path), name=f'{FOLDER}/{frame.name}', split='train'))
    if unfamiliar:
        log.warning(f"photos unlike the model's training photos, left out: {len(unfamiliar)} ({brief(unfamiliar, 3)})")
    if not added:
        raise UserError(f'{source} has no photo that is both unlabelled and familiar to the model')

    photos = [photo for photo in split.photos if photo.split] + added
    write_dataset(replace(split, photos=photos), lossless_format(dataset), Path(out))
    objects, empty = sum(len(photo.objects) for photo in added), sum(not photo.objects for photo in added)
    log.info(
        f'{out}: the training split gains {counted(len(added), "model-labelled photo")} in {FOLDER}/, with '
        f'{counted(objects, "object")}; {empty} are background photos, as the model found nothing in them'
    )
    return [photo.name for photo in added]


def _check_teacher(detector: Detector, dataset: LabelledSet) -> None:
    """A class that it lacks would be left unlabelled, and so be learned as background."""
    check_classes(detector.classes, dataset.photos, "the model's", dataset.classes)
    labelled = {shape.name for photo in dataset.photos for shape in photo.objects}
    if differing := sorted(labelled - set(detector.classes) | set(detector.classes) - set(dataset.classes)):
        raise UserError(f'the model and {dataset.root} must have the same classes; only one has {brief(differing, 20)}')
    trained_on = set(detector.info.trained_on)
    if seen := sum(photo.digest in trained_on for photo in dataset.photos if photo.split in ('val', 'test')):
        log.warning(f'the model was trained on {counted(seen, "held-out photo")}, so figures on those will read high')


def _new_frames(frames: list[Frame], dataset: LabelledSet) -> list[Frame]:
    """Without the labelled photos and their near copies, which would leak held-out ones into training."""
    photos = [Photo(frame.name, frame.path, read_header(frame.path), []) for frame in frames]
    if known := [photo.name for photo in copies_of(photos, dataset.photos)]:
        log.info(f'labelled photos and their copies, left out: {len(known)} ({brief(known, 3)})')
    left_out = set(known)
    return [frame for frame in frames if frame.name not in left_out]
