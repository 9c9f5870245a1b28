"""One split of a labelled folder, as an MMEngine dataset."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from mmengine.dataset import BaseDataset
from torch.utils.data import get_worker_info

from maizedet.core.errors import check_all_read
from maizedet.core.letterbox import Letterbox
from maizedet.core.threads import faults_in_threads
from maizedet.labels import LabelledSet, read_dataset
from maizedet.labels.dataset import boxes_of
from maizedet.labels.splitting import with_splits
from maizedet.registry import DATASETS

from .samplers import SampleKey


@DATASETS.register_module()
class PhotoDataset(BaseDataset):
    """Photos with their long side scaled to ``img_size``. As many as fit in ``cache_megabytes`` are decoded only once.

    ``data`` is a dataset's path, or the dataset already read and split.
    """

    def __init__(
        self,
        data: LabelledSet | str,
        split: str,
        img_size: int,
        oriented: bool,
        pipeline: list[dict[str, Any]],
        cache_megabytes: int = 1024,
        margin: int = 0,
    ) -> None:
        labelled = data if isinstance(data, LabelledSet) else with_splits(read_dataset(data))
        self.photos, self.img_size, self.oriented = labelled.split(split), img_size, oriented
        self.margin = margin
        self._cache = self._decode_all(cache_megabytes << 20)
        super().__init__(metainfo={'classes': labelled.classes}, pipeline=pipeline, data_prefix={})

    def load_data_list(self) -> list[dict[str, Any]]:
        labels = {name: label for label, name in enumerate(self.metainfo['classes'])}
        records = []
        for index, photo in enumerate(self.photos):
            letterbox, boxes = self.letterbox(index), boxes_of(photo.objects, self.oriented)
            boxes[:, :2] *= np.divide(letterbox.scaled_size, photo.header.size)
            boxes[:, 2:4] *= letterbox.scale
            record = {'boxes': boxes, 'labels': np.array([labels[shape.name] for shape in photo.objects], np.int64)}
            records.append(
                {**record, 'img_path': photo.name, 'img_id': index, 'letterbox': letterbox, 'oriented': self.oriented}
            )
        return records

    def letterbox(self, index: int) -> Letterbox:
        return Letterbox(*self.photos[index].header.size, self.img_size, self.margin)

    def _decode(self, index: int) -> np.ndarray:
        return self.letterbox(index).resize(self.photos[index].pixels(self.img_size))

    def _decode_all(self, budget: int) -> dict[int, np.ndarray]:
        """Also finds a damaged photo now, and not hours into the run."""
        sizes = [3 * np.prod(self.letterbox(index).scaled_size) for index in range(len(self.photos))]
        fits, cache = np.cumsum(sizes) <= budget, {}

        def decode(index: int) -> None:
            pixels = self._decode(index)
            if fits[index]:
                cache[index] = pixels

        check_all_read(faults_in_threads(decode, range(len(self.photos)), 'decoding photos'), len(self.photos))
        return cache

    def load(self, index: int) -> dict[str, Any]:
        """A photo's record and pixels, which must not be changed in place."""
        pixels = self._cache[index] if index in self._cache else self._decode(index)
        return {**self.get_data_info(index), 'img': pixels}

    def __getitem__(self, key: SampleKey | int) -> dict[str, Any]:
        key = key if isinstance(key, SampleKey) else SampleKey(0, 0, key)
        drawn = {'rng': np.random.default_rng(key[:3]), 'epoch': key.epoch, 'size': key.size or self.img_size}
        return self.pipeline({**self.load(key.photo), **drawn, 'dataset': self})

    def __getitems__(self, keys: list[SampleKey | int]) -> list[dict[str, Any]]:
        """Without worker processes, the cores that train also prepare the batch."""
        threads = 1 if get_worker_info() else min(torch.get_num_threads(), len(keys))
        if threads == 1:
            return [self[key] for key in keys]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(self.__getitem__, keys))
