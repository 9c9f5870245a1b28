"""What counts as one independent observation: a photo, a video or a user's group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maizedet.core.errors import counted
from maizedet.labels import Photo
from maizedet.labels.sequences import DOMINANT_SHARE, find_sequences

PROBED_NEIGHBOURS = 32
PHOTOS, GROUPS, SEQUENCES, STRETCHES = 'photos', 'groups', 'videos, bursts or single photos', 'stretches of one video'


@dataclass(frozen=True)
class Units:
    """``labels`` numbers each photo's unit from 0, and ``kind`` says what the units are."""

    labels: np.ndarray
    kind: str

    @classmethod
    def of(cls, photos: list[Photo], groups: Sequence[str] = ()) -> 'Units':
        """The user's ``groups``, one name for each photo, if there are several. Else what the photos show."""
        if len(set(groups)) > 1:
            return cls(np.unique(groups, return_inverse=True)[1], GROUPS)
        sequences = find_sequences(photos, PROBED_NEIGHBOURS)
        parts, kind = [sequence.photos for sequence in sequences], SEQUENCES if sequences else PHOTOS
        if parts and len(parts[0]) > DOMINANT_SHARE * len(photos):
            parts[:1], kind = sequences[0].stretches(), STRETCHES
        leaders = {photo: part[0].name for part in parts for photo in part}
        return cls(np.unique([leaders.get(photo, photo.name) for photo in photos], return_inverse=True)[1], kind)

    def __len__(self) -> int:
        return int(self.labels.max()) + 1

    def __str__(self) -> str:
        return counted(len(self), 'photo') if self.kind == PHOTOS else f'{len(self)} {self.kind}'

    def draws(self, resamples: int) -> np.ndarray:
        """How often each photo counts: once in the first row, and then in each resample. Every model gets the same."""
        count = len(self)
        counts = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
        return np.vstack((np.ones(count, int), counts))[:, self.labels]

    def effective(self, weights: Sequence[float] | np.ndarray) -> float:
        """Kish's number of equal units that these are worth, where each photo adds its weight to its own."""
        totals = np.bincount(self.labels, weights)
        return float(totals.sum() ** 2 / (totals**2).sum()) if totals.any() else 0.0
