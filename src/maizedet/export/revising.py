"""What a checkpoint has measured about itself, made true of an export that differs from it."""

from dataclasses import replace

import numpy as np
import onnx

from maizedet.checkpoints.network import TorchNetwork
from maizedet.labels import Photo
from maizedet.labels.sample_tiles import sample_inputs
from maizedet.metrics import evaluate
from maizedet.metrics.familiarity import allow_for_rounding, photo_features, summarise
from maizedet.runtime.feature_summary import FeatureSummary
from maizedet.runtime.onnx_network import OnnxNetwork

from .accuracy import AccuracyCheck
from .graph import described

COMPARED_PHOTOS = 32


def summary_at_new_size(network: TorchNetwork, training: list[Photo], validation: list[Photo]) -> FeatureSummary | None:
    """Features change with the input size, and only the model's own training photos can give them again."""
    trained_on = set(network.info.trained_on)
    own = [photo for photo in training if photo.digest in trained_on]
    return summarise(network.features, network.info, own, validation) if own else None


def matching_threshold(float_scores: np.ndarray, int8_scores: np.ndarray, score_thr: float) -> float:
    """The threshold that as many INT8 detections pass as pass ``score_thr`` in float32, moved no further than it must.

    Rounding shifts all scores, which mAP does not show, and which would change every count.
    """
    count = int((float_scores >= score_thr).sum())
    ranked = np.concatenate(([1], np.sort(int8_scores)[::-1]))
    if count >= len(ranked):
        return min(score_thr, float(ranked[-1]))
    last_in, first_out = ranked[count], ranked[count + 1] if count + 1 < len(ranked) else 0
    return score_thr if first_out < score_thr <= last_in else float(last_in + first_out) / 2


def revised_int8(content: bytes, float_network: OnnxNetwork, training: list[Photo], check: AccuracyCheck) -> bytes:
    """The INT8 file with its own threshold and photo rates, and a summary that allows for its rounding."""
    network, validation = OnnxNetwork(float_network.path, float_network.threads, content), check.photos
    in_float, in_int8 = (np.concatenate([one.scores for one in check.matches[form]]) for form in ('float32', 'int8'))
    info = replace(network.info, score_thr=round(matching_threshold(in_float, in_int8, network.info.score_thr), 4))
    rates = evaluate(check.matches['int8'], info.classes, info.oriented, info.score_thr).photo_rates
    info = replace(info, photo_rates={name: rates[name] for name in info.classes})
    if info.feature_summary:
        photos = [
            one
            for split in (training, validation)
            for one in sample_inputs(split, info.tile, info.img_size, COMPARED_PHOTOS)
        ]
        errors = photo_features(lambda pixels: [network(pixels, 1)[2] - float_network(pixels, 1)[2]], info, photos)
        summary = allow_for_rounding(info.feature_summary, np.array([views[0][0] for views in errors]))
        info = replace(info, feature_summary=summary)
    return described(onnx.load_from_string(content), info, 'int8')
