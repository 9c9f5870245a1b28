"""Batch samplers, over MMEngine's ``DefaultSampler``."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from mmengine.dist import get_world_size
from torch.utils.data import Sampler

from maizedet.registry import DATA_SAMPLERS


class SizedIndex(NamedTuple):
    """A photo, and its batch's size as a multiple of ``img_size``."""

    photo: int
    scale: float = 1.0


@DATA_SAMPLERS.register_module()
class MultiScaleBatchSampler(Sampler[list[SizedIndex]]):
    """Draws one of ``scales`` for each batch. Batches are evened out, as a tiny last one upsets BatchNorm."""

    def __init__(self, sampler: Any, batch_size: int, scales: Sequence[float] = (1.0,)) -> None:
        self.sampler, self.batch_size, self.scales = sampler, batch_size, scales

    def __len__(self) -> int:
        return ceil(len(self.sampler) / self.batch_size)

    def __iter__(self) -> Iterator[list[SizedIndex]]:
        indices = list(self.sampler)
        rng = np.random.default_rng([self.sampler.seed, self.sampler.epoch, len(indices)])
        for batch, scale in zip(np.array_split(indices, len(self)), rng.choice(self.scales, len(self)), strict=True):
            yield [SizedIndex(index, float(scale)) for index in batch.tolist()]


@DATA_SAMPLERS.register_module()
class SameShapeBatchSampler(Sampler[list[int]]):
    """For validation: joins photos that letterbox to one shape, so each photo is padded just as in prediction.

    With ``max_pixels``, a batch is made smaller to hold no more than that.
    """

    def __init__(self, sampler: Any, batch_size: int, max_pixels: int | None = None) -> None:
        self.batches = []
        shapes = {index: sampler.dataset.letterbox(index).input_size for index in sampler}
        # With several processes MMEngine drops their padding by its position, so there the order has to stay.
        order = list(sampler) if get_world_size() > 1 else sorted(sampler, key=shapes.__getitem__)
        for (width, height), neighbours in groupby(order, shapes.__getitem__):
            indices = list(neighbours)
            size = min(batch_size, max(1, max_pixels // (width * height))) if max_pixels else batch_size
            self.batches += [indices[start : start + size] for start in range(0, len(indices), size)]

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self.batches)
