"""What our transforms share."""

from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.structures.bbox import BaseBoxes, HorizontalBoxes, get_box_tensor
from mmrotate.structures.bbox import RotatedBoxes
from torch import Tensor

from maizedet.core.boxes import from_corners, from_xyxy, to_le90, to_xyxy

Results = dict[str, Any]


class PureTransform(BaseTransform):
    """Changes nothing in place and uses no global random state, so photos can be cached and prepared in threads."""

    @staticmethod
    def rng(results: Results) -> np.random.Generator:
        """The sample's own generator. Another library's dataset gives none, and seeds NumPy's global one."""
        return results.get('rng') or np.random.default_rng(np.random.randint(2**31))


def to_array(bboxes: BaseBoxes | Tensor | np.ndarray) -> np.ndarray:
    """Any of MMDetection's or MMRotate's kinds of boxes as our (N, 5) array."""
    boxes = bboxes.astype(float) if isinstance(bboxes, np.ndarray) else get_box_tensor(bboxes).cpu().double().numpy()
    if boxes.shape[1] == 8:
        return from_corners(boxes.reshape(-1, 4, 2))
    return boxes.copy() if boxes.shape[1] == 5 else from_xyxy(boxes)


def to_bboxes(boxes: np.ndarray, oriented: bool) -> BaseBoxes:
    """Our (N, 5) array as ``RotatedBoxes`` in ``le90``, or as ``HorizontalBoxes``."""
    kind, values = (RotatedBoxes, to_le90(boxes)) if oriented else (HorizontalBoxes, to_xyxy(boxes))
    return kind(torch.from_numpy(values.astype(np.float32)), clone=False)


def is_oriented(bboxes: BaseBoxes | Tensor | np.ndarray) -> bool:
    return bboxes.shape[1] > 4
