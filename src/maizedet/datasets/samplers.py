"""Samplers. A sample is a function of (seed, epoch, index), whatever the workers and wherever a run resumes."""

from collections.abc import Iterator, Sequence, Sized
from itertools import groupby
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from mmengine.dist import get_dist_info
from torch.utils.data import Sampler

from maizedet.registry import DATA_SAMPLERS


class SampleKey(NamedTuple):
    seed: int
    epoch: int
    photo: int
    size: int | None = None


@DATA_SAMPLERS.register_module()
class SeededSampler(Sampler[SampleKey]):
    """Shuffles each epoch. With several processes, each takes an equal share."""

    def __init__(self, dataset: Sized, seed: int) -> None:
        self.photos, self.seed, self.epoch = len(dataset), seed, 0
        self.rank, self.world_size = get_dist_info()

    def __len__(self) -> int:
        return ceil(self.photos / self.world_size)

    def __iter__(self) -> Iterator[SampleKey]:
        order = np.resize(
            np.random.default_rng([self.seed, self.epoch]).permutation(self.photos), len(self) * self.world_size
        )
        return (SampleKey(self.seed, self.epoch, photo) for photo in order[self.rank :: self.world_size].tolist())

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch


@DATA_SAMPLERS.register_module()
class MultiScaleBatchSampler(Sampler[list[SampleKey]]):
    """Draws one of ``sizes`` for each batch. Batches are evened out, as a tiny last one upsets BatchNorm."""

    def __init__(self, sampler: SeededSampler, batch_size: int, sizes: Sequence[int]) -> None:
        self.sampler, self.batch_size, self.sizes = sampler, batch_size, sizes

    def __len__(self) -> int:
        return ceil(len(self.sampler) / self.batch_size)

    def __iter__(self) -> Iterator[list[SampleKey]]:
        keys = list(self.sampler)
        sizes = np.random.default_rng([self.sampler.seed, self.sampler.epoch, len(keys)]).choice(self.sizes, len(self))
        for positions, size in zip(np.array_split(np.arange(len(keys)), len(self)), sizes.tolist(), strict=True):
            yield [keys[position]._replace(size=size) for position in positions]


@DATA_SAMPLERS.register_module()
class SameShapeBatchSampler(Sampler[list[int]]):
    """For validation: joins neighbours that letterbox to one shape, so each photo is padded just as in prediction."""

    def __init__(self, sampler: Any, batch_size: int) -> None:
        self.batches = []
        for _, neighbours in groupby(sampler, key=lambda index: sampler.dataset.letterbox(index).input_size):
            indices = list(neighbours)
            self.batches += [indices[start : start + batch_size] for start in range(0, len(indices), batch_size)]

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self.batches)
