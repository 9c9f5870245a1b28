"""Leaving out the photos that are not worth labelling, as they are near copies of others."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from maizedet.core.letterbox import Letterbox
from maizedet.core.progress import log

from .dataset import Photo
from .fingerprints import COMPARED_SIDE, FREQUENCIES, MAX_DIFFERENCE, largest_difference, without_look_alikes
from .grouping import natural_order
from .split_groups import MOSTLY_ALIKE

KEPT_PICTURES = 256


def distinct_photos(photos: list[Photo], labelled: list[Photo], count: int) -> list[Photo]:
    """The largest of each set of near copies, unless one is ``labelled``.

    Where one view fills most photos and leaves fewer than ``count``, the camera is fixed and the objects differ. Only
    photos with the same picture are then copies.
    """
    by_bytes: dict[str, Photo] = {}  # a blank picture's fingerprint matches nothing
    for photo in [*labelled, *sorted(photos, key=lambda photo: -np.prod(photo.header.size))]:
        by_bytes.setdefault(photo.digest, photo)
    ordered, known, copies_of_each = list(by_bytes.values()), set(labelled), Counter[int]()
    prints = np.array([photo.fingerprint for photo in ordered]).reshape(-1, FREQUENCIES, FREQUENCIES)

    def same_view(index: int, earlier: int) -> bool:
        copies_of_each[earlier] += ordered[index] not in known
        return ordered[index] not in known

    @lru_cache(KEPT_PICTURES)
    def picture(index: int) -> np.ndarray:
        size, side = ordered[index].header.size, 2 * COMPARED_SIDE
        return Letterbox(*size, min(max(size), side)).resize(ordered[index].pixels(side))

    def same_picture(index: int, earlier: int) -> bool:
        return largest_difference(picture(index), picture(earlier)) <= MAX_DIFFERENCE

    def kept(is_copy: Callable[[int, int], bool]) -> list[Photo]:
        return [ordered[index] for index in without_look_alikes(prints, is_copy) if ordered[index] not in known]

    distinct = kept(same_view)
    if len(distinct) < count and max(copies_of_each.values(), default=0) > MOSTLY_ALIKE * len(photos):
        log.info('most photos show one view, as from a fixed camera, so those that differ in places count as distinct')
        distinct = kept(same_picture)
    return sorted(distinct, key=lambda photo: natural_order(photo.name))
