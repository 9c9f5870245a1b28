"""Dividing photos for cross-validation."""

from dataclasses import dataclass, field, replace

import numpy as np

from maizedet.core.errors import UserError, brief, counted
from maizedet.core.progress import log

from .dataset import LabelledSet, Photo
from .named_groups import group_names
from .split_groups import groups_by_key, has_objects
from .splitting import plan_splits, share_groups, undivided_groups

TRAINING_AND_VALIDATION = (0.9, 0.1)


@dataclass(frozen=True)
class Fold:
    """A model learns from ``train``, takes its checkpoint and threshold from ``val``, and is scored on ``test``.

    ``groups`` names the user's groups in ``test``.
    """

    train: list[Photo]
    val: list[Photo]
    test: list[Photo]
    groups: list[str] = field(default_factory=list)

    def splits(self) -> dict[str, list[Photo]]:
        return {'train': self.train, 'val': self.val, 'test': self.test}


def make_folds(dataset: LabelledSet, count: int, group_by: str | None) -> list[Fold]:
    """Every photo is scored in one fold, with its whole group, whatever splits the dataset has."""
    if count < 2:
        raise UserError(f'--folds is {count}; it must be at least 2')
    groups = undivided_groups(dataset, 0, group_by)
    if (labelled := sum(map(has_objects, groups))) < count:
        raise UserError(
            f'cannot make {count} folds, as the groups with labelled objects are only {labelled}; '
            'groups that share copies of a photo count as one'
        )
    shares = np.full(count, 1 / count)
    fold_of: dict[Photo, int] = {}
    for some in ([g for g in groups if has_objects(g)], [g for g in groups if not has_objects(g)]):
        fold_of |= share_groups(some, dataset.classes, shares)
    folds = []
    for number in range(count):
        test = [photo for photo in dataset.photos if fold_of[photo] == number]
        train, val = _training_and_validation(dataset, [p for p in dataset.photos if fold_of[p] != number], number + 1)
        folds.append(Fold(train, val, test, sorted(set(group_names(test, group_by))) if group_by else []))
        log.info(f'fold {number + 1}: {len(train)} train, {len(val)} val, {len(test)} scored')
        if unlearned := sorted(_classes(test) - _classes(train)):
            log.warning(f'fold {number + 1} has no training object of {brief(unlearned)}, which will score zero there')
    return folds


def folds_of_some(dataset: LabelledSet, photos: list[Photo], count: int) -> list[Fold]:
    """Folds that score these photos alone, and learn from all others but a tenth that validates.

    Only copies stay together. Frames of one video were labelled one by one, so each is a fair witness for the next.
    """
    if count < 2:
        raise UserError(f'--folds is {count}; it must be at least 2')
    groups, scored = groups_by_key(dataset.photos, [], 0, log.warning), set(photos)
    own = [group for group in groups if not scored.isdisjoint(group)]
    if len(own) < count:
        raise UserError(f'cannot make {count} folds of {counted(len(own), "distinct photo")}')
    fold_of, folds = share_groups(own, dataset.classes, np.full(count, 1 / count)), []
    for number in range(count):
        others = [group for group in groups if fold_of.get(group[0]) != number]
        if sum(map(has_objects, others)) < 2:
            raise UserError(f'fold {number + 1} leaves too few labelled photos for both training and validation')
        sides = share_groups(list(filter(has_objects, others)), dataset.classes, np.array(TRAINING_AND_VALIDATION))
        sides |= {photo: 0 for group in others if not has_objects(group) for photo in group}
        train, val = ([photo for photo in dataset.photos if sides.get(photo) == side] for side in (0, 1))
        folds.append(Fold(train, val, [one for one in dataset.photos if one in scored and fold_of[one] == number]))
    return folds


def _training_and_validation(dataset: LabelledSet, photos: list[Photo], number: int) -> tuple[list[Photo], list[Photo]]:
    splits = plan_splits(replace(dataset, photos=[photo.in_split('train') for photo in photos]))
    for warning in splits.warnings:
        log.warning(f'in the validation split of fold {number}: {warning}')
    held_out = {photo.name for photo in splits.dataset.split('val')}
    train, val = ([photo for photo in photos if (photo.name in held_out) == side] for side in (False, True))
    if not (has_objects(train) and has_objects(val)):
        raise UserError(f'fold {number} leaves too few labelled photos for both training and validation')
    return train, val


def _classes(photos: list[Photo]) -> set[str]:
    return {shape.name for photo in photos for shape in photo.objects}
