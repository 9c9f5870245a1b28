"""Finding the most of a network that can be INT8 without losing accuracy."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx

from maizedet.core.progress import track
from maizedet.core.sampling import evenly_spread
from maizedet.runtime.onnx_network import open_session

from .int8 import Quantiser

PROBES, WATCHED_CELLS = 8, 50


def trials(quantiser: Quantiser, inputs: Sequence[np.ndarray]) -> Iterator[tuple[onnx.ModelProto, list[str]]]:
    """Graphs with ever more layers left in float, and those layers: none, and then the 1, 2, 4... that suffer most."""
    yield quantiser.quantised(), []
    probes = evenly_spread(inputs, PROBES)
    wanted, layers = _all_cells(quantiser.graph, probes), set(quantiser.blocks)
    damage = {
        layer: _damage(wanted, _all_cells(quantiser.quantised(layers - {layer}), probes))
        for layer in track(sorted(layers), 'finding the layers that suffer')
    }
    ranked, count = sorted(damage, key=damage.__getitem__, reverse=True), 1
    while count < len(ranked):
        yield quantiser.quantised(ranked[:count]), ranked[:count]
        count *= 2


def _all_cells(graph: onnx.ModelProto, inputs: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
    session = open_session(graph.SerializeToString())
    return [session.run(None, {'image': pixels, 'score_thr': np.array(0, np.float32)}) for pixels in inputs]


def _damage(wanted: list[list[np.ndarray]], found: list[list[np.ndarray]]) -> float:
    """How far the best cells' scores move, and their boxes against their own size."""
    total = 0.0
    for (boxes, scores), (other_boxes, other_scores) in zip(wanted, found, strict=True):
        cells = np.argsort(scores.max(axis=1))[-WATCHED_CELLS:]
        moved = abs(other_boxes - boxes)[cells, :4].sum(axis=1) / boxes[cells, 2:4].sum(axis=1)
        total += (abs(other_scores - scores)[cells].sum(axis=1) + moved * scores[cells].max(axis=1)).sum()
    return float(total)
