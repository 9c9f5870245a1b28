"""A checkpoint as a network for ``Predictor``."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from maizedet.core.nested import of_type
from maizedet.hardware import choose_device, use_best_memory_format, use_threads
from maizedet.models.base_detector import BaseDetector
from maizedet.models.openmmlab import OpenMMLabDetector
from maizedet.runtime import ModelInfo
from maizedet.runtime.feature_summary import Features

from .description import Description, build, class_count, detection_cap, is_all_ours, is_oriented, nms_iou
from .format import Checkpoint


def inference_model(description: Description, weights: dict[str, Tensor], device: torch.device) -> Any:
    """The described model with these weights, in its cheapest exact form."""
    # Our own layers keep every tensor in their state, so no time need go into weights that are about to be replaced.
    stateless = is_all_ours(description) and not of_type(description, 'TimmBackbone')
    with torch.device('meta') if stateless else torch.random.fork_rng(devices=[]):
        model = build(description)
    model.load_state_dict(weights, assign=stateless)
    if not isinstance(model, BaseDetector):
        facts = class_count(description), is_oriented(description), nms_iou(description), detection_cap(description)
        model = OpenMMLabDetector(model, *facts)
    model.float().fuse()
    use_best_memory_format(model.to(device))
    return model


def measured(model: Any, info: ModelInfo) -> ModelInfo:
    """With the parameters of this inference form, and its dense work on a square of its input size."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model.dense(torch.zeros(1, 3, info.img_size, info.img_size, device=model.data_preprocessor.device))
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return replace(info, parameters=parameters, gflops=round(counter.get_total_flops() / 1e9, 3))


def network_outputs(model: Any, info: ModelInfo, image: Tensor, score_thr: Tensor | float) -> tuple[Tensor, ...]:
    """What a ``Network`` gives, and an export holds."""
    if info.feature_summary:
        boxes, scores, *groups = model.candidates_and_features(image, score_thr, info.padding)
        return boxes, scores, torch.cat(groups)
    return model.candidates(image, score_thr)


@torch.inference_mode()
def pooled_features(model: Any, info: ModelInfo, pixels: np.ndarray) -> Features:
    """What a letterboxed RGB image looks like to a model in its inference form."""
    image = torch.from_numpy(pixels).to(model.data_preprocessor.device)
    return [group.cpu().numpy() for group in model.pooled_features(image, info.padding)]


class ModelNetwork:
    """For a model in its inference form."""

    def __init__(self, model: Any, info: ModelInfo) -> None:
        self.model, self.info = model, info
        self.device, self.threads = model.data_preprocessor.device, torch.get_num_threads()

    @torch.inference_mode()
    def __call__(self, pixels: np.ndarray, score_thr: float) -> tuple[np.ndarray, ...]:
        outputs = network_outputs(self.model, self.info, torch.from_numpy(pixels).to(self.device), score_thr)
        return tuple(output.cpu().numpy() for output in outputs)

    def features(self, pixels: np.ndarray) -> Features:
        """A letterboxed RGB image's pooled features, whether or not the model has a summary of them."""
        return pooled_features(self.model, self.info, pixels)


class TorchNetwork(ModelNetwork):
    def __init__(self, path: Path, device: str | None = None, threads: int | None = None) -> None:
        chosen = choose_device(device)
        use_threads(threads)
        checkpoint = Checkpoint.load(path)
        self.description = checkpoint.model
        super().__init__(inference_model(checkpoint.model, checkpoint.state_dict, chosen), checkpoint.info)
