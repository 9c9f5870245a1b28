"""A checkpoint as a network for ``Predictor``."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from maizedet.registry import MODELS

from .checkpoint import Checkpoint
from .hardware import best_memory_format, choose_device, use_threads


def inference_model(description: dict[str, Any], weights: dict[str, torch.Tensor], device: torch.device) -> Any:
    """The described model with these weights, in its cheapest exact form."""
    with torch.device('meta'):  # no time or random numbers go into a start that is about to be replaced
        model = MODELS.build(description)
    model.load_state_dict(weights, assign=True)
    model.float().fuse()
    model.to(device).use_memory_format(best_memory_format(device))
    return model


class TorchNetwork:
    def __init__(self, path: Path, device: str | None = None, threads: int | None = None) -> None:
        chosen = choose_device(device)
        use_threads(threads)
        checkpoint = Checkpoint.load(path)
        self.info = checkpoint.info
        self.model = inference_model(checkpoint.model, checkpoint.state_dict, chosen)

    @torch.inference_mode()
    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        images = self.model.data_preprocessor({'inputs': [torch.from_numpy(pixels).permute(2, 0, 1)]})['inputs']
        boxes, scores = self.model.dense(images)
        return boxes[0].cpu().numpy(), scores[0].cpu().numpy()
