"""A picture of what the network is shown."""

from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner

from maizedet.core.boxes import to_corners
from maizedet.core.held_files import despite_held_files
from maizedet.datasets.base_transform import to_array
from maizedet.registry import HOOKS
from maizedet.reports.drawing import contact_sheet, draw_boxes, save_drawing

BATCH, MOST_TILES = 'batch.jpg', 16


@HOOKS.register_module()
class BatchPreviewHook(Hook):
    """Draws the first augmented batch with its boxes."""

    @master_only
    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if runner.iter > 0:
            return
        classes, tiles = runner.train_dataloader.dataset.metainfo['classes'], []
        for image, sample in zip(data_batch['inputs'][:MOST_TILES], data_batch['data_samples'], strict=False):
            names = [classes[label] for label in sample.gt_instances.labels.tolist()]
            corners = to_corners(to_array(sample.gt_instances.bboxes))
            tiles.append(
                draw_boxes(image.flip(0).permute(1, 2, 0).byte().contiguous().numpy(), corners, names, classes)
            )
        # MMDetection's pipelines give several sizes.
        largest: np.ndarray = np.max([tile.shape for tile in tiles], axis=0)
        tiles = [np.pad(tile, [(0, gap) for gap in largest - tile.shape], constant_values=255) for tile in tiles]
        with despite_held_files():
            save_drawing(contact_sheet(tiles), Path(runner.work_dir, BATCH))
