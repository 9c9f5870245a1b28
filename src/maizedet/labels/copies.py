"""Finding photos that are copies of one another, also after mirroring, turning, brightening or resizing."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from pathlib import PurePosixPath

import cv2
import numpy as np

from maizedet.core.threads import faults_in_threads

from .dataset import Photo

FREQUENCIES = 16
SIMILAR_FROM = 0.9
NEIGHBOURS = 4
BLOCK = 1024


def fingerprint(photo: Photo) -> np.ndarray:
    """The coarse spectrum, whitened so that a shared horizon does not make two photos alike, at unit length."""
    grey = cv2.cvtColor(photo.pixels(long_side=128), cv2.COLOR_RGB2GRAY)
    spectrum = cv2.dct(cv2.resize(grey, (64, 64), interpolation=cv2.INTER_AREA).astype(np.float32))
    frequency = np.arange(FREQUENCIES, dtype=np.float32)
    whitened = spectrum[:FREQUENCIES, :FREQUENCIES] * np.hypot(frequency, frequency[:, None])
    return whitened / max(float(np.linalg.norm(whitened)), 1.0)


def fingerprints(photos: list[Photo]) -> tuple[np.ndarray, list[str]]:
    """Every photo's fingerprint, and a fault for each that cannot be decoded."""
    prints = np.zeros((len(photos), FREQUENCIES, FREQUENCIES), np.float32)

    def fill(index: int) -> None:
        prints[index] = fingerprint(photos[index])

    return prints, faults_in_threads(fill, range(len(photos)), 'comparing photos')


def look_alike(prints: np.ndarray) -> Iterable[tuple[int, int]]:
    """Pairs of indices whose fingerprints match."""
    # Mirroring only changes signs in the spectrum, and a quarter turn also transposes it. So magnitudes propose
    # each photo's nearest few, and the eight signed comparisons decide.
    upper = np.triu_indices(FREQUENCIES)
    magnitudes = (np.abs(prints) + np.abs(prints).transpose(0, 2, 1))[:, upper[0], upper[1]]
    magnitudes /= np.maximum(np.linalg.norm(magnitudes, axis=1, keepdims=True), 1e-6)
    alternate = np.stack((np.ones(FREQUENCIES), (-1.0) ** np.arange(FREQUENCIES))).astype(np.float32)
    for start in range(0, len(prints), BLOCK):
        own = prints[start : start + BLOCK]
        rows = np.arange(len(own))
        likeness = magnitudes[start : start + BLOCK] @ magnitudes[: start + len(own)].T
        likeness[:, start:] *= np.tri(len(own), k=-1, dtype=np.float32)  # earlier photos only, so all copies chain up
        for _ in range(NEIGHBOURS):
            nearest = likeness.argmax(axis=1)
            likeness[rows, nearest] = 0
            products = np.stack((own * prints[nearest], own * prints[nearest].transpose(0, 2, 1)), axis=1)
            alike = (alternate @ products @ alternate.T).max(axis=(1, 2, 3)) >= SIMILAR_FROM
            yield from zip((start + rows[alike]).tolist(), nearest[alike].tolist(), strict=True)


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
