"""The registered dataset, samplers and transforms. They use MMDetection's keys and kinds of boxes, and BGR pixels."""

import maizedet.ops  # noqa: F401  (must come before mmdet and mmrotate)

from .camera_effects import LightingJitter, MotionBlur
from .colour import ColourJitter
from .mosaic import MosaicWarp
from .packing import LetterboxPhoto, PackPhoto, stack_photos
from .photo_dataset import PhotoDataset
from .samplers import MultiScaleBatchSampler, SameShapeBatchSampler, SizedIndex

__all__ = [
    'ColourJitter',
    'LetterboxPhoto',
    'LightingJitter',
    'MosaicWarp',
    'MotionBlur',
    'MultiScaleBatchSampler',
    'PackPhoto',
    'PhotoDataset',
    'SameShapeBatchSampler',
    'SizedIndex',
    'stack_photos',
]
