"""The dense, fixed-shape graph that tools for YOLO11 expect, and the file with which X-AnyLabeling loads it."""

import hashlib
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import onnxruntime
import torch
import yaml
from torch import Tensor, nn

from maizedet.core.files import starts_with
from maizedet.core.letterbox import SIZE_MULTIPLE
from maizedet.runtime import ModelInfo
from maizedet.runtime.onnx_network import YOLO_INPUT, YOLO_OUTPUTS

from .graph import traced

YAML_START = '# A custom model for X-AnyLabeling, written by maizedet export.'
is_anylabeling_yaml = starts_with(YAML_START.encode())


class _Dense(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        boxes, scores = self.model.dense(images)
        columns = (boxes[..., :4], scores, boxes[..., 4:]) if self.model.oriented else (boxes, scores)
        return torch.cat(columns, dim=2).transpose(1, 2)


def trace_yolo_layout(model: Any, info: ModelInfo) -> tuple[onnx.ModelProto, ModelInfo]:
    """The graph, and the description that fits it: it takes one square shape, and gives no features."""
    info = replace(info, square=True, feature_summary=None)
    side = info.letterbox((1, 1)).input_size[0]
    example = (torch.zeros(1, 3, side, side),)
    graph = _with_constants_folded(traced(_Dense(model), example, [YOLO_INPUT], YOLO_OUTPUTS))
    # Ultralytics takes these from the file. Its two collections are Python literals.
    settings = {
        'task': 'obb' if info.oriented else 'detect',
        'names': repr(dict(enumerate(info.classes))),
        'imgsz': repr([side, side]),
        'stride': str(SIZE_MULTIPLE),
        'batch': '1',
    }
    onnx.helper.set_model_props(graph, settings)
    return graph, info


def _with_constants_folded(graph: onnx.ModelProto) -> onnx.ModelProto:
    """OpenCV and most converters cannot work out the arithmetic on shapes that tracing leaves."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC  # adds no own operators
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    with TemporaryDirectory() as scratch:
        options.optimized_model_filepath = str(Path(scratch, 'folded.onnx'))
        onnxruntime.InferenceSession(graph.SerializeToString(), options, providers=['CPUExecutionProvider'])
        return onnx.load(options.optimized_model_filepath)


def anylabeling_yaml(graph_path: Path, content: bytes, info: ModelInfo) -> bytes:
    """For a file beside the graph. It names that by a relative path, so the two can move together."""
    settings = {
        'type': 'yolo11_obb' if info.oriented else 'yolo11',
        'name': f'maizedet-{hashlib.sha256(content).hexdigest()[:12]}',  # it refuses spaces here, which a file may have
        'display_name': graph_path.stem,
        'provider': 'maizedet',
        'model_path': graph_path.name,
        'conf_threshold': info.score_thr,
        'iou_threshold': info.nms_iou,
        'classes': info.classes,
    }
    return f'{YAML_START}\n{yaml.safe_dump(settings, sort_keys=False)}'.encode()
