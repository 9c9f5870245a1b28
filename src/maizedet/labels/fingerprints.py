"""Comparing pictures in a way that survives re-encoding, resizing, brightening, mirroring and quarter turns."""

from collections.abc import Callable, Iterator
from itertools import product

import cv2
import numpy as np

FREQUENCIES = 16
FINGERPRINT_SIDE = 128
SIMILAR_FROM = 0.9
NEIGHBOURS = 4
BLOCK = 1024
# Each is (transpose, mirror x, mirror y).
SYMMETRIES = list(product((False, True), repeat=3))
COMPARED_SIDE = 128
# In grey levels. JPEG at quality 20 stays below it, and an object that moved does not.
MAX_DIFFERENCE = 20


def fingerprint(pixels: np.ndarray) -> np.ndarray:
    """The coarse spectrum, whitened so that a shared horizon does not make two photos alike, at unit length."""
    spectrum = cv2.dct(_grey_square(pixels, 64).astype(np.float32))
    frequency = np.arange(FREQUENCIES, dtype=np.float32)
    whitened = spectrum[:FREQUENCIES, :FREQUENCIES] * np.hypot(frequency, frequency[:, None])
    return whitened / max(float(np.linalg.norm(whitened)), 1.0)


def _grey_square(pixels: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (side, side), interpolation=cv2.INTER_AREA)


def look_alike(prints: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pairs of indices whose fingerprints match."""
    # Mirroring only changes signs in the spectrum, and a quarter turn also transposes it. So magnitudes propose
    # each photo's nearest few, and the eight signed comparisons decide.
    magnitudes = _magnitudes(prints)
    for start in range(0, len(prints), BLOCK):
        own = prints[start : start + BLOCK]
        likeness = magnitudes[start : start + BLOCK] @ magnitudes[: start + len(own)].T
        likeness[:, start:] *= np.tri(len(own), k=-1, dtype=np.float32)  # earlier photos only, so all copies chain up
        for row, column in _matches(own, prints, likeness):
            yield start + row, column


def look_alike_between(prints: np.ndarray, others: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pairs of an index into ``prints`` and one into ``others`` whose fingerprints match, the nearest first."""
    magnitudes = _magnitudes(others)
    for start in range(0, len(prints), BLOCK):
        own = prints[start : start + BLOCK]
        for row, column in _matches(own, others, _magnitudes(own) @ magnitudes.T):
            yield start + row, column


def without_look_alikes(prints: np.ndarray, is_copy: Callable[[int, int], bool]) -> list[int]:
    """The indices that match no earlier one that was kept, unless ``is_copy`` denies the match.

    Matches do not chain here, so a slow pan keeps a frame each time that the view has changed enough.
    """
    magnitudes, kept = _magnitudes(prints), list[int]()
    kept_prints, kept_magnitudes = np.empty_like(prints), np.empty_like(magnitudes)
    for index in range(len(prints)):
        own, likeness = prints[index : index + 1], magnitudes[index : index + 1] @ kept_magnitudes[: len(kept)].T
        if not (kept and any(is_copy(index, kept[place]) for _, place in _matches(own, kept_prints, likeness))):
            kept_prints[len(kept)], kept_magnitudes[len(kept)] = prints[index], magnitudes[index]
            kept.append(index)
    return kept


def _magnitudes(prints: np.ndarray) -> np.ndarray:
    upper = np.triu_indices(FREQUENCIES)
    magnitudes = (np.abs(prints) + np.abs(prints).transpose(0, 2, 1))[:, upper[0], upper[1]]
    return magnitudes / np.maximum(np.linalg.norm(magnitudes, axis=1, keepdims=True), 1e-6)


def _matches(prints: np.ndarray, others: np.ndarray, likeness: np.ndarray) -> Iterator[tuple[int, int]]:
    alternate = np.stack((np.ones(FREQUENCIES), (-1.0) ** np.arange(FREQUENCIES))).astype(np.float32)
    rows = np.arange(len(prints))
    for _ in range(NEIGHBOURS):
        nearest = likeness.argmax(axis=1)
        likeness[rows, nearest] = 0
        products = np.stack((prints * others[nearest], prints * others[nearest].transpose(0, 2, 1)), axis=1)
        alike = (alternate @ products @ alternate.T).max(axis=(1, 2, 3)) >= SIMILAR_FROM
        yield from zip(rows[alike].tolist(), nearest[alike].tolist(), strict=True)


def largest_difference(first: np.ndarray, second: np.ndarray) -> float:
    """In grey levels, at the spot where two pictures differ most once their symmetry and tones are matched."""
    # Half the smaller picture's size at most, which averages out how each was resampled.
    side = max(8, min(COMPARED_SIDE, min(*first.shape[:2], *second.shape[:2]) // 2))
    one, other = (cv2.GaussianBlur(_grey_square(pixels, side), (0, 0), 1) for pixels in (first, second))
    variants = [
        (other.T if transpose else other)[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1]
        for transpose, mirror_x, mirror_y in SYMMETRIES
    ]
    centred = one - one.mean()
    other = max(variants, key=lambda variant: float((centred * variant).sum()))
    return min(_unexplained(one, other), _unexplained(other, one))


def _unexplained(source: np.ndarray, target: np.ndarray) -> float:
    """The most of ``target`` that a tone curve on ``source`` does not account for."""
    tones = np.vander(source.ravel() / 255, 4)
    curve = np.linalg.lstsq(tones, target.ravel(), rcond=None)[0]
    return float(np.abs(tones @ curve - target.ravel()).max())
