"""Pairing results with labelled photos, and a model's classes with a dataset's."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from maizedet.core.errors import UserError, brief
from maizedet.core.progress import log
from maizedet.core.results import Result
from maizedet.labels import LabelledSet, Photo
from maizedet.labels.dataset import clean_name, loose_name
from maizedet.labels.layout import fold


def check_classes(predicted: list[str], photos: list[Photo], whose: str, declared: Iterable[str] = ()) -> None:
    """Refuses names that were plainly meant to match and do not. A class that is merely unknown scores zero.

    ``declared`` are the dataset's classes, which need not all have an object in these photos.
    """
    labelled = sorted({shape.name for photo in photos for shape in photo.objects})
    known = {*labelled, *declared}
    missing = [name for name in labelled if name not in predicted]
    strange = [name for name in predicted if name not in known]
    lists = f'{whose} classes: {brief(predicted, 50)}\nlabelled classes: {brief(sorted(known), 50)}'
    misspelt = _resembling(missing, predicted) or _resembling(strange, known)
    if misspelt or (missing and missing == labelled and whose == "the model's"):
        raise UserError(f'the classes do not match; names must be the same, in case too\n{lists}')
    if predicted and missing:
        log.warning(f'{brief(missing, 20)} cannot be found, and score zero\n{lists}')


def _resembling(names: Iterable[str], others: Iterable[str]) -> bool:
    return bool(set(map(loose_name, names)) & set(map(loose_name, others)))


def pair_outside_results(
    results: Iterable[Result], dataset: LabelledSet, every_split: bool = True
) -> tuple[list[Result], list[Photo]]:
    """``pair_results`` for any tool's output, with its class names cleaned as labels are, and checked."""
    pairs = pair_results(results, dataset, every_split)
    cleaned = [replace(result, names=[clean_name(name) for name in result.names]) for result, _ in pairs]
    photos = [photo for _, photo in pairs]
    predicted = sorted({name for result in cleaned for name in result.names})
    check_classes(predicted, photos, "the results'", dataset.classes)
    return cleaned, photos


def in_splits_of(some: Iterable[Photo], dataset: LabelledSet) -> list[Photo]:
    splits = {photo.split for photo in some}
    return [photo for photo in dataset.photos if photo.split in splits]


def pair_results(
    results: Iterable[Result], dataset: LabelledSet, every_split: bool = True
) -> list[tuple[Result, Photo]]:
    """Every labelled photo with its result. Names match where one path ends in the other.

    Without ``every_split``, a split that has no result at all is left out.
    """
    by_tail: dict[tuple[str, ...], list[Photo]] = defaultdict(list)
    whole = {}
    for photo in dataset.photos:
        parts = PurePosixPath(fold(photo.name)).parts
        whole[parts] = photo
        for start in range(len(parts)):
            by_tail[parts[start:]].append(photo)

    claims: dict[Photo, list[tuple[bool, Result]]] = defaultdict(list)
    strangers = []
    for result in results:
        parts = PurePosixPath(fold(result.image)).parts
        longer = next((whole[parts[start:]] for start in range(len(parts)) if parts[start:] in whole), None)
        fitting = [whole[parts]] if parts in whole else by_tail.get(parts) or ([longer] if longer else [])
        if len(fitting) > 1:
            raise UserError(
                f'the result for {result.image} could be about {brief([p.name for p in fitting])}; '
                f'name images by their path in {dataset.root}'
            )
        if fitting:
            # Of `val/a.jpg` and `train/a.jpg`, only one lies in this dataset's folder.
            own_path = PurePosixPath(fold((dataset.root / fitting[0].name).as_posix())).parts
            claims[fitting[0]].append((own_path[-len(parts) :] == parts, result))
        else:
            strangers.append(result.image)
    if not claims:
        raise UserError(
            f'none of the results is about a labelled photo in {dataset.root}'
            + f' (they name {brief(strangers, 3)})' * bool(strangers)
        )

    photos, pairs = dataset.photos if every_split else in_splits_of(claims, dataset), []
    if len(photos) < len(dataset.photos):
        log.info(f'photos in splits without any result, not scored: {len(dataset.photos) - len(photos)}')
    for photo in photos:
        best = [result for exact, result in claims[photo] if exact] or [result for _, result in claims[photo]]
        strangers += [result.image for _, result in claims[photo] if result not in best]
        if len(best) > 1:
            raise UserError(f'several results are about {photo.name}: {brief([result.image for result in best])}')
        result = best[0] if best else Result(photo.name, 0, 0, [], np.zeros(0), np.zeros((0, 4, 2)))
        if result.width and (result.width, result.height) != photo.header.size:
            width, height = photo.header.size
            raise UserError(
                f'the result for {result.image} is for {result.width} x {result.height} pixels, '
                f'but the photo is {width} x {height} with its EXIF orientation applied'
            )
        pairs.append((result, photo))
    if missing := [photo.name for photo in photos if not claims[photo]]:
        log.warning(
            f'labelled photos without a result, whose objects count as missed: {len(missing)} ({brief(missing, 3)})'
        )
    if strangers:
        log.warning(f'results for photos without labels, not scored: {len(strangers)} ({brief(strangers, 3)})')
    return pairs
