"""Finding photos that are copies of one another, also after re-encoding, resizing, brightening or mirroring."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from maizedet.core.threads import faults_in_threads, map_in_threads

from .dataset import Photo
from .fingerprints import COMPARED_SIDE, FREQUENCIES, MAX_DIFFERENCE, largest_difference, look_alike_between


@dataclass(frozen=True)
class Copies:
    """``originals`` gives each copy's original. ``same_view`` are other photos that show an original's scene."""

    originals: dict[Photo, Photo]
    same_view: list[Photo]


def fingerprints(photos: list[Photo]) -> tuple[np.ndarray, list[str]]:
    """Every photo's fingerprint, and a fault for each that cannot be decoded, which then matches nothing."""
    prints = np.zeros((len(photos), FREQUENCIES, FREQUENCIES), np.float32)

    def fill(index: int) -> None:
        prints[index] = photos[index].fingerprint

    return prints, faults_in_threads(fill, range(len(photos)), 'comparing photos')


def copies_of(candidates: list[Photo], originals: list[Photo]) -> list[Photo]:
    """The candidates that are exact or near copies of an original, in their order."""
    found = find_copies(candidates, originals).originals
    return [photo for photo in candidates if photo in found]


def find_copies(candidates: list[Photo], originals: list[Photo]) -> Copies:
    """Copies have an original's bytes, its Roboflow name or its picture.

    A photo that differs from an original only in places, by a caption or as the next shot of a burst, is a copy too.
    But where most candidates resemble several originals so, the camera is fixed, and what differs is the objects.
    """
    if not (candidates and originals):
        return Copies({}, [])
    map_in_threads(lambda photo: photo.digest, [*candidates, *originals], 'hashing photos')
    known = {key: photo for photo in originals for key in (photo.digest, _original_name(photo)) if key}
    found = {photo: known[key] for photo in candidates for key in (_original_name(photo), photo.digest) if key in known}
    rest = [photo for photo in candidates if photo not in found]
    similar: dict[Photo, list[Photo]] = defaultdict(list)
    if rest:
        for row, column in look_alike_between(fingerprints(rest)[0], fingerprints(originals)[0]):
            if originals[column] not in similar[rest[row]]:
                similar[rest[row]].append(originals[column])

    def same_picture(photo: Photo) -> Photo | None:
        pixels = photo.pixels(2 * COMPARED_SIDE)
        for other in similar[photo]:
            if largest_difference(pixels, other.pixels(2 * COMPARED_SIDE)) <= MAX_DIFFERENCE:
                return other
        return None

    confirmed = map_in_threads(same_picture, list(similar), 'comparing photos')
    found.update({photo: other for photo, other in zip(similar, confirmed, strict=True) if other})
    nearly = {photo: others[0] for photo, others in similar.items() if photo not in found}
    if 2 * sum(len(similar[photo]) > 1 for photo in nearly) > len(candidates) - len(found):
        return Copies(found, list(nearly))
    return Copies(found | nearly, [])


def _original_name(photo: Photo) -> str | None:
    """Roboflow's copies of one photo share the part of their name before ``.rf.``."""
    match = re.match(r'(.+)\.rf\.[0-9a-zA-Z]+\.', PurePosixPath(photo.name).name)
    return match[1] if match else None


def copy_groups(
    photos: list[Photo], alike: Iterable[tuple[int, int]], keys: list[Hashable] | None = None
) -> list[list[int]]:
    """Indices of the photos, gathered so that copies, ``alike`` pairs and equal ``keys`` are in one group."""
    leaders = list(range(len(photos)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    links = list(alike)
    for column in ([photo.digest for photo in photos], map(_original_name, photos), keys or []):
        first: dict[Hashable, int] = {}
        links += [(index, first.setdefault(key, index)) for index, key in enumerate(column) if key is not None]
    for one, other in links:
        leaders[leader(one)] = leader(other)
    groups = defaultdict(list)
    for index in range(len(photos)):
        groups[leader(index)].append(index)
    return list(groups.values())
