"""From a batch of pixels to the network's input."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.model import BaseDataPreprocessor, ImgDataPreprocessor
from torch import Tensor

from maizedet.core.letterbox import PAD_COLOUR, SIZE_MULTIPLE
from maizedet.registry import MODELS


@MODELS.register_module()
class PixelPreprocessor(BaseDataPreprocessor):
    """Turns (3, H, W) BGR images into one RGB batch from 0 to 1, padded below and on the right to a multiple of 32.

    Unlike ``DetDataPreprocessor`` it keeps the channels last and the pixels as bytes until they are on the device.

    Args:
        mean: Subtracted from all three channels, after the division by 255.
        std: They are then divided by it.
        move_labels: Moves each sample to the device, as MMDetection's heads expect. Ours move a batch's in one copy.
    """

    memory_format = torch.contiguous_format

    def __init__(self, mean: float = 0.0, std: float = 1.0, move_labels: bool = False) -> None:
        super().__init__()
        self.mean, self.std, self.move_labels = mean, std, move_labels

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        pixels = _padded_batch(data['inputs'])
        height, width = pixels.shape[2:]
        images = _as_rgb(pixels.to(self.device, non_blocking=True)).to(torch.float32, memory_format=self.memory_format)
        samples = data.get('data_samples')
        for sample in samples or ():
            sample.set_metainfo({'batch_input_shape': (height, width), 'pad_shape': (height, width)})
            if self.move_labels and 'gt_instances' in sample:
                sample.gt_instances = sample.gt_instances.to(self.device)
                if isinstance(boxes := sample.gt_instances.bboxes, HorizontalBoxes):  # MMRotate's heads keep the type
                    sample.gt_instances.bboxes = boxes.tensor
        return {'inputs': as_preprocessed(images.div_(255), self), 'data_samples': samples}


def _padded_batch(images: Sequence[Tensor] | Tensor) -> Tensor:
    sides: np.ndarray = np.max(
        [image.shape[1:] for image in ([images[0]] if isinstance(images, Tensor) else images)], axis=0
    )
    height, width = (sides + -sides % SIZE_MULTIPLE).tolist()
    if isinstance(images, Tensor) and images.shape[2:] == (height, width):
        return images
    batch = images[0].new_full((len(images), height, width, 3), PAD_COLOUR).permute(0, 3, 1, 2)
    for padded, image in zip(batch, images, strict=True):
        padded[:, : image.shape[1], : image.shape[2]] = image
    return batch


def _as_rgb(batch: Tensor) -> Tensor:
    if batch.device.type != 'cpu':
        return batch.flip(1)
    pixels = batch.permute(0, 2, 3, 1).contiguous()  # on a CPU, OpenCV is many times as fast as `flip`
    swapped = cv2.cvtColor(pixels.flatten(0, 1).numpy(), cv2.COLOR_BGR2RGB)
    return torch.from_numpy(swapped).view_as(pixels).permute(0, 3, 1, 2)


def _normalises(preprocessor: BaseDataPreprocessor) -> bool:
    return isinstance(preprocessor, PixelPreprocessor) and (preprocessor.mean, preprocessor.std) != (0, 1)


def as_preprocessed(images: Tensor, preprocessor: BaseDataPreprocessor) -> Tensor:
    """An RGB batch from 0 to 1, in the channel order and normalisation that this preprocessor gives in training."""
    if not isinstance(preprocessor, ImgDataPreprocessor):
        return (images - preprocessor.mean) / preprocessor.std if _normalises(preprocessor) else images
    images = 255 * (images if preprocessor._channel_conversion else images.flip(1))
    return (images - preprocessor.mean) / preprocessor.std if preprocessor._enable_normalize else images


def as_unit_rgb(inputs: Tensor, preprocessor: BaseDataPreprocessor) -> Tensor:
    """The inverse of ``as_preprocessed``."""
    if not isinstance(preprocessor, ImgDataPreprocessor):
        return inputs * preprocessor.std + preprocessor.mean if _normalises(preprocessor) else inputs
    inputs = inputs * preprocessor.std + preprocessor.mean if preprocessor._enable_normalize else inputs
    return (inputs if preprocessor._channel_conversion else inputs.flip(1)) / 255
