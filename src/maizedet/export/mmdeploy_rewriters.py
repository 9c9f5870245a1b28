"""What mmdeploy traces in place of our detector's ``forward``. A deploy config names this module."""

from typing import Any

import torch
from mmdeploy.core import FUNCTION_REWRITER
from mmdeploy.utils import get_codebase_config
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from torch import Tensor


@FUNCTION_REWRITER.register_rewriter('maizedet.models.detector.YOLODetector.forward')
def best_candidates(self: Any, inputs: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """``dets`` and ``labels`` of the pairs of cell and class, best first. No NMS is run: ONNX has none for angles."""
    top_k = get_codebase_config(FUNCTION_REWRITER.get_context().cfg)['post_processing']['pre_top_k']
    boxes, scores = self.dense(inputs)
    pairs = scores.flatten(1)
    count = torch.as_tensor(pairs.shape[1])
    if top_k > 0:
        count = torch.minimum(count, torch.tensor(top_k))
    best, places = torch.topk(pairs, count, dim=1)  # type: ignore[arg-type]
    cells = torch.div(places, self.num_classes, rounding_mode='trunc')
    boxes = boxes.gather(1, cells[..., None].expand(-1, -1, 4 + self.oriented))
    boxes = boxes if self.oriented else bbox_cxcywh_to_xyxy(boxes)
    return torch.cat((boxes, best[..., None]), dim=2), places - cells * self.num_classes
