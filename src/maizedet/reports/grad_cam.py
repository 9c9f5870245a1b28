"""Grad-CAM (Selvaraju et al., 2017) for a detector with several levels."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from maizedet.core.letterbox import Letterbox


def grad_cam(model: Any, pixels: np.ndarray, letterbox: Letterbox, score_thr: float) -> np.ndarray:
    """What in the neck's maps raises the scores that pass, or else the best one. From 0 to 1, at the scaled size.

    Each level's map is weighted by its own gradients, and the levels are summed.
    """
    images = model.as_inputs(torch.from_numpy(letterbox.apply(pixels)).to(model.data_preprocessor.device))
    with torch.no_grad():
        levels = [level.requires_grad_() for level in model.extract_feat(images)]
    scores = model.bbox_head.gather(model.bbox_head(levels)).class_logits.sigmoid().amax(dim=2)
    gradients = torch.autograd.grad(scores[scores >= scores.max().clamp(max=score_thr)].sum(), levels)
    maps = [
        (gradient.mean(dim=(2, 3), keepdim=True) * level.detach()).sum(dim=1, keepdim=True).relu() * level[0, 0].numel()
        for gradient, level in zip(gradients, levels, strict=True)
    ]
    heat = sum(F.interpolate(level, images.shape[2:], mode='bilinear') for level in maps)[0, 0].cpu().numpy()  # type: ignore[index]
    (left, top), (width, height) = letterbox.offset, letterbox.scaled_size
    heat = heat[top : top + height, left : left + width]
    return heat / max(heat.max(), 1e-12)
