"""Static INT8 quantisation: which nodes, and over which ranges."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto
from onnxruntime import quantization

from maizedet.core.progress import track
from maizedet.runtime.onnx_network import open_session

from .integer_forms import STEPS, with_byte_input, with_copying_upsamples

# These only move values, which is a plain copy where both sides share a scale.
MOVERS = ('Concat', 'Resize', 'MaxPool', 'Transpose', 'Reshape')
# Below this SiLU is within 0.015 of zero, so no integer levels are spent there.
SILU_FLOOR = -6.0


class Quantiser:
    """Calibrates once, and then gives the graph with any of its ``blocks`` left in float.

    A convolution is quantised with the activation and joins that follow it. One in a module that sets ``keep_float``
    is not, and nor is anything in the box towers and decoding, where pixels and probabilities would share a scale.
    """

    def __init__(self, graph: onnx.ModelProto, model: Any, inputs: Sequence[np.ndarray]) -> None:
        self.graph, self.example = with_copying_upsamples(graph), _feed(inputs[0])
        kept = tuple(f'model.{name}.' for name, layer in model.named_modules() if getattr(layer, 'keep_float', False))
        self.blocks: dict[str, set[str]] = defaultdict(set)
        for node in self.graph.graph.node:
            if node.op_type == 'Conv' and not node.input[1].startswith(kept):
                self.blocks[_block(node)].add(node.name)
        self.ranges = self._calibrate(inputs)

    def quantised(self, in_float: Collection[str] = ()) -> onnx.ModelProto:
        nodes, copy = self._nodes(in_float), onnx.ModelProto()
        copy.CopyFrom(self.graph)
        overrides = {
            name: [{'rmin': np.array(low, np.float32), 'rmax': np.array(high, np.float32)}]
            for name, (low, high) in self._shared_ranges(nodes).items()
        }
        with TemporaryDirectory() as scratch, _without_advice():
            quantization.quantize_static(
                copy,
                Path(scratch, 'int8.onnx'),
                _OneInput(self.example),  # it insists on calibrating, though every range is given
                op_types_to_quantize=sorted({node.op_type for node in nodes}),
                nodes_to_quantize=[node.name for node in nodes],
                per_channel=True,
                reduce_range=True,  # 8-bit weights overflow on x86 without VNNI, which would then disagree with ARM
                # With signed activations, ONNX Runtime on x86 leaves in float each convolution that feeds two nodes.
                activation_type=quantization.QuantType.QUInt8,
                extra_options={'TensorQuantOverrides': overrides},
            )
            quantised = onnx.load(Path(scratch, 'int8.onnx'))
        return with_byte_input(quantised) if self._levels_are_bytes else quantised

    def _nodes(self, in_float: Collection[str] = ()) -> list[NodeProto]:
        convolutions = {name for block, names in self.blocks.items() if block not in in_float for name in names}
        nodes: list[NodeProto] = []
        integer: set[str] = set()
        for node in self.graph.graph.node:
            follows = node.op_type in ('Relu', 'Sigmoid', 'Mul', 'Add', *MOVERS) and set(_data(node)) <= integer
            # All but those of the rewrite lead into attention or the box towers.
            if node.op_type in ('Transpose', 'Reshape'):
                follows &= node.name.endswith(STEPS)
            if node.name in convolutions or follows:
                nodes.append(node)
                integer.update(node.output)
        return nodes

    def _calibrate(self, inputs: Sequence[np.ndarray]) -> dict[str, tuple[float, float]]:
        """Each tensor's range, which all but a tenth of the photos stay within."""
        nodes, probe = self._nodes(), onnx.ModelProto()
        names = list(dict.fromkeys(name for node in nodes for name in (*_data(node), *node.output)))
        probe.CopyFrom(self.graph)
        del probe.graph.output[:]
        probe.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
        session = open_session(probe.SerializeToString())
        extremes = np.array(
            [
                [(values.min(), values.max()) for values in session.run(None, _feed(pixels))]
                for pixels in track(inputs, 'calibrating')
            ]
        )
        lows, highs = np.percentile(extremes[..., 0], 10, axis=0), np.percentile(extremes[..., 1], 90, axis=0)
        ranges = dict(zip(names, zip(lows.tolist(), highs.tolist(), strict=True), strict=True))
        black, white = (session.run(names[:1], _feed(np.full_like(inputs[0], level)))[0] for level in (0, 255))
        ranges[names[0]] = float(black.min()), float(white.max())
        self._levels_are_bytes = not (np.ptp(black) or np.ptp(white)) and black.min() <= 0 < white.max()
        for node in nodes:
            if node.op_type == 'Sigmoid':
                low, high = ranges[node.input[0]]
                ranges[node.input[0]] = max(low, min(SILU_FLOOR, high - 1)), high
            elif node.op_type == 'Relu':
                ranges[node.input[0]] = ranges[node.output[0]]
        return ranges

    def _shared_ranges(self, nodes: list[NodeProto]) -> dict[str, tuple[float, float]]:
        ranges = {name: self.ranges[name] for node in nodes for name in (*_data(node), *node.output)}
        groups = {name: {name} for name in ranges}
        rectified = {node.output[0] for node in nodes if node.op_type == 'Relu'}
        for node in nodes:
            if node.op_type in ('Relu', *MOVERS):
                joined = set().union(*(groups[name] for name in (*_data(node), *node.output)))
                # A ReLU becomes nothing but its range, which must therefore start at zero.
                if node.op_type != 'Concat' or not joined & rectified or all(ranges[name][0] >= 0 for name in joined):
                    groups.update(dict.fromkeys(joined, joined))
        return {
            name: (min(ranges[other][0] for other in group), max(ranges[other][1] for other in group))
            for name, group in groups.items()
        }


def _data(node: NodeProto) -> Iterable[str]:
    return node.input[:1] if node.op_type in ('Conv', 'Resize', 'Reshape') else node.input


def _feed(pixels: np.ndarray) -> dict[str, np.ndarray]:
    return {'image': pixels, 'score_thr': np.array(1, np.float32)}


def _block(node: NodeProto) -> str:
    """The layer that a node belongs to, such as ``backbone/stage2``."""
    scopes = [scope for scope in node.name.split('/')[1:-1] if scope != 'network']
    return '/'.join(scopes[: 2 if scopes[0] in ('backbone', 'neck') else 1])


class _OneInput(quantization.CalibrationDataReader):
    def __init__(self, feed: dict[str, np.ndarray]) -> None:
        self.feeds = iter([feed])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantiser warns, through the root logger, of steps that do not apply here."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        yield
    finally:
        logging.disable(before)
