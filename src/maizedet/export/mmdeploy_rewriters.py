"""What mmdeploy traces in place of our detector's ``forward``. A deploy config names this module."""

from typing import Any

import torch
from mmdeploy.core import FUNCTION_REWRITER
from mmdeploy.utils import get_codebase_config
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from torch import Tensor


@FUNCTION_REWRITER.register_rewriter('maizedet.models.detector.YOLODetector.forward')
def best_candidates(self: Any, inputs: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """``dets`` and ``labels`` of the best pairs of cell and class. No NMS is run: ONNX has none for angles."""
    wanted = get_codebase_config(FUNCTION_REWRITER.get_context().cfg)['post_processing']['pre_top_k']
    boxes, scores = self.dense(inputs)
    pairs = scores.flatten(1)
    count = torch.minimum(torch.as_tensor(pairs.shape[1]), torch.tensor(wanted))
    best, places = torch.topk(pairs, count, dim=1)  # type: ignore[arg-type]
    cells = torch.div(places, self.head.num_classes, rounding_mode='trunc')
    boxes = boxes.gather(1, cells[..., None].expand(-1, -1, 4 + self.head.coder.oriented))
    boxes = boxes if self.head.coder.oriented else bbox_cxcywh_to_xyxy(boxes)
    return torch.cat((boxes, best[..., None]), dim=2), places - cells * self.head.num_classes
