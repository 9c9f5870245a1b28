"""From a batch of pixels to the network's input."""

from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor

from maizedet.registry import MODELS


@MODELS.register_module()
class PixelPreprocessor(BaseDataPreprocessor):
    """Stacks (3, H, W) RGB bytes and divides by 255. The labels stay where they are: the head moves them in one go."""

    memory_format = torch.contiguous_format

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        pixels = torch.stack([image.permute(1, 2, 0) for image in data['inputs']]).permute(0, 3, 1, 2)
        images = pixels.to(self.device).to(torch.float32, memory_format=self.memory_format).div_(255)
        return {'inputs': images, 'data_samples': data.get('data_samples')}
