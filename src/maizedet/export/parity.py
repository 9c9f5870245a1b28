"""Whether an exported graph finds the boxes that PyTorch finds."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from maizedet.core.boxes import to_corners
from maizedet.core.errors import UserError
from maizedet.core.postprocess import place_boxes, select_boxes
from maizedet.labels import Photo
from maizedet.runtime import Network
from maizedet.synthetic.rows import render_rows

# Far above rounding, which binary attention magnifies, and below anything that a user would see.
PIXELS, SCORE = 1.0, 0.01
COMPARED, REAL_PHOTOS = 50, 4


def parity_photos(photos: list[Photo], img_size: int) -> list[tuple[str, np.ndarray]]:
    """A few of the photos by name, and a synthetic one of each orientation."""
    named = [(photo.name, photo.pixels(img_size)) for photo in photos[:REAL_PHOTOS]]
    rows = render_rows(np.random.default_rng(0))[0]
    return [*named, ('a synthetic landscape photo', rows), ('a synthetic portrait photo', rows[:, :250])]


@torch.inference_mode()
def check_parity(model: Any, network: Network, photos: Iterable[tuple[str, np.ndarray]]) -> float:
    """Gives the largest gap between corners, in pixels of the input, for the best final boxes of each photo.

    The model runs in its dense form. Each side's final boxes are looked for among all of the other's candidates, since
    rounding may decide which of two equals survives NMS.
    """
    info, worst = network.info, 0.0
    for name, pixels in photos:
        letterbox = info.letterbox((pixels.shape[1], pixels.shape[0]))
        pixels = letterbox.apply(pixels)
        boxes, scores = (part[0].numpy() for part in model.dense(torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255))
        floor = float(np.sort(scores, axis=None)[-min(COMPARED, scores.size)])  # never so high that nothing is compared
        exported_boxes, exported_scores, *_ = network(pixels, floor / 2)
        sides = (boxes, scores), (exported_boxes, exported_scores)
        for (one, other), owner in zip((sides, sides[::-1]), ('PyTorch', 'the export'), strict=True):
            pool, pool_scores, pool_labels = place_boxes(*other, letterbox, floor / 2)
            pool_corners = to_corners(pool)
            for box, score, label in zip(*select_boxes(*one, letterbox, floor, info.nms_iou, COMPARED), strict=True):
                alike = pool_corners[(pool_labels == label) & (abs(pool_scores - score) <= SCORE)]
                gaps = np.linalg.norm(alike[:, :, None] - to_corners(box[None])[0], axis=3).min(axis=2).max(axis=1)
                gap = gaps.min(initial=np.inf) * letterbox.scale
                if gap > PIXELS:
                    raise UserError(
                        f'the export differs from PyTorch, so no file was written: on {name}, only {owner} finds '
                        f'{info.classes[label]} at ({box[0]:.0f}, {box[1]:.0f}) with score {score:.3f}'
                    )
                worst = max(worst, gap)
    return worst
