"""An exported file as a network for ``Predictor``."""

import json
from copy import copy
from dataclasses import fields
from pathlib import Path

import numpy as np
import onnxruntime

from maizedet.core.boxes import from_xyxy
from maizedet.core.errors import UserError
from maizedet.core.files import check_size
from maizedet.core.progress import log

from .board import thread_count
from .model_info import ModelInfo, check_format_version

METADATA_KEY, FORMAT_VERSION = 'maizedet', 1
MAX_BYTES = 2 << 30
OUTPUTS, MMDEPLOY_OUTPUTS = ['boxes', 'scores'], ['dets', 'labels']
YOLO_INPUT, YOLO_OUTPUTS = 'images', ['output0']
# The graph computes this and does not list it as an output, so that a user's own code still gets two.
FEATURES = 'pooled_features'
# Field numbers in onnx.proto.
MODEL_GRAPH, GRAPH_OUTPUT, NODE_OUTPUT, VALUE_NAME = 7, 12, 2, 1


def open_session(model: bytes, threads: int | None = None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 4  # errors are raised as well
    # Idle threads would otherwise spin between photos, and take the cores from decoding.
    options.add_session_config_entry('session.force_spinning_stop', '1')
    return onnxruntime.InferenceSession(model, options, providers=['CPUExecutionProvider'])


def _protobuf_field(number: int, content: bytes) -> bytes:
    """For content of under 128 bytes."""
    return bytes((number << 3 | 2, len(content))) + content


def _with_feature_output(model: bytes) -> bytes:
    """Protobuf merges a message with one that is appended to it, so this needs no ``onnx`` package on the board."""
    if _protobuf_field(NODE_OUTPUT, FEATURES.encode()) not in model:
        return model
    output = _protobuf_field(GRAPH_OUTPUT, _protobuf_field(VALUE_NAME, FEATURES.encode()))
    return model + _protobuf_field(MODEL_GRAPH, output)


def _as_batch(pixels: np.ndarray) -> np.ndarray:
    return pixels.transpose(2, 0, 1)[None] / np.float32(255)


class OnnxNetwork:
    """``content`` stands in for the file, which then only names it."""

    def __init__(self, path: Path, threads: int | None = None, content: bytes | None = None) -> None:
        self.threads = thread_count(threads)
        if content is None:
            check_size(path, path.stat().st_size, MAX_BYTES)
        try:
            self._content = _with_feature_output(path.read_bytes() if content is None else content)
            self.session = open_session(self._content, self.threads)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise UserError(f'{path} is not an ONNX model, or is damaged or cut short ({error})') from None
        self.path, outputs = path, [output.name for output in self.session.get_outputs()]
        metadata = self.session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in metadata or outputs not in (
            OUTPUTS,
            [*OUTPUTS, FEATURES],
            MMDEPLOY_OUTPUTS,
            YOLO_OUTPUTS,
        ):
            raise UserError(f'{path} was not written by `maizedet export`, so its outputs are not known')
        try:
            described = json.loads(metadata[METADATA_KEY])
            check_format_version(path, described['format_version'], FORMAT_VERSION)
            beside = {field.name: described[field.name] for field in fields(ModelInfo) if field.name in described}
            self.info, self.precision = (
                ModelInfo.from_dict({**described['info'], **beside}),
                str(described['precision']),
            )
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise UserError(f'{path}: its description is not valid ({type(error).__name__}: {error})') from None
        self.from_mmdeploy, self.in_yolo_layout = outputs == MMDEPLOY_OUTPUTS, outputs == YOLO_OUTPUTS
        self._shared_sessions: dict[int, onnxruntime.InferenceSession] = {}
        self._warn_of_limit = not described.get('all_candidates')

    def shared_by(self, callers: int) -> 'OnnxNetwork':
        """The same network for so many threads at once. It leaves each of them a core."""
        if callers not in self._shared_sessions:
            self._shared_sessions[callers] = open_session(self._content, self.threads - callers + 1)
        shared = copy(self)
        shared.session = self._shared_sessions[callers]
        return shared

    def __call__(self, pixels: np.ndarray, score_thr: float) -> tuple[np.ndarray, ...]:
        if self.from_mmdeploy:
            return self._run_mmdeploy_graph(pixels, score_thr)
        if self.in_yolo_layout:
            return self._run_yolo_graph(pixels)
        return tuple(self.session.run(None, {'image': pixels, 'score_thr': np.array(score_thr, np.float32)}))

    def _run_yolo_graph(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = self.session.run(None, {YOLO_INPUT: _as_batch(pixels)})[0][0].T
        sides, scores, angles = np.hsplit(cells, (4, 4 + len(self.info.classes)))
        return np.hstack((sides, angles)), scores

    def _run_mmdeploy_graph(self, pixels: np.ndarray, score_thr: float) -> tuple[np.ndarray, np.ndarray]:
        (dets,), (labels,) = self.session.run(None, {'input': _as_batch(pixels)})
        passing = dets[:, -1] >= score_thr
        if self._warn_of_limit and passing.all():
            self._warn_of_limit = False
            log.warning(
                f'{self.path} gives only its best {len(dets)} candidates, and all of them pass the threshold, so '
                'objects may be missed. Export it again with pre_top_k=-1, as in the shipped deploy configs'
            )
        dets, labels = dets[passing], labels[passing]
        scores = np.full((len(dets), len(self.info.classes)), -1, np.float32)
        scores[np.arange(len(dets)), labels] = dets[:, -1]
        return dets[:, :5] if self.info.oriented else from_xyxy(dets[:, :4])[:, :4], scores
