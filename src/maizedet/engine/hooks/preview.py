"""A picture of what the network is shown."""

from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner

from maizedet.core.boxes import to_corners
from maizedet.datasets.packing import instance_boxes
from maizedet.registry import HOOKS
from maizedet.reports.drawing import contact_sheet, draw_boxes, save_drawing

from ..folder import BATCH

MOST_TILES = 16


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
            corners = to_corners(instance_boxes(sample.gt_instances))
            tiles.append(draw_boxes(image.permute(1, 2, 0).numpy(), corners, names, classes))
        save_drawing(contact_sheet(tiles), Path(runner.work_dir, BATCH))
