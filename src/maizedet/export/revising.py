"""What a checkpoint has measured about itself, made true of an export that differs from it."""

from dataclasses import replace

import numpy as np
import onnx

from maizedet.checkpoints.network import TorchNetwork
from maizedet.labels import Photo
from maizedet.labels.sample_tiles import sample_inputs
from maizedet.metrics.familiarity import allow_for_rounding, photo_features, summarise
from maizedet.metrics.running import evaluate_results, predict_photos
from maizedet.runtime.feature_summary import FeatureSummary
from maizedet.runtime.onnx_network import OnnxNetwork

from .graph import described

COMPARED_PHOTOS = 32


def summary_at_new_size(network: TorchNetwork, training: list[Photo], validation: list[Photo]) -> FeatureSummary | None:
    """Features change with the input size, and only the model's own training photos can give them again."""
    trained_on = set(network.info.trained_on)
    own = [photo for photo in training if photo.digest in trained_on]
    return summarise(network.features, network.info, own, validation) if own else None


def revised_int8(content: bytes, float_network: OnnxNetwork, training: list[Photo], validation: list[Photo]) -> bytes:
    """The INT8 file with its own photo rates, and a summary that allows for its rounding."""
    network = OnnxNetwork(float_network.path, float_network.threads, content)
    info, results = network.info, predict_photos(network, validation)
    rates = evaluate_results(results, validation, info.classes, info.oriented, info.score_thr).photo_rates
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
