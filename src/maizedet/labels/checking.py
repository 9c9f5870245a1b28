"""What is wrong with a dataset, beyond what stops it from being read."""

from difflib import get_close_matches

from maizedet.core.errors import brief

from .copies import copy_groups, fingerprints
from .dataset import SPLITS, LabelledSet, loose_name
from .fingerprints import look_alike


def check(dataset: LabelledSet, reading_faults: list[str]) -> tuple[list[str], list[str]]:
    """Faults, which would spoil training or its figures, and warnings, which deserve a look."""
    dataset.hash_photos()
    prints, unreadable = fingerprints(dataset.photos)
    faults = [*reading_faults, *unreadable, *dataset.orphans]
    faults += [
        f'class names differ only in case or punctuation: {", ".join(names)}' for names in dataset.similar_classes()
    ]
    warnings = [*dataset.notes, *dataset.skipped, *_possible_typos(dataset.classes), *_missing_classes(dataset)]
    if dataset.unlabelled:
        warnings.append(f'photos without labels, left out: {len(dataset.unlabelled)} ({brief(dataset.unlabelled)})')
    for group in copy_groups(dataset.photos, look_alike(prints)):
        photos = [dataset.photos[index] for index in group]
        splits = [split for split in SPLITS if any(photo.split == split for photo in photos)]
        names = brief([photo.name for photo in sorted(photos, key=lambda photo: photo.split == 'train')], 8)
        if len(splits) > 1:
            faults.append(f'copies of one photo leak between {" and ".join(splits)}: {names}')
        elif len({photo.digest for photo in photos}) < len(photos):
            warnings.append(f'duplicate photos: {names}')
    return faults, warnings


def _possible_typos(classes: list[str]) -> list[str]:
    """Numbers are left out of the comparison, as ``stage_1`` and ``stage_2`` are meant to differ."""
    letters = {''.join(filter(str.isalpha, loose_name(name))): name for name in classes}
    keys = list(letters)
    return [
        f'class names are nearly the same: {letters[other]}, {letters[key]}'
        for position, key in enumerate(keys)
        for other in get_close_matches(key, keys[:position], cutoff=0.8)
    ]


def _missing_classes(dataset: LabelledSet) -> list[str]:
    messages = []
    for split in SPLITS:
        present = {shape.name for photo in dataset.split(split) for shape in photo.objects}
        if dataset.split(split) and (missing := [name for name in dataset.classes if name not in present]):
            messages.append(f'classes missing from {split}: {brief(missing, 20)}')
    return messages
