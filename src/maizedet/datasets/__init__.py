"""The MMEngine dataset, samplers and transforms, over ``maizedet.labels``."""

import maizedet.ops  # noqa: F401  (must come before mmdet and mmrotate)

from .colour import ColourJitter
from .mosaic import MosaicWarp
from .packing import LetterboxPhoto, PackPhoto
from .photo_dataset import PhotoDataset
from .samplers import MultiScaleBatchSampler, SameShapeBatchSampler, SampleKey, SeededSampler

__all__ = [
    'ColourJitter',
    'LetterboxPhoto',
    'MosaicWarp',
    'MultiScaleBatchSampler',
    'PackPhoto',
    'PhotoDataset',
    'SameShapeBatchSampler',
    'SampleKey',
    'SeededSampler',
]
