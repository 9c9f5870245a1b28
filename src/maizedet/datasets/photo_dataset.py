"""One split of a labelled folder, as an MMEngine dataset."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from functools import partial
from math import ceil
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.dataset import BaseDataset, Compose
from torch.utils.data import get_worker_info

from maizedet.core.boxes import to_corners, to_le90, to_xyxy
from maizedet.core.errors import UserError, brief, check_all_read
from maizedet.core.letterbox import Letterbox, rounded_size
from maizedet.core.rasters import Decoded, Raster
from maizedet.core.threads import faults_in_threads
from maizedet.core.windows import TileSetting, tile_setting
from maizedet.labels import LabelledSet, Photo, ReadOptions, read_dataset
from maizedet.labels.dataset import SPLITS, boxes_of
from maizedet.labels.splitting import with_splits
from maizedet.registry import DATASETS
from maizedet.synthetic.built_in import built_in_sample

from .base_transform import Results, to_bboxes
from .crops import Cropper, crop_counts
from .photo_cache import PhotoCache
from .pipeline import Pipeline, globally_seeded
from .samplers import SizedIndex

DEFAULT_IMG_SIZE = 640


def read_source(data_root: str | None, exif_frame: str | None, label_format: str | None, whole: bool) -> LabelledSet:
    """The dataset that a config names, with any missing split made unless it is to be used ``whole``."""
    labelled = read_dataset(data_root or built_in_sample(), ReadOptions(exif_frame, label_format))
    return labelled if whole else with_splits(labelled)


def photos_in(labelled: LabelledSet, split: str, indices: int | Sequence[int] | None = None) -> list[Photo]:
    """A dataset without a test split is tested on its validation split."""
    if split not in (*SPLITS, 'all'):
        raise UserError(f"a dataset's split is {split!r}; it must be train, val, test or all")
    photos = labelled.photos if split == 'all' else labelled.split(split)
    photos = photos or (labelled.split('val') if split == 'test' else [])
    if isinstance(indices, int):
        return photos[:indices] if indices >= 0 else photos[indices:]
    return photos if indices is None else [photos[index] for index in indices]


@DATASETS.register_module()
class PhotoDataset(BaseDataset):
    """Labelled photos in any format that we read.

    A sample enters the pipeline with ``img``, ``gt_bboxes`` and ``gt_bboxes_labels``, scaled so that its long side is
    ``img_size``. A pipeline with MMDetection's loading steps gets the photo at its full size instead. Once ``SeedHook``
    has set the epoch, each sample is a function of (seed, epoch, index), whatever the workers and wherever a run
    resumes; MMDetection's datasets repeat their random numbers in each epoch.

    Args:
        data_root: A folder, ``data.yaml`` or annotation file. None is the generated sample.
        split: ``train``, ``val``, ``test`` or ``all``.
        pipeline: The transforms.
        img_size: The long side of the input.
        tile: For training. With a side in pixels of the photos, a sample is a random crop of that size.
        padding: The least that ``LetterboxPhoto`` adds on each side.
        box_type: ``hbox`` for axis-aligned boxes, or ``rbox`` for oriented ones.
        metainfo: ``classes``, in the order of their labels. By default the data's own.
        exif_frame: As ``--exif-frame``.
        label_format: As ``--label-format``.
        indices: Only so many of the photos, or those at these positions.
        repeat: How often each photo comes in an epoch.
        cache_megabytes: As many scaled photos as fit are decoded only once.
        test_mode: For validation and testing.
        labelled: What ``data_root`` holds, where that has been read already.
    """

    def __init__(
        self,
        data_root: str | None = None,
        split: str = 'train',
        pipeline: Sequence[Any] = (),
        img_size: int = DEFAULT_IMG_SIZE,
        tile: TileSetting = 'off',
        padding: int = 0,
        box_type: str = 'hbox',
        metainfo: dict[str, Any] | None = None,
        exif_frame: str | None = None,
        label_format: str | None = None,
        indices: int | Sequence[int] | None = None,
        repeat: int = 1,
        cache_megabytes: int = 1024,
        test_mode: bool = False,
        labelled: LabelledSet | None = None,
    ) -> None:
        if box_type not in ('hbox', 'rbox'):
            raise UserError(f"a dataset's box_type is {box_type!r}; it must be hbox or rbox")
        if tile == 'auto' or (test_mode and tile != 'off'):
            raise UserError("only a training dataset has a tile, and 'auto' needs maizedet.fill_config")
        self.tile = setting if isinstance(setting := tile_setting(tile), int) else None
        self.labelled = labelled or read_source(data_root, exif_frame, label_format, whole=split == 'all')
        self.photos, self.repeat = photos_in(self.labelled, split, indices), repeat
        self.img_size, self.padding, self.oriented = img_size, padding, box_type == 'rbox'
        self._position = torch.full((3,), -1).share_memory_()  # shared, as workers may outlive an epoch
        self.pipeline: Compose
        self._samples: dict[int, Results] = {}
        self._runs: tuple[Any, Pipeline] | None = None
        metainfo = {'classes': tuple(self.labelled.classes), **(metainfo or {})}
        with redirect_stdout(None):  # MMDetection's transforms print about a service that is not installed
            super().__init__(
                metainfo=metainfo, data_prefix={}, pipeline=list(pipeline), test_mode=test_mode, serialize_data=False
            )
        self.data_root = data_root
        if self.tile and self.steps.full_size:
            raise UserError("a tile cannot apply beside MMDetection's loading steps, which take each photo whole")
        self._cache = self._decode_all(0 if self.steps.full_size else cache_megabytes << 20)

    @property
    def steps(self) -> Pipeline:
        """Follows ``pipeline``, which ``PipelineSwitchHook`` replaces."""
        if not self._runs or self._runs[0] is not self.pipeline:
            self._runs = self.pipeline, Pipeline(self.pipeline.transforms, self.test_mode)
        return self._runs[1]

    def update_skip_type_keys(self, names: Sequence[str]) -> None:
        """Leaves these transforms out from now on, as ``YOLOXModeSwitchHook`` asks."""
        self.pipeline = Compose([step for step in self.pipeline.transforms if type(step).__name__ not in names])

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), '_samples': {}}  # a spawned worker would get copies of their pixels

    def set_epoch(self, seed: int, epoch: int, max_epochs: int) -> None:
        self._position[:] = torch.tensor([seed, epoch, max_epochs])

    def load_data_list(self) -> list[Results]:
        labels = {name: label for label, name in enumerate(self.metainfo['classes'])}
        if unknown := sorted({shape.name for photo in self.photos for shape in photo.objects} - set(labels)):
            raise UserError(f'{self.labelled.root} has {brief(unknown)}, which metainfo.classes does not name')
        records: list[Results] = [
            {
                'img_id': index,
                'img_path': str(photo.path),
                'width': photo.header.size[0],
                'height': photo.header.size[1],
                'boxes': boxes_of(photo.objects, self.oriented),
                'labels': np.array([labels[shape.name] for shape in photo.objects], np.int64),
            }
            for index, photo in enumerate(self.photos)
        ]
        if not self.tile:
            return records * self.repeat
        settings = self.tile, self.img_size, self.oriented
        self._croppers = [Cropper(record.pop('boxes'), record.pop('labels'), *settings) for record in records]
        counts = crop_counts(self.photos, self.tile)
        return [record for record, count in zip(records, counts, strict=True) for _ in range(count)] * self.repeat

    def letterbox(self, index: int) -> Letterbox:
        size = self.photos[index % len(self.photos)].size
        return Letterbox(*size, ceil(max(size) * self.img_size / (self.tile or max(size))), self.padding)

    def _decode(self, index: int, full_size: bool = False) -> np.ndarray:
        photo, letterbox = self.photos[index], self.letterbox(index)
        pixels = photo.pixels() if full_size else letterbox.resize(photo.pixels(letterbox.img_size))
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)

    def _decode_all(self, budget: int) -> PhotoCache:
        """Also finds a damaged photo now, and not hours into the run."""
        cache = PhotoCache([self.letterbox(index).scaled_size for index in range(len(self.photos))], budget)

        def decode(index: int) -> None:
            if (place := cache.get(index)) is not None:
                place[:] = self._decode(index)
            else:
                self.photos[index].pixels(self.img_size)

        check_all_read(faults_in_threads(decode, range(len(self.photos)), 'decoding photos'), len(self.photos))
        return cache

    def _load(self, shared: Results, index: int) -> Results:
        """A sample as it enters the pipeline. Pure transforms change none, so a cached photo's is made only once."""
        if not self.steps.is_pure or self.steps.full_size or self._cache.get(index) is None:
            return {**self._sample(index), **shared}
        if index not in self._samples:
            self._samples[index] = self._sample(index)
        return {**self._samples[index], **shared}

    def _crop(self, shared: Results, opened: dict[int, Raster], stack: ExitStack, index: int) -> Results:
        """A sample decodes at most one photo that the cache lacks, and takes any further such crops from that one."""
        number = self.get_data_info(index)['img_id']
        if (cached := self._cache.get(number)) is None:
            if not opened:
                opened[number] = stack.enter_context(self.photos[number].raster(self.letterbox(number).scale))
            ((number, raster),) = opened.items()
        photo = self.photos[number]
        crop = self._croppers[number](raster if cached is None else Decoded(cached, photo.size), shared['rng'])
        pixels = cv2.cvtColor(crop.pixels, cv2.COLOR_RGB2BGR) if cached is None else crop.pixels.copy()
        results = {'img_id': number, 'img_path': str(photo.path), 'sources': [photo.name], 'scale_factor': (1.0, 1.0)}
        results.update(img=pixels, img_shape=pixels.shape[:2], ori_shape=pixels.shape[:2])
        results.update(gt_bboxes=to_bboxes(crop.boxes, self.oriented), gt_bboxes_labels=crop.labels)
        return {**results, 'gt_ignore_flags': np.zeros(len(crop.labels), bool), **shared}

    def _sample(self, index: int) -> Results:
        results, steps = self.get_data_info(index), self.steps
        index, boxes, labels = results['img_id'], results.pop('boxes'), results.pop('labels')
        cached = None if steps.full_size else self._cache.get(index)
        pixels = self._decode(index, steps.full_size) if cached is None else cached if steps.is_pure else cached.copy()
        scale_factor = pixels.shape[1] / results['width'], pixels.shape[0] / results['height']
        results.update(img=pixels.astype(np.float32) if steps.as_float else pixels, img_shape=pixels.shape[:2])
        results.update(ori_shape=(results['height'], results['width']), scale_factor=scale_factor)
        results['sources'] = [self.photos[index].name]
        if self.test_mode:
            results['photo'] = self.photos[index]
        if steps.annotation_loader:
            rows = _annotation_rows(boxes, getattr(steps.annotation_loader, 'box_type', None))
            pairs = zip(rows.tolist(), labels.tolist(), strict=True)
            return {
                **results,
                'instances': [{'bbox': row, 'bbox_label': label, 'ignore_flag': 0} for row, label in pairs],
            }
        boxes[:, :4] *= (*scale_factor, *[max(pixels.shape[:2]) / max(results['ori_shape'])] * 2)
        results.update(gt_bboxes=to_bboxes(boxes, self.oriented), gt_bboxes_labels=labels)
        return {**results, 'gt_ignore_flags': np.zeros(len(labels), bool)}

    def __getitem__(self, key: SizedIndex | int) -> Results:
        index, scale = key if isinstance(key, SizedIndex) else SizedIndex(key)
        if scale != 1 and not self.steps.has_scales:
            raise UserError('batch_sampler.scales cannot apply to a pipeline without MosaicWarp; set it to [1.0]')
        seed, epoch, max_epochs = self._position.tolist()
        rng = np.random.default_rng([seed, epoch, index] if epoch >= 0 else np.random.randint(2**31))
        shared = {'rng': rng, 'img_size': self.img_size, 'padding': self.padding}
        shared['batch_scale'] = rounded_size(self.img_size * scale) / self.img_size
        if epoch >= 0:
            shared.update(epoch=epoch, max_epochs=max_epochs)
        with ExitStack() as stack:
            if not self.steps.is_pure:
                stack.enter_context(globally_seeded(int(rng.integers(2**31))))
            load = partial(self._crop, shared, {}, stack) if self.tile else partial(self._load, shared)
            for _ in range(1 if self.test_mode else self.max_refetch):
                if (sample := self.steps(load(index), self, load)) is not None:
                    return sample
                index = int(rng.integers(len(self)))
        raise UserError(
            f'the pipeline rejects {"a photo" if self.test_mode else "every photo"} of {self.labelled.root}'
        )

    def __getitems__(self, keys: list[SizedIndex | int]) -> list[Results]:
        """Without worker processes, the cores that train also prepare the batch."""
        threads = min(torch.get_num_threads(), len(keys)) if self.steps.is_pure and not get_worker_info() else 1
        if threads == 1:
            return [self[key] for key in keys]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(self.__getitem__, keys))


def _annotation_rows(boxes: np.ndarray, box_type: str | None) -> np.ndarray:
    """In the form that ``LoadAnnotations`` expects for its ``box_type``."""
    if box_type == 'qbox':
        return to_corners(boxes).reshape(-1, 8)
    return to_le90(boxes) if box_type == 'rbox' else to_xyxy(boxes)
