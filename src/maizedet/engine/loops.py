"""Validation during training."""

from typing import Any

import torch
from mmengine.dist import broadcast
from mmengine.runner import ValLoop

from maizedet.checkpoints.network import inference_model
from maizedet.registry import LOOPS

from .hooks.weight_average import WeightAverageHook
from .runner import find_hook


@LOOPS.register_module()
class AveragedValLoop(ValLoop):
    """Scores the averaged weights in their inference form and in float32: just what ``test`` will load."""

    def run(self) -> dict[str, Any]:
        weights = find_hook(self.runner, WeightAverageHook).average
        for value in weights.values() if self.runner.distributed else ():
            broadcast(value)  # each process has BatchNorm statistics of its own, and the first one's are saved
        self.model = inference_model(self.runner.cfg.model.to_dict(), weights, self.runner.device)
        return super().run()

    @torch.no_grad()
    def run_iter(self, idx: int, data_batch: Any) -> None:
        self.runner.call_hook('before_val_iter', batch_idx=idx, data_batch=data_batch)
        outputs = self.model.validate(**self.model.data_preprocessor(data_batch))
        self.evaluator.process(data_samples=outputs, data_batch=data_batch)
        self.runner.call_hook('after_val_iter', batch_idx=idx, data_batch=data_batch, outputs=outputs)
