"""MMDetection's and MMRotate's detectors, as our validation and prediction see them."""

import warnings
from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.core.postprocess import SCORE_FLOOR
from maizedet.core.progress import log

from .base_detector import BaseDetector
from .heads import AxisAlignedCoder, OrientedCoder

# MMDetection's point generator causes it, and no user can act on it.
warnings.filterwarnings('ignore', 'torch.meshgrid: in an upcoming release')


class OpenMMLabDetector(BaseDetector):
    """Gives the final boxes of a built ``network`` in the form of a dense output. It is not for training."""

    def __init__(self, network: Any, num_classes: int, oriented: bool, nms_iou: float, limit: int | None) -> None:
        """``limit`` is the most boxes that the network gives for an image."""
        super().__init__(network.data_preprocessor)
        self.network, self.limit = network, limit
        self.num_classes, self.oriented, self.nms_iou = num_classes, oriented, nms_iou
        self.coder = OrientedCoder() if oriented else AxisAlignedCoder()
        head = getattr(network, 'bbox_head', None)
        if head is not None and not hasattr(head, 'loss_cls'):
            head.loss_cls = None  # prediction reads it, though SSDHead never sets it

    @property
    def backbone(self) -> nn.Module:
        return self.network.backbone

    def loss(self, inputs: Tensor, data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        return self.network.loss(inputs, data_samples)

    def decode(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        shapes = dict.fromkeys(('img_shape', 'pad_shape', 'ori_shape', 'batch_input_shape'), tuple(inputs.shape[2:]))
        samples = [DetDataSample(metainfo={**shapes, 'scale_factor': (1.0, 1.0)}) for _ in inputs]
        predicted = [sample.pred_instances for sample in self.network.predict(inputs, samples, rescale=False)]
        boxes, scores = zip(*(self._padded(one, max(map(len, predicted))) for one in predicted), strict=True)
        return torch.stack(boxes), torch.stack(scores)

    def candidates(self, pixels: Tensor, score_thr: Tensor | float) -> tuple[Tensor, Tensor]:
        boxes, scores = super().candidates(pixels, score_thr)
        if score_thr > SCORE_FLOOR and len(boxes) == self.limit and scores.amax(dim=1).min() >= score_thr:
            log.warning(f"a photo has more objects than the {self.limit} that this model's max_per_img lets it report")
        return boxes, scores

    def _padded(self, predicted: InstanceData, length: int) -> tuple[Tensor, Tensor]:
        """Rows of zeros fill each image up to one length. Having no size, they are never reported."""
        padding = 0, 0, 0, length - len(predicted)
        boxes = self.coder.to_targets(get_box_tensor(predicted.bboxes).reshape(-1, 4 + self.oriented))
        chosen = F.one_hot(predicted.labels.long(), self.num_classes).bool()
        return F.pad(boxes, padding), F.pad(torch.where(chosen, predicted.scores[:, None], -1), padding)
