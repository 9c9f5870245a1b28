"""The few mmcv operators that work without compiling, served by torchvision and our own geometry."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from maizedet.core import nms as suppression
from maizedet.core.boxes import to_corners
from maizedet.core.errors import UserError
from maizedet.core.iou import intersection_areas, intersection_matrix

from . import roi_align


def _boxes(tensor: Tensor) -> np.ndarray:
    return tensor.detach()[:, :5].cpu().double().numpy()


def nms(boxes: Tensor, scores: Tensor, *, iou_threshold: float, offset: int) -> Tensor:
    from torchvision.ops import nms as axis_aligned_nms

    return axis_aligned_nms(boxes.float() + boxes.new_tensor([0, 0, offset, offset]), scores.float(), iou_threshold)


def nms_rotated(
    boxes: Tensor, scores: Tensor, order: Tensor, ordered: Tensor, labels: Any, iou_threshold: float, multi_label: bool
) -> Tensor:
    classes = boxes[:, 5].cpu().long().numpy() if multi_label else None
    kept = suppression.nms(_boxes(boxes), scores.detach().cpu().double().numpy(), iou_threshold, classes)
    return torch.from_numpy(kept).to(boxes.device)


def box_iou_rotated(first: Tensor, second: Tensor, out: Tensor, *, mode_flag: int, aligned: bool) -> None:
    boxes, others = _boxes(first), _boxes(second)
    shared = (intersection_areas if aligned else intersection_matrix)(to_corners(boxes), others)
    areas = boxes[:, 2] * boxes[:, 3] if aligned else boxes[:, 2:3] * boxes[:, 3:4]
    whole = areas if mode_flag == 1 else areas + others[:, 2] * others[:, 3] - shared
    out.copy_(torch.from_numpy(shared / np.maximum(whole, 1e-14)).view_as(out))


def sort_vertices(vertices: Tensor, mask: Tensor, num_valid: Tensor) -> Tensor:
    """Nine indices round each overlap of two boxes: its corners in turn, and then the first again and again."""
    angles = torch.atan2(vertices[..., 1], vertices[..., 0]).masked_fill(~mask, torch.inf)
    angles, order = angles.sort(dim=2)
    ring = vertices.take_along_dim(order[..., None], dim=2)
    repeated = F.pad((ring[:, :, 1:] - ring[:, :, :-1]).norm(dim=3) < 1e-4, (1, 0))
    unwanted, places = (repeated | ~angles.isfinite()).byte().sort(dim=2, stable=True)
    corners = torch.where(unwanted.bool(), order[..., :1], order.gather(2, places))[..., :8]
    return torch.cat((corners, order[..., :1]), dim=2).int()


def _focal_losses(logits: Tensor, labels: Tensor, weights: Tensor, gamma: float, alpha: float) -> Tensor:
    """A label that equals the number of classes is the background."""
    from torchvision.ops import sigmoid_focal_loss

    targets = F.one_hot(labels, logits.shape[1] + 1)[:, :-1].to(logits.dtype)
    losses = sigmoid_focal_loss(logits, targets, alpha, gamma)
    return losses * weights[labels, None] if weights.numel() else losses


def focal_loss_forward(logits: Tensor, labels: Tensor, weights: Tensor, out: Tensor, **settings: float) -> None:
    """MMDetection calls this pair only on a GPU."""
    out.copy_(_focal_losses(logits, labels, weights, **settings))


def focal_loss_backward(logits: Tensor, labels: Tensor, weights: Tensor, out: Tensor, **settings: float) -> None:
    with torch.enable_grad():
        leaf = logits.detach().requires_grad_()
        out.copy_(torch.autograd.grad(_focal_losses(leaf, labels, weights, **settings).sum(), leaf)[0])


SERVED: dict[str, Callable[..., Any]] = {
    'nms': nms,
    'nms_rotated': nms_rotated,
    'box_iou_rotated': box_iou_rotated,
    'roi_align_forward': roi_align.forward,
    'roi_align_backward': roi_align.backward,
    'roi_align_rotated_forward': roi_align.rotated_forward,
    'roi_align_rotated_backward': roi_align.rotated_backward,
    'sigmoid_focal_loss_forward': focal_loss_forward,
    'sigmoid_focal_loss_backward': focal_loss_backward,
    'diff_iou_rotated_sort_vertices_forward': sort_vertices,
}


class Extension(ModuleType):
    """Answers every operator's name, as mmcv checks them all on import. One that is not served fails when called."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith('__'):
            raise AttributeError(name)

        def missing(*args: Any, **kwargs: Any) -> NoReturn:
            raise UserError(
                f"mmcv's operator {name} needs a compiled mmcv. With a C++ compiler, run: "
                'pip install --force-reinstall --no-deps --no-build-isolation --no-cache-dir onedl-mmcv'
            )

        return SERVED.get(name, missing)
