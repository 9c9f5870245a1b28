"""What is wrong with a dataset, beyond what stops it from being read."""

from collections import defaultdict
from difflib import get_close_matches

from maizedet.core.errors import UnreadablePhotos, UserError, brief

from .backgrounds import background_warning
from .copies import find_copies, fingerprints
from .dataset import SPLITS, LabelledSet, loose_name
from .scale_choice import choose_tile
from .sizes import size_warning
from .splitting import plan_splits


def check(dataset: LabelledSet, reading_faults: list[str], img_size: int) -> tuple[list[str], list[str]]:
    """Faults, which would spoil training or its figures, and warnings, which deserve a look."""
    dataset.hash_photos()
    faults = [*reading_faults, *fingerprints(dataset.photos)[1], *dataset.orphans]
    faults += [
        f'class names differ only in case or punctuation: {", ".join(names)}' for names in dataset.similar_classes()
    ]
    warnings = [*dataset.notes, *dataset.skipped, *_possible_typos(dataset.classes), *_missing_classes(dataset)]
    if dataset.unlabelled:
        warnings.append(f'photos without labels, left out: {len(dataset.unlabelled)} ({brief(dataset.unlabelled)})')
    if not dataset.photos:
        return faults, warnings
    try:
        oriented = any(shape.kind == 'oriented' for photo in dataset.photos for shape in photo.objects)
        if tile := choose_tile(dataset.photos, img_size, oriented):
            warnings.append(f'the objects are too small for whole photos, so training will take tiles of {tile} pixels')
        if too_small := size_warning(dataset.photos, img_size, oriented, tile):
            warnings.append(too_small)
    except UserError as error:
        faults.append(str(error))
    leaks, split_warnings = _check_splits(dataset)
    return [*faults, *leaks], [*warnings, *split_warnings, *_duplicates(dataset)]


def _check_splits(dataset: LabelledSet) -> tuple[list[str], list[str]]:
    """Makes the splits as training would. That they cannot be made is no fault, as a set may be for testing only."""
    leaks, warnings = find_copies(dataset.split('test'), dataset.split('val')).originals, []
    try:
        splits = plan_splits(dataset)
    except UnreadablePhotos:
        leaks |= find_copies([*dataset.split('val'), *dataset.split('test')], dataset.split('train')).originals
    except UserError as error:
        warnings.append(f'training would refuse this dataset: {error}')
    else:
        leaks, warnings = leaks | splits.leaks, splits.warnings
        warnings += [
            f'training would refuse this dataset: the {split} split has no labelled object'
            for split in ('train', 'val')
            if not any(photo.objects for photo in splits.dataset.split(split))
        ]
        if lacking := background_warning(splits.dataset.split('train'), splits.dataset.split('val')):
            warnings.append(lacking)
    faults = [
        f'copies of one photo leak between {original.split or "train"} and {copy.split}: {copy.name}, {original.name}'
        for copy, original in leaks.items()
    ]
    return faults, warnings


def _duplicates(dataset: LabelledSet) -> list[str]:
    names = defaultdict(list)
    for photo in dataset.photos:
        names[photo.split, photo.digest].append(photo.name)
    return [f'duplicate photos: {brief(group, 8)}' for group in names.values() if len(group) > 1]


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
