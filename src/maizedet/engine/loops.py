"""Validation and testing of the model as a checkpoint would hold it."""

from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine.dist import broadcast
from mmengine.runner import Runner, TestLoop, ValLoop

from maizedet.checkpoints.network import ModelNetwork, inference_model
from maizedet.core.nested import value_at
from maizedet.core.postprocess import SCORE_FLOOR
from maizedet.metrics.evaluation import FALLBACK_THRESHOLD
from maizedet.metrics.running import limit_for
from maizedet.models.instances import as_instances
from maizedet.registry import LOOPS
from maizedet.runtime import ModelInfo
from maizedet.runtime.tiles import detect_in_tiles

from .hooks.lookup import bare_model, description_of


class _FusedEvaluation:
    """Runs the weights in their inference form and in float32, so the figures are those that ``test`` will give."""

    runner: Runner
    dataloader: Any
    evaluator: Any
    stage: str

    def __init__(self, runner: Runner, dataloader: Any, evaluator: Any) -> None:
        super().__init__(runner, dataloader, evaluator)  # type: ignore[call-arg]

    @torch.no_grad()
    def run_iter(self, idx: int, data_batch: Any) -> None:
        if idx == 0:  # by now a weight average has put its weights into the model
            self.model = self._inference_model()
        self.runner.call_hook(f'before_{self.stage}_iter', batch_idx=idx, data_batch=data_batch)
        tile = value_at(self.runner.cfg._cfg_dict, 'train_dataloader.dataset.tile')
        if isinstance(tile, int):
            outputs = [self._in_tiles(sample, tile) for sample in data_batch['data_samples']]
        else:
            outputs = self.model.validate(**self.model.data_preprocessor(data_batch))
        self.evaluator.process(data_samples=outputs, data_batch=data_batch)
        self.runner.call_hook(f'after_{self.stage}_iter', batch_idx=idx, data_batch=data_batch, outputs=outputs)

    def _in_tiles(self, sample: DetDataSample, tile: int) -> DetDataSample:
        """Just as ``predict`` will take the photo."""
        dataset, model = self.dataloader.dataset, self.model
        classes = list(dataset.metainfo['classes'])
        info = ModelInfo(
            classes, model.oriented, dataset.img_size, model.nms_iou, FALLBACK_THRESHOLD, padding=dataset.padding
        )
        with sample.photo.raster(dataset.img_size / tile) as raster:
            tiled = detect_in_tiles(ModelNetwork(model, info), raster, tile, SCORE_FLOOR, model.max_detections)
        sample.pred_instances = as_instances(*tiled.detections, model.oriented)
        return sample

    def _inference_model(self) -> Any:
        trained = bare_model(self.runner)
        weights = {name: value.clone() for name, value in trained.state_dict().items()}
        for value in weights.values() if self.runner.distributed else ():
            broadcast(value)  # each process has BatchNorm statistics of its own, and the first one's are saved
        model = inference_model(description_of(self.runner), weights, trained.data_preprocessor.device)
        model.max_detections = limit_for(self.dataloader.dataset.photos)
        return model


@LOOPS.register_module()
class FusedValLoop(_FusedEvaluation, ValLoop):
    stage = 'val'


@LOOPS.register_module()
class FusedTestLoop(_FusedEvaluation, TestLoop):
    """A test dataset that states no size or padding takes those of validation."""

    stage = 'test'

    def __init__(self, runner: Runner, dataloader: Any, evaluator: Any) -> None:
        validation = value_at(runner.cfg.to_dict(), 'val_dataloader.dataset', {})
        inherited = {key: validation[key] for key in ('img_size', 'padding') if key in validation}
        super().__init__(runner, {**dataloader, 'dataset': {**inherited, **dataloader['dataset']}}, evaluator)
