"""Tracing a model into an ONNX graph that describes itself."""

import io
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from maizedet.checkpoints.network import network_outputs
from maizedet.core.letterbox import PAD_COLOUR, SIZE_MULTIPLE
from maizedet.core.postprocess import SAME_OBJECT_IOU
from maizedet.runtime import ModelInfo
from maizedet.runtime.onnx_network import FEATURES, FORMAT_VERSION, METADATA_KEY, OUTPUTS

# Modest, so that the file loads in the older runtimes that boards tend to have.
OPSET = 17

PREPROCESSING = (
    'Apply the EXIF orientation, and scale its long side to info.img_size, keeping its shape. Centre it on grey '
    f'({PAD_COLOUR}), with at least info.margin pixels on each side, in the smallest rectangle whose sides are '
    f'multiples of {SIZE_MULTIPLE}: the smallest such square if info.square.'
)
ANGLE = 'If info.oriented, an angle follows: that of side w, in radians, clockwise.'
POSTPROCESSING = (
    'Keep each class whose score reaches info.score_thr, and run greedy NMS by class at info.nms_iou. For one class '
    f'an object, then run it between the boxes of different classes, at {SAME_OBJECT_IOU}.'
)
TENSORS = {
    'image': 'uint8 (height, width, 3), RGB.',
    'score_thr': 'float32 scalar. Only cells with a score from it are returned.',
    'boxes': f'(cells, 4 or 5): cx, cy, w, h in pixels of the input. {ANGLE}',
    'scores': '(cells, classes), from 0 to 1, in the order of info.classes.',
    'input': 'float32 (batch, 3, height, width), RGB divided by 255.',
    'dets': f'(batch, N, 5) as x1, y1, x2, y2, score, or (batch, N, 6) as cx, cy, w, h, angle, score. {ANGLE}',
    'labels': '(batch, N): positions in info.classes.',
    'images': 'float32 (1, 3, side, side), RGB divided by 255.',
    'output0': f'(1, 4 + classes, cells): cx, cy, w, h in pixels of the input, and then the scores. {ANGLE}',
}
# A board with the first release refuses any other key in `info`, so the others are stored beside it.
FIRST_INFO_KEYS = (
    *('classes', 'oriented', 'img_size', 'nms_iou', 'score_thr', 'synthetic', 'trained_on', 'validated_on'),
    *('margin', 'square', 'start', 'epochs', 'parameters', 'gflops'),
)


class _Candidates(nn.Module):
    def __init__(self, model: Any, info: ModelInfo) -> None:
        super().__init__()
        self.model, self.info = model, info

    def forward(self, image: Tensor, score_thr: Tensor) -> tuple[Tensor, ...]:
        return network_outputs(self.model, self.info, image, score_thr)


@contextmanager
def quiet_tracing() -> Iterator[None]:
    """The tracer warns of each constant, and of its own age. Comparing the boxes is what shows a faithful trace."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter('ignore')
        yield


def traced(
    module: nn.Module,
    example: tuple[Tensor, ...],
    inputs: list[str],
    outputs: list[str],
    dynamic_axes: dict[str, dict[int, str]] | None = None,
) -> onnx.ModelProto:
    """By the TorchScript exporter, which takes seconds where dynamo's takes a minute."""
    buffer = io.BytesIO()
    with quiet_tracing():
        torch.onnx.export(
            module.eval(),
            example,
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=inputs,
            output_names=outputs,
            dynamic_axes=dynamic_axes,
        )
    return onnx.load_from_string(buffer.getvalue())


def trace(model: Any, info: ModelInfo) -> onnx.ModelProto:
    """A fused model's graph, for an input of any size."""
    graph = traced(
        _Candidates(model, info),
        (torch.zeros(96, 160, 3, dtype=torch.uint8), torch.tensor(0.0)),
        ['image', 'score_thr'],
        OUTPUTS + [FEATURES] * bool(info.feature_summary),
        {'image': {0: 'height', 1: 'width'}, **{name: {0: 'cells'} for name in OUTPUTS}},
    )
    del graph.graph.output[len(OUTPUTS) :]
    return graph


def described(graph: onnx.ModelProto, info: ModelInfo, precision: str, all_candidates: bool = True) -> bytes:
    """The file's content, with all that a reader needs to run it and to understand its outputs.

    ``all_candidates`` is false for a graph that gives only a fixed number of its best.
    """
    stored = info.to_dict()
    beside = {key: stored.pop(key) for key in list(stored) if key not in FIRST_INFO_KEYS}
    description = {
        'format_version': FORMAT_VERSION,
        'precision': precision,
        'all_candidates': all_candidates,
        'preprocessing': PREPROCESSING,
        'tensors': {tensor.name: TENSORS[tensor.name] for tensor in (*graph.graph.input, *graph.graph.output)},
        'postprocessing': POSTPROCESSING,
        'info': stored,
        **beside,
    }
    others = {entry.key: entry.value for entry in graph.metadata_props}
    onnx.helper.set_model_props(graph, {**others, METADATA_KEY: json.dumps(description)})
    graph.producer_name = 'maizedet'
    for node in graph.graph.node:
        node.doc_string = ''  # stack traces, with this machine's paths
    standard = [entry for entry in graph.opset_import if entry.domain == '']
    del graph.opset_import[:]
    graph.opset_import.extend(standard)
    onnx.checker.check_model(graph)  # which now refuses any operator that is not standard
    return graph.SerializeToString()
