"""Dividing photos between training, validation and testing, with copies and videos on one side."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from maizedet.core.errors import UserError, brief
from maizedet.core.progress import log

from .copies import find_copies
from .dataset import SPLITS, LabelledSet, Photo
from .named_groups import group_names
from .sequences import find_sequences
from .split_groups import (
    FIXED_CAMERA,
    Groups,
    describe_whole,
    groups_by_key,
    groups_by_sequence,
    has_objects,
    spare_groups,
)

DEFAULT_RATIO = (8.0, 1.0, 1.0)


@dataclass
class Splits:
    """The dataset as training uses it. ``leaks`` gives the training photo of each held-out copy that was left out."""

    dataset: LabelledSet
    made: list[str] = field(default_factory=list)
    leaks: dict[Photo, Photo] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _check_enough(groups: Groups, needed: int) -> None:
    if len(groups) < needed:
        raise UserError(
            f'cannot make {needed} splits from {len(groups)} distinct photos or groups; copies count as one, '
            'as do the frames of a video' + '. A --ratio such as 8:2 needs only two' * (len(groups) == 2)
        )


def _small_groups(groups: Groups, wanted: int) -> list[int]:
    largest = max(2 * wanted, min(map(len, groups)))
    return [index for index, group in enumerate(groups) if len(group) <= largest]


def _small_spare_groups(groups: Groups, wanted: int) -> list[int]:
    """Takes in a long video only where the shorter groups have too few labelled photos between them."""
    spare = spare_groups(groups)
    sizes = sorted(len(groups[index]) for index in spare if has_objects(groups[index]))
    if not sizes and any(map(has_objects, groups)):
        return []
    sizes = sizes or sorted(len(groups[index]) for index in spare) or [0]
    enough = sizes[min(int(np.searchsorted(np.cumsum(sizes), wanted / 2)), len(sizes) - 1)]
    return [index for index in spare if len(groups[index]) <= max(2 * wanted, enough)]


def _hold_out(groups: Groups, fitting: list[int], wanted: int) -> tuple[list[Photo], Groups]:
    """About ``wanted`` photos from the first ``fitting`` groups, with an object to score, and the other groups."""
    labelled = [index for index in fitting if has_objects(groups[index])]
    chosen: set[int] = set()
    taken: list[Photo] = []
    for index in dict.fromkeys([*labelled[:1], *fitting]):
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
    for note in splits.notes:
        log.info(note)
    if splits.made:
        counts = ', '.join(f'{len(splits.dataset.split(split))} {split}' for split in ('train', *splits.made))
        log.info(f'made a split, the same on every run: {counts}')
    return splits.dataset


def plan_splits(dataset: LabelledSet, whole_sequences: bool = True) -> Splits:
    """What ``with_splits`` does, without a word.

    The photos that it holds out are the first in a fixed order, so adding photos moves next to none across.
    Without ``whole_sequences`` it makes the split on which runs and studies of format version 1 were trained.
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
        sequences = find_sequences(pool) if whole_sequences else []
        groups = groups_by_sequence(pool, sequences, 0, splits.warnings.append)
        _check_enough(groups, 2)
        splits.notes = describe_whole(sequences, groups)
        size = max(1, len(pool) // 10 if sequences else round(len(pool) / 10))  # so that one stretch is enough
        for split in splits.made:
            fitting = _small_spare_groups(groups, size) if sequences else _small_groups(groups, size)
            if not fitting and split == 'val':  # training cannot go without
                fitting = _small_groups(groups, size)
            held_out, groups = _hold_out(groups, fitting, size)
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
    groups = undivided_groups(dataset, seed, group_by)
    _check_enough(groups, len(names))
    parts = share_groups(groups, dataset.classes, shares)
    return replace(dataset, photos=[photo.in_split(names[parts[photo]]) for photo in dataset.photos])


def undivided_groups(dataset: LabelledSet, seed: int, group_by: str | None) -> Groups:
    """The user's groups, or else the videos, bursts and single photos. Either way, copies are in one group."""
    # As a name, `video` puts all single photos in one group. A split may part them.
    names = group_names(dataset.photos, group_by) if group_by and group_by != 'video' else None
    dataset.hash_photos()
    if names:
        return groups_by_key(dataset.photos, names, seed, log.warning)
    sequences = find_sequences(dataset.photos)
    groups = groups_by_sequence(dataset.photos, sequences, seed, log.warning)
    for note in describe_whole(sequences, groups):
        log.info(note)
    return groups


def share_groups(groups: Groups, classes: list[str], shares: np.ndarray) -> dict[Photo, int]:
    """The index of each photo's part. Each part gets about its share of the photos, and of each class's objects."""
    columns = {name: column for column, name in enumerate(classes)}
    sizes, counts = np.array([len(group) for group in groups]), np.zeros((len(groups), len(columns) + 1))
    for row, group in enumerate(groups):
        for photo in group:
            np.add.at(counts[row], [columns[shape.name] for shape in photo.objects] or [-1], 1)  # last: backgrounds
    rarity = np.where(counts > 0, counts.sum(axis=0), np.inf).min(axis=1)
    counts /= np.maximum(counts.sum(axis=0), 1)
    room = np.maximum(np.diff(np.round(np.cumsum([0, *shares]) * sizes.sum())), 1)
    filled, moved = np.zeros((len(shares), counts.shape[1])), {}
    for done, row in enumerate(np.lexsort((rarity, -sizes))):  # the groups that are hardest to place go first
        fullness = (filled + counts[row] / 2) @ counts[row] / shares
        empty = ~filled.any(axis=1)
        fitting = empty if empty.sum() >= len(groups) - done else room >= min(sizes[row], room.max())
        choice = int(np.where(fitting, fullness, np.inf).argmin())
        filled[choice] += counts[row]
        room[choice] -= sizes[row]
        moved.update(dict.fromkeys(groups[row], choice))
    return moved
