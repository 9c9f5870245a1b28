"""``maizedet data``."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from maizedet.core.errors import UserError, counted
from maizedet.core.files import PathLike, absolute, atomic_write, claim, stamp, written_by
from maizedet.core.progress import log
from maizedet.core.sampling import evenly_spread
from maizedet.core.threads import map_in_threads
from maizedet.labels import LabelledSet, Photo, ReadOptions, read_dataset
from maizedet.labels.checking import check
from maizedet.labels.layout import split_word
from maizedet.labels.offline_copies import with_training_copies
from maizedet.labels.reading import read_leniently
from maizedet.labels.sizes import DEFAULT_IMG_SIZE
from maizedet.labels.splitting import DEFAULT_RATIO, balanced_split, with_splits
from maizedet.labels.writing import (
    FORMATS,
    check_new_folder,
    check_outside,
    known_format,
    lossless_format,
    report_losses,
    write_dataset,
)
from maizedet.reports.box_statistics import draw_box_statistics
from maizedet.reports.drawing import LONG_SIDE, draw_result, save_on_photo
from maizedet.reports.tables import counts_table
from maizedet.synthetic.rows import DEFAULT_PHOTOS, write_sample


@dataclass(frozen=True)
class Checkup:
    """What ``check_data`` found. ``dataset`` has whatever could be read."""

    dataset: LabelledSet
    faults: list[str]
    warnings: list[str]

    def __str__(self) -> str:
        lines = [self.dataset.summary(), counts_table(self.dataset)] if self.dataset.photos else []
        lines += [f'warning: {warning}' for warning in self.warnings] + [f'fault: {fault}' for fault in self.faults]
        return '\n'.join([*lines, f'{counted(len(self.faults), "fault")}, {counted(len(self.warnings), "warning")}'])


def check_data(
    data: PathLike,
    *,
    out: PathLike | None = None,
    img_size: int = DEFAULT_IMG_SIZE,
    read_options: ReadOptions | None = None,
) -> Checkup:
    """Finds every fault in a dataset.

    Args:
        data: A folder of labelled photos in any supported format, a ``data.yaml`` or an annotation file.
        out: A PNG file for a plot of the boxes' sizes and angles. By default, none is drawn.
        img_size: The long side of the network's input, at which objects too small to learn are counted.
        read_options: How to read labels where the files leave a choice.
    """
    if img_size < 1:
        raise UserError(f'the input size is {img_size}; it must be a positive number of pixels')
    dataset, faults = read_leniently(data, read_options)
    if out and dataset.photos:
        check_outside(Path(out), dataset.folders)
        draw_box_statistics(dataset, Path(out), img_size)
        log.info(f'box sizes and angles: {out}')
    return Checkup(dataset, *check(dataset, faults, img_size))


def show_data(
    data: PathLike,
    out: PathLike,
    *,
    split: str | None = None,
    limit: int | None = None,
    upright: bool = False,
    read_options: ReadOptions | None = None,
) -> list[Path]:
    """Draws the labels as training reads them, and returns the pictures' paths.

    Args:
        data: A folder of labelled photos in any supported format, a ``data.yaml`` or an annotation file.
        out: The folder for the pictures, outside the dataset.
        split: Only ``train``, ``val`` or ``test``. By default, all photos.
        limit: Only this many photos, spread evenly over the dataset.
        upright: Draws the axis-aligned envelopes, which a model with axis-aligned boxes learns.
        read_options: How to read labels where the files leave a choice.
    """
    dataset = read_dataset(data, read_options)
    check_outside(Path(out), dataset.folders)
    photos = dataset.split(split_word(split) or split) if split else dataset.photos
    if split and not photos:  # training may make that split itself
        photos = with_splits(dataset).split(split_word(split) or split)
    if not photos:
        raise UserError(f'{dataset.root} has no {split} split')

    def draw(photo: Photo) -> Path:
        labels = photo.as_result(oriented=not upright)
        by_class = partial(draw_result, classes=dataset.classes, with_scores=False)
        return save_on_photo(labels, photo.pixels(LONG_SIDE), by_class, Path(out))

    paths = map_in_threads(draw, evenly_spread(photos, limit), 'drawing')
    log.info(f'{counted(len(paths), "picture")} in {out}')
    return paths


def split_data(
    data: PathLike,
    out: PathLike,
    *,
    ratio: Sequence[float] = DEFAULT_RATIO,
    seed: int = 0,
    group_by: str | None = None,
    augment: bool = False,
    to: str | None = None,
    read_options: ReadOptions | None = None,
) -> LabelledSet:
    """Writes and returns a newly split copy, balanced by class, with a photo's copies, burst or video on one side.

    Args:
        data: A folder of labelled photos in any supported format, a ``data.yaml`` or an annotation file.
        out: A new or empty folder, outside the dataset.
        ratio: The shares of training, validation and, if there are three, testing.
        seed: Chooses among the possible splits.
        group_by: ``folder``, ``video`` (the default) or a regular expression. Photos that share a folder, a video or
            burst, or the part of their path that matches, stay in one split.
        augment: Adds a mirrored and a brightened copy of each training photo.
        to: The label format to write. By default ``x-anylabeling``, or ``coco`` where there are crowd regions.
        read_options: How to read labels where the files leave a choice.
    """
    check_new_folder(Path(out))
    dataset = read_dataset(data, read_options)
    check_outside(Path(out), dataset.folders)
    to = known_format(to or lossless_format(dataset), list(FORMATS))
    dataset = balanced_split(dataset, ratio, seed, group_by)
    absolute(out).parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix='.', dir=absolute(out).parent) as scratch:  # the system's own may be small
        write_dataset(with_training_copies(dataset, Path(scratch)) if augment else dataset, to, Path(out))
    written = read_leniently(out)[0]
    log.info(f'{counts_table(written)}\nwritten to {out} as {to}')
    return written


def convert_data(data: PathLike, to: str, out: PathLike, *, read_options: ReadOptions | None = None) -> None:
    """Writes a copy of a dataset in another format.

    Args:
        data: A folder of labelled photos in any supported format, a ``data.yaml`` or an annotation file.
        to: A label format such as ``yolo-obb``, or ``jsonl`` for the labels alone, in the results layout.
        out: A new or empty folder outside the dataset, or a file for ``jsonl``.
        read_options: How to read labels where the files leave a choice.
    """
    path, to = Path(out), known_format(to, [*FORMATS, 'jsonl'])
    if to == 'jsonl':
        with claim(path, written_by('data convert')):
            dataset = read_dataset(data, read_options, need_photos=False)
            report_losses(dataset, to, holds={'oriented'})
            with atomic_write(path) as file:
                for photo in dataset.photos:
                    file.write(
                        photo.as_result().to_line(ground_points=False, split=photo.split, **stamp('data convert'))
                    )
    else:
        check_new_folder(path)
        dataset = read_dataset(data, read_options, need_photos=False)
        check_outside(path, dataset.folders)
        write_dataset(dataset, to, path)
    log.info(f'{counted(len(dataset.photos), "photo")} written to {out} as {to}')


def make_sample(out: PathLike, *, photos: int = DEFAULT_PHOTOS, seed: int = 0) -> None:
    """Generates a labelled, synthetic dataset of maize rows.

    Args:
        out: A new or empty folder.
        photos: How many to generate, at least 3. They are split 8:1:1.
        seed: The same seed gives the same photos.
    """
    check_new_folder(Path(out))
    write_sample(Path(out), photos, seed)
    log.info(f'{photos} synthetic photos of maize rows written to {out}')
