"""The groups that a split must not divide: copies of a photo, and the frames of a video or burst."""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable

from maizedet.core.errors import brief, check_all_read, counted

from .copies import copy_groups, fingerprints
from .dataset import Photo
from .fingerprints import look_alike
from .sequences import DOMINANT_SHARE, Sequence

MOSTLY_ALIKE = 0.8
FIXED_CAMERA = 'as from a fixed camera, so held-out figures will read high'

Groups = list[list[Photo]]
Warn = Callable[[str], None]


def groups_by_key(photos: list[Photo], keys: Iterable[Hashable], seed: int, warn: Warn) -> Groups:
    """Copies together, and photos with equal keys."""
    return _shuffled(photos, _alike(photos, warn), list(keys), seed)


def groups_by_sequence(photos: list[Photo], sequences: list[Sequence], seed: int, warn: Warn) -> Groups:
    """Copies together, and each sequence whole, unless that leaves too little to hold out."""
    alike = _alike(photos, warn)
    keys: dict[Photo, Hashable] = {photo: index for index, one in enumerate(sequences) for photo in one.photos}
    groups = _shuffled(photos, alike, [keys.get(photo) for photo in photos], seed)
    if not sequences or _can_spare_enough(groups):
        return groups
    spare = {photo for index in spare_groups(groups) for photo in groups[index]}
    cut = [sequence for sequence in sequences if sequence.photos[0] not in spare]
    if not cut:
        return groups
    positions = {}
    for sequence in cut:
        for position, stretch in enumerate(sequence.stretches()):
            positions.update(dict.fromkeys(stretch, position))
            keys.update(dict.fromkeys(stretch, (keys[stretch[0]], position)))
    warn(
        f'no whole video or burst can be held out, so stretches of {brief([str(one) for one in cut], 3)} are. They '
        'show the same place as the training photos, so held-out figures will read high; add another recording'
    )
    groups = _shuffled(photos, alike, [keys.get(photo) for photo in photos], seed)
    if not _can_spare_enough(groups):
        groups = _shuffled(photos, [], [keys.get(photo) for photo in photos], seed)
    # A video's end comes first, as it borders on the fewest training frames.
    return sorted(groups, key=lambda group: -min(positions.get(photo, 0) for photo in group))


def describe_whole(sequences: list[Sequence], groups: Groups) -> list[str]:
    """A line on the sequences that were kept in one group, if there are any."""
    group_of = {photo: index for index, group in enumerate(groups) for photo in group}
    whole = [one for one in sequences if len({group_of[photo] for photo in one.photos}) == 1]
    photos = counted(sum(len(one.photos) for one in whole), 'photo')
    line = f'videos and bursts, each kept on one side: {len(whole)} with {photos}: {brief(list(map(str, whole)), 4)}'
    return [line] if whole else []


def spare_groups(groups: Groups) -> list[int]:
    """The indices of those that training can do without: none has nearly all photos, or all objects of a class."""
    classes = [{shape.name for photo in group for shape in photo.objects} for group in groups]
    holders, most = Counter(name for names in classes for name in names), DOMINANT_SHARE * sum(map(len, groups))
    return [
        index
        for index, names in enumerate(classes)
        if len(groups[index]) <= most and all(holders[name] > 1 for name in names)
    ]


def has_objects(photos: Iterable[Photo]) -> bool:
    return any(photo.objects for photo in photos)


def _can_spare_enough(groups: Groups) -> bool:
    spare = [photo for index in spare_groups(groups) for photo in groups[index]]
    scorable = has_objects(spare) or not any(map(has_objects, groups))
    return scorable and len(spare) >= (1 - DOMINANT_SHARE) * sum(map(len, groups))


def _alike(photos: list[Photo], warn: Warn) -> list[tuple[int, int]]:
    prints, faults = fingerprints(photos)
    check_all_read(faults, len(photos))
    alike = list(look_alike(prints))
    if len(photos) > 1 and max(map(len, copy_groups(photos, alike))) > MOSTLY_ALIKE * len(photos):
        warn(f'most photos look alike, {FIXED_CAMERA}')
        return []  # only true copies can be kept together
    return alike


def _shuffled(photos: list[Photo], alike: list[tuple[int, int]], keys: list[Hashable], seed: int) -> Groups:
    """In an order that depends on the seed and the photos' content alone, not on their names or number."""
    groups = [[photos[index] for index in group] for group in copy_groups(photos, alike, keys)]
    return sorted(
        groups, key=lambda group: hashlib.sha256(f'{seed}{min(photo.digest for photo in group)}'.encode()).digest()
    )
