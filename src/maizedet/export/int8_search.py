"""Finding the most of a network that can be INT8 without losing accuracy."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx

from maizedet.core.errors import brief, counted
from maizedet.core.progress import log, track, waiting
from maizedet.core.sampling import evenly_spread
from maizedet.core.threads import map_in_threads
from maizedet.labels import Photo
from maizedet.labels.sample_tiles import sample_inputs
from maizedet.runtime.onnx_network import OnnxNetwork, open_session

from .accuracy import INT8_LOSS, AccuracyCheck
from .graph import described
from .int8 import Quantiser

CALIBRATION_PHOTOS, PROBES, WATCHED_CELLS = 64, 8, 50


def quantise(
    graph: onnx.ModelProto, model: Any, float_network: OnnxNetwork, training: list[Photo], check: AccuracyCheck
) -> tuple[bytes, str]:
    """The first INT8 file that scores close enough to the ``float32`` form in ``check``, and a note about it."""
    info = float_network.info
    inputs = map_in_threads(
        lambda photo: info.letterbox(photo.size).apply(photo.pixels(info.img_size)),
        sample_inputs(training, info.tile, info.img_size, CALIBRATION_PHOTOS),
        'decoding photos',
    )
    for quantised, in_float in trials(Quantiser(graph, model, inputs), inputs):
        content = described(quantised, info, 'int8')
        check.score('int8', OnnxNetwork(float_network.path, float_network.threads, content))
        loss = check.points('float32') - check.points('int8')
        if loss <= INT8_LOSS:
            if check.figures['int8']['ms'] > check.figures['float32']['ms']:
                log.warning(
                    'INT8 is slower than float32 on this machine; compare both on the board with `maizedet bench`'
                )
            left = f', leaving {brief(in_float, 8)} in float' if in_float else ''
            return content, f'INT8 was calibrated on {len(inputs)} training photos{left}\n{check.int8_verdict()}'
        log.info(f'with {counted(len(in_float), "more layer")} in float, INT8 loses {loss:.1f} points')
    raise check.refusal(f'INT8 loses more than {INT8_LOSS:g} point', f'; export without --int8\n{check.int8_verdict()}')


def trials(quantiser: Quantiser, inputs: Sequence[np.ndarray]) -> Iterator[tuple[onnx.ModelProto, list[str]]]:
    """Graphs with ever more layers left in float, and those layers: none, and then the 1, 2, 4... that suffer most."""

    def trial(in_float: list[str]) -> tuple[onnx.ModelProto, list[str]]:
        with waiting('quantising'):
            return quantiser.quantised(in_float), in_float

    yield trial([])
    probes = evenly_spread(inputs, PROBES)
    in_float32, layers = _all_cells(quantiser.graph, probes), set(quantiser.blocks)
    damage = {
        layer: _damage(in_float32, _all_cells(quantiser.quantised(layers - {layer}), probes))
        for layer in track(sorted(layers), 'finding the layers that suffer')
    }
    ranked, count = sorted(damage, key=damage.__getitem__, reverse=True), 1
    while count < len(ranked):
        yield trial(ranked[:count])
        count *= 2


def _all_cells(graph: onnx.ModelProto, inputs: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
    session = open_session(graph.SerializeToString())
    return [session.run(None, {'image': pixels, 'score_thr': np.array(0, np.float32)}) for pixels in inputs]


def _damage(in_float32: list[list[np.ndarray]], in_int8: list[list[np.ndarray]]) -> float:
    """How far the best cells' scores move, and their boxes against their own size."""
    total = 0.0
    for (boxes, scores), (other_boxes, other_scores) in zip(in_float32, in_int8, strict=True):
        cells = np.argsort(scores.max(axis=1))[-WATCHED_CELLS:]
        moved = abs(other_boxes - boxes)[cells, :4].sum(axis=1) / boxes[cells, 2:4].sum(axis=1)
        total += (abs(other_scores - scores)[cells].sum(axis=1) + moved * scores[cells].max(axis=1)).sum()
    return float(total)
