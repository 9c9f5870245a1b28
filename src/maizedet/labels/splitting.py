"""Dividing photos between training, validation and testing, with copies always on one side."""

import hashlib
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

import numpy as np

from maizedet.core.errors import UserError, brief, check_all_read
from maizedet.core.progress import log

from .copies import copy_groups, find_copies, fingerprints
from .dataset import SPLITS, LabelledSet, Photo
from .fingerprints import look_alike

DEFAULT_RATIO = (8.0, 1.0, 1.0)
MOSTLY_ALIKE = 0.8
FIXED_CAMERA = 'as from a fixed camera, so held-out figures will read high'


@dataclass
class Splits:
    """The dataset as training uses it. ``leaks`` gives the training photo of each held-out copy that was left out."""

    dataset: LabelledSet
    made: list[str] = field(default_factory=list)
    leaks: dict[Photo, Photo] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def _shuffled_groups(
    photos: list[Photo], seed: int, warn: Callable[[str], None], keys: list[Hashable] | None = None
) -> list[list[Photo]]:
    """In an order that depends on the seed and the photos' content alone, not on their names or number."""
    prints, faults = fingerprints(photos)
    check_all_read(faults, len(photos))
    alike = list(look_alike(prints))
    if len(photos) > 1 and max(map(len, copy_groups(photos, alike))) > MOSTLY_ALIKE * len(photos):
        warn(f'most photos look alike, {FIXED_CAMERA}')
        alike = []  # only true copies can be kept together
    groups = [[photos[index] for index in group] for group in copy_groups(photos, alike, keys)]
    return sorted(
        groups, key=lambda group: hashlib.sha256(f'{seed}{min(photo.digest for photo in group)}'.encode()).digest()
    )


def _check_enough(groups: list[list[Photo]], needed: int) -> None:
    if len(groups) < needed:
        raise UserError(
            f'cannot make {needed} splits from {len(groups)} distinct photos or groups; copies count as one'
        )


def _hold_out(groups: list[list[Photo]], wanted: int) -> tuple[list[Photo], list[list[Photo]]]:
    """About ``wanted`` photos from the first groups, with an object among them to score, and the groups that remain."""
    largest = max(2 * wanted, min(map(len, groups)))
    fitting = [index for index, group in enumerate(groups) if len(group) <= largest]
    labelled = next((index for index in fitting if any(photo.objects for photo in groups[index])), fitting[0])
    chosen: set[int] = set()
    taken: list[Photo] = []
    for index in dict.fromkeys([labelled, *fitting]):
        if len(taken) >= wanted or len(chosen) == len(groups) - 1:
            break
        chosen.add(index)
        taken += groups[index]
    return taken, [group for index, group in enumerate(groups) if index not in chosen]


def with_splits(dataset: LabelledSet) -> LabelledSet:
    """The dataset as training uses it: any missing split made, and no copy of a training photo in the others."""
    splits = plan_splits(dataset)
    for warning in splits.warnings:
        log.warning(warning)
    if splits.leaks:
        pairs = [f'{copy.name} is {original.name}' for copy, original in splits.leaks.items()]
        log.warning(f'held-out photos that are copies of training photos, not scored: {len(pairs)} ({brief(pairs, 3)})')
    if splits.made:
        counts = ', '.join(f'{len(splits.dataset.split(split))} {split}' for split in ('train', *splits.made))
        log.info(f'made a split, the same on every run: {counts}')
    return splits.dataset


def plan_splits(dataset: LabelledSet) -> Splits:
    """What ``with_splits`` does, without a word.

    The photos that it holds out are the first in a fixed order, so adding photos moves next to none across.
    """
    dataset.hash_photos()
    splits, pool, loose = Splits(dataset), dataset.split('train'), dataset.split(None)
    if pool and loose:
        names = brief([photo.name for photo in loose], 3)
        splits.warnings.append(f'labelled photos in no split, not used: {len(loose)} ({names})')
    wanted = ('val',) if pool or dataset.split('val') else ('val', 'test')
    pool = pool or loose
    if not pool:
        raise UserError(f'{dataset.root} has no training photos: all are in its validation or test split')

    copies = find_copies([*dataset.split('val'), *dataset.split('test')], pool)
    splits.leaks = copies.originals
    if copies.same_view:
        splits.warnings.append(f'{len(copies.same_view)} held-out photos look like training photos, {FIXED_CAMERA}')
    kept = [photo for photo in dataset.photos if photo not in splits.leaks]
    splits.made = [split for split in wanted if all(photo.split != split for photo in kept)]

    moved = dict.fromkeys(pool, 'train')
    if splits.made:
        groups = _shuffled_groups(pool, 0, splits.warnings.append)
        _check_enough(groups, 2)
        for split in splits.made:
            held_out, groups = _hold_out(groups, wanted=max(1, round(len(pool) / 10)))
            moved.update(dict.fromkeys(held_out, split))
    splits.dataset = replace(dataset, photos=[photo.in_split(moved.get(photo, photo.split)) for photo in kept])
    return splits


def balanced_split(dataset: LabelledSet, ratio: Sequence[float], seed: int, group_by: str | None) -> LabelledSet:
    """A new split of all photos, with each class's objects shared out as closely to ``ratio`` as the groups allow."""
    shares = np.array(ratio, float)
    if not (len(shares) in (2, 3) and np.isfinite(shares).all() and shares.min() >= 0 and shares[0] > 0):
        raise UserError('the ratio is two or three numbers for train, val and test, such as 8:1:1')
    names = [split for split, share in zip(SPLITS, shares, strict=False) if share]
    shares = shares[shares > 0] / shares.sum()
    dataset.hash_photos()
    groups = _shuffled_groups(
        dataset.photos, seed, log.warning, _group_keys(dataset.photos, group_by) if group_by else None
    )
    _check_enough(groups, len(names))

    columns = {name: column for column, name in enumerate(dataset.classes)}
    sizes, counts = np.array([len(group) for group in groups]), np.zeros((len(groups), len(columns) + 1))
    for row, group in enumerate(groups):
        for photo in group:
            np.add.at(counts[row], [columns[shape.name] for shape in photo.objects] or [-1], 1)  # last: backgrounds
    rarity = np.where(counts > 0, counts.sum(axis=0), np.inf).min(axis=1)
    counts /= np.maximum(counts.sum(axis=0), 1)
    room = np.maximum(np.diff(np.round(np.cumsum([0, *shares]) * sizes.sum())), 1)
    filled, moved = np.zeros((len(names), counts.shape[1])), {}
    for done, row in enumerate(np.lexsort((rarity, -sizes))):  # the groups that are hardest to place go first
        fullness = (filled + counts[row] / 2) @ counts[row] / shares
        empty = ~filled.any(axis=1)
        fitting = empty if empty.sum() >= len(groups) - done else room >= min(sizes[row], room.max())
        choice = int(np.where(fitting, fullness, np.inf).argmin())
        filled[choice] += counts[row]
        room[choice] -= sizes[row]
        moved.update(dict.fromkeys(groups[row], names[choice]))
    return replace(dataset, photos=[photo.in_split(moved[photo]) for photo in dataset.photos])


def _group_keys(photos: list[Photo], group_by: str) -> list[Hashable]:
    if group_by == 'folder':
        return [PurePosixPath(photo.name).parent for photo in photos]
    try:
        matches = [re.search(group_by, photo.name) for photo in photos]
    except re.error as error:
        raise UserError(
            f'--group-by is "folder" or a regular expression, and {group_by!r} is neither ({error})'
        ) from None
    if unmatched := [photo.name for photo, match in zip(photos, matches, strict=True) if not match]:
        raise UserError(f'--group-by {group_by!r} does not match {brief(unmatched)}')
    return [match.groups() or match[0] for match in matches if match]
