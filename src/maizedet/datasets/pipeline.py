"""Running a pipeline that may mix our transforms with MMDetection's and MMRotate's."""

import random
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from mmcv.transforms import LoadAnnotations, LoadImageFromFile, Resize
from mmrotate.structures.bbox import RotatedBoxes

from maizedet.core.errors import UserError

from .base_transform import PureTransform, Results, to_array, to_bboxes
from .mosaic import MosaicWarp
from .packing import OWN_META_KEYS, LetterboxPhoto


class Pipeline:
    """What a list of built transforms needs from the dataset, and how to run it.

    The dataset reads the photo in the place of ``LoadImageFromFile``, which would misread deep and embedded photos.
    """

    def __init__(self, transforms: Sequence[Any], test_mode: bool) -> None:
        loaders = [step for step in transforms if isinstance(step, LoadImageFromFile)]
        if any(step.color_type != 'color' for step in loaders):
            raise UserError('LoadImageFromFile.color_type cannot apply: photos are read in colour, as in prediction')
        self.steps = [step for step in transforms if step not in loaders]
        self.as_float = any(step.to_float32 for step in loaders)
        self.annotation_loader = next((step for step in self.steps if isinstance(step, LoadAnnotations)), None)
        letterboxed = any(isinstance(step, LetterboxPhoto) for step in self.steps)
        # MMDetection's steps measure `scale_factor` and the labels from the photo as it was loaded.
        self.full_size = bool(loaders or self.annotation_loader or (test_mode and not letterboxed))
        self.is_pure = all(isinstance(step, PureTransform) for step in self.steps)
        self.has_scales = any(isinstance(step, MosaicWarp) for step in self.steps)
        for step in self.steps:
            if hasattr(step, 'meta_keys'):
                step.meta_keys = (*step.meta_keys, *(key for key in OWN_META_KEYS if key not in step.meta_keys))

    def __call__(self, results: Results, dataset: Sized, load: Callable[[int], Results]) -> Results | None:
        """None where a step rejects the sample. Photos that a step mixes in have been through those before any such."""
        first_mixing = next((position for position, step in enumerate(self.steps) if _mixes(step)), 0)
        for step in self.steps:
            if _mixes(step):
                drawn = step.get_indexes(*((dataset, results) if isinstance(step, MosaicWarp) else (dataset,)))
                others = [_through(self.steps[:first_mixing], load(index)) for index in np.ravel(drawn).tolist()]
                if None in others:
                    return None
                results['mix_results'] = others
            if (changed := _through([step], results)) is None:
                return None
            results = changed
            results.pop('mix_results', None)
        return results


def _mixes(step: Any) -> bool:
    """``CachedMosaic`` and ``CachedMixUp`` find their other photos themselves."""
    return hasattr(step, 'get_indexes') and not hasattr(step, 'results_cache')


def _through(steps: Sequence[Any], results: Results) -> Results | None:
    for step in steps:
        # `RotatedBoxes` turn the wrong way when they are stretched, and their corners do not.
        stretches = isinstance(step, Resize) and not step.keep_ratio and type(results.get('gt_bboxes')) is RotatedBoxes
        if stretches:
            results['gt_bboxes'] = results['gt_bboxes'].convert_to('qbox')
        if (results := step(results)) is None:
            return None
        if stretches:
            results['gt_bboxes'] = to_bboxes(to_array(results['gt_bboxes']), oriented=True)
    return results


@contextmanager
def globally_seeded(seed: int) -> Iterator[None]:
    """For other libraries' transforms, which draw from the global generators."""
    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])
