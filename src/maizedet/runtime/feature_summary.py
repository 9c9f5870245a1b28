"""A stored summary of the training photos' features, and whether a new photo is unlike them."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from math import isnan, log
from typing import Any

import numpy as np

from maizedet.core.errors import UserError

GROUPS, MAX_CHANNELS, MAX_SHAPES, MAX_VALUE = 4, 128, 16, 1e9
# By this factor a photo may be longer or taller than any shape that a limit was measured for.
SHAPE_TOLERANCE = 1.1

# One photo's pooled backbone features: a vector for each group.
Features = Sequence[np.ndarray]


def _is_list(value: Any, most: int) -> bool:
    return type(value) is list and len(value) <= most


def _is_vector(value: Any, most: int = MAX_CHANNELS) -> bool:
    return _is_list(value, most) and all(type(item) in (int, float) and abs(item) < MAX_VALUE for item in value)


@dataclass(frozen=True)
class Gaussian:
    """One group of features, with a low-rank covariance.

    For ``z = (x - mean) / scale``, the squared Mahalanobis distance is ``|z|^2 - |components @ z|^2``.
    """

    mean: list[float]
    scale: list[float]
    components: list[list[float]]

    def __post_init__(self) -> None:
        if not _is_list(self.components, MAX_CHANNELS) or not all(
            _is_vector(row) and len(row) == len(self.mean) > 0 for row in (self.mean, self.scale, *self.components)
        ):
            raise ValueError(f'the feature summary must hold lists of one length, of 1 to {MAX_CHANNELS} numbers')
        if min(self.scale) < 1 / MAX_VALUE:
            raise ValueError("the feature summary's scales must be positive")


@dataclass(frozen=True)
class FeatureSummary:
    """A photo is unfamiliar where its distance, over all ``groups``, is past the limit for its shape.

    ``limits`` are for the photos whose widths over heights are ``aspect_ratios``, and are interpolated between them.
    """

    groups: list[Gaussian] = field(repr=False)
    aspect_ratios: list[float]
    limits: list[float]

    def __post_init__(self) -> None:
        ratios, limits = self.aspect_ratios, self.limits
        if not (_is_vector(ratios, MAX_SHAPES) and _is_vector(limits, MAX_SHAPES) and len(ratios) == len(limits) > 0):
            raise ValueError('the feature summary must have one limit for each aspect ratio')
        if ratios != sorted(ratios) or ratios[0] <= 0 or min(limits) < 0:
            raise ValueError("the feature summary's aspect ratios must rise, and nothing there may be negative")

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> 'FeatureSummary':
        if type(stored) is not dict or not _is_list(stored['groups'], GROUPS) or len(stored['groups']) != GROUPS:
            raise ValueError(f'the feature summary must have {GROUPS} groups')
        return cls(**{**stored, 'groups': [Gaussian(**group) for group in stored['groups']]})

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, list[tuple[slice, np.ndarray]]]:
        """All groups' means and scales end to end, and each group's place among them with its components."""
        mean = np.concatenate([group.mean for group in self.groups], dtype=np.float32)
        scale = np.concatenate([group.scale for group in self.groups], dtype=np.float32)
        ends = accumulate(len(group.mean) for group in self.groups)
        blocks = [np.array(group.components, np.float32).reshape(-1, len(group.mean)) for group in self.groups]
        return mean, scale, [(slice(end - block.shape[1], end), block) for end, block in zip(ends, blocks, strict=True)]

    def distance(self, values: np.ndarray) -> float:
        """For a photo's features, with their groups end to end. It is NaN where they are."""
        mean, scale, blocks = self._arrays
        if values.shape != mean.shape:
            raise UserError("the model's summary of its training photos does not fit its network, so it is damaged")
        standard = (values - mean) / scale
        square = float(standard.dot(standard))
        for place, components in blocks:
            explained = components.dot(standard[place])
            square -= float(explained.dot(explained))
        return max(square, 0.0) ** 0.5

    def limit(self, aspect_ratio: float) -> float:
        """Plain arithmetic, as NumPy's interpolation would add a hundredth to a small model's time."""
        above = bisect(self.aspect_ratios, aspect_ratio)
        if above in (0, len(self.limits)):
            return self.limits[-1 if above else 0]
        (low, high), (start, end) = self.aspect_ratios[above - 1 : above + 1], self.limits[above - 1 : above + 1]
        return start + (end - start) * log(aspect_ratio / low) / log(high / low)

    def strangeness(self, values: np.ndarray, aspect_ratio: float) -> float | None:
        """A photo's distance as a share of its limit. None for one that is too narrow to tell."""
        if not self.aspect_ratios[0] / SHAPE_TOLERANCE <= aspect_ratio <= self.aspect_ratios[-1] * SHAPE_TOLERANCE:
            return None
        distance = self.distance(values)
        return None if isnan(distance) else distance / max(self.limit(aspect_ratio), 1 / MAX_VALUE)

    def is_unfamiliar(self, values: np.ndarray, aspect_ratio: float) -> bool | None:
        strangeness = self.strangeness(values, aspect_ratio)
        return None if strangeness is None else strangeness > 1
