"""``maizedet export``."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import onnx
import torch

from maizedet.checkpoints.format import FORMAT, Checkpoint
from maizedet.checkpoints.network import TorchNetwork, measured
from maizedet.core.errors import UserError, brief
from maizedet.core.files import PathLike, atomic_write, check_replaceable
from maizedet.core.postprocess import SCORE_FLOOR
from maizedet.core.progress import log, waiting
from maizedet.core.sampling import evenly_spread
from maizedet.core.threads import map_in_threads
from maizedet.export.graph import described, trace
from maizedet.export.int8 import Quantiser
from maizedet.export.int8_search import trials
from maizedet.export.parity import check_parity
from maizedet.export.through_mmdeploy import trace_with_mmdeploy
from maizedet.hardware import use_threads
from maizedet.labels import Photo, ReadOptions, read_dataset
from maizedet.labels.splitting import with_splits
from maizedet.metrics import evaluate, match_photo
from maizedet.metrics.pairing import check_classes
from maizedet.models import YOLODetector
from maizedet.reports.tables import table
from maizedet.runtime import ModelInfo, Network, Predictor
from maizedet.runtime.onnx_network import OnnxNetwork
from maizedet.synthetic.rows import render_rows
from maizedet.training.config import check_img_size, load_deploy_config
from maizedet.zoo import find_model

from .testing import results_for
from .timing import latency

# The most points of validation mAP50-95 that an export may lose.
FLOAT_LOSS, INT8_LOSS = 0.2, 1.0
CALIBRATION_PHOTOS, PARITY_PHOTOS = 64, 4


@dataclass
class Export:
    """``figures`` has validation mAP from 0 to 1, and milliseconds a photo, for each form that was scored."""

    path: Path
    notes: list[str] = field(default_factory=list)
    figures: dict[str, dict[str, float]] = field(default_factory=dict)

    def __str__(self) -> str:
        rows = [
            [form, f'{100 * row["mAP50"]:.1f}', f'{100 * row["mAP50-95"]:.1f}', f'{row["ms"]:.1f}']
            for form, row in self.figures.items()
        ]
        figures = [table([['validation', 'mAP50', 'mAP50-95', 'ms here'], *rows])] if rows else []
        return '\n'.join([*figures, *self.notes])

    def score(self, form: str, network: Network, photos: list[Photo]) -> float:
        """Records the form's figures, and gives its mAP50-95 in points."""
        info = network.info
        results = results_for(Predictor(network, SCORE_FLOOR, all_classes=True), photos)
        matches = [match_photo(result, photo, info.oriented) for result, photo in zip(results, photos, strict=True)]
        overall = evaluate(matches, info.classes, info.oriented).overall
        self.figures[form] = {
            **{key: overall[key] or 0 for key in ('mAP50', 'mAP50-95')},
            'ms': latency(network, photos),
        }
        return 100 * self.figures[form]['mAP50-95']


def export_model(
    model: PathLike,
    out: PathLike,
    *,
    deploy_config: PathLike | None = None,
    int8: bool = False,
    data: PathLike | None = None,
    img_size: int | None = None,
    read_options: ReadOptions | None = None,
    threads: int | None = None,
) -> Export:
    """Writes an ``.onnx`` file, only if it finds what the model finds; or float16 ``.safetensors``, for a zoo."""
    report, source = Export(Path(out)), find_model(model)
    if source.suffix.lower() == '.onnx':
        raise UserError(f'{source} is exported already; export its checkpoint')
    if report.path.suffix == '.safetensors' and not (deploy_config or int8 or data or img_size):
        return _pack(source, report)
    if report.path.suffix != '.onnx':
        raise UserError(f'{out}: name an .onnx file, or with no other option a .safetensors one')
    if int8 and (deploy_config or not data):
        raise UserError('--int8 needs --data, to calibrate on its training photos, and takes no deploy config')
    check_replaceable(report.path, b'\x08maizedet')  # the producer's name, after its length
    config = load_deploy_config(deploy_config) if deploy_config else None
    use_threads(threads)

    reference = TorchNetwork(source, 'cpu')
    if not isinstance(reference.model, YOLODetector):
        raise UserError(f'{source} is a baseline from another library, which maizedet does not export')
    if img_size is not None:
        check_img_size(img_size)
        if not 0.8 <= img_size / reference.info.img_size <= 1.25:
            log.warning(f'the model was trained at {reference.info.img_size} px, and may find far less at {img_size}')
    info = measured(reference.model, replace(reference.info, img_size=img_size or reference.info.img_size))
    training, validation = _photos(data, read_options, info) if data else ([], [])
    with waiting('tracing the network'):
        graph, info = trace_with_mmdeploy(reference.model, info, config) if config else (trace(reference.model), info)
    reference.info = info

    def opened(graph: onnx.ModelProto, precision: str) -> tuple[bytes, OnnxNetwork]:
        content = described(graph, info, precision)
        return content, OnnxNetwork(report.path, threads, content)

    content, network = opened(graph, 'float32')
    gap = check_parity(reference.model, network, _parity_photos(validation, info))
    report.notes.append(f'float32 boxes are within {gap:.3f} px of PyTorch, on landscape and portrait photos')
    if validation:
        wanted, found = report.score('PyTorch', reference, validation), report.score('float32', network, validation)
        if abs(wanted - found) > FLOAT_LOSS:
            raise UserError(
                f'the export scores over {FLOAT_LOSS} points from PyTorch, so no file was written\n{report}'
            )
    if int8:
        content = _quantise(graph, reference, training, validation, opened, report)
    with atomic_write(report.path) as file:
        file.write(content)
    report.notes.append(f'wrote {report.path}: {len(content) / 1e6:.1f} MB, {info.img_size} px')
    return report


def _quantise(
    graph: onnx.ModelProto,
    reference: TorchNetwork,
    training: list[Photo],
    validation: list[Photo],
    opened: Callable[[onnx.ModelProto, str], tuple[bytes, OnnxNetwork]],
    report: Export,
) -> bytes:
    info, wanted = reference.info, 100 * report.figures['float32']['mAP50-95']
    inputs = map_in_threads(
        lambda photo: info.letterbox(photo.header.size).apply(photo.pixels(info.img_size)),
        evenly_spread(training, CALIBRATION_PHOTOS),
        'decoding photos',
    )
    for quantised, in_float in trials(Quantiser(graph, reference.model, inputs), inputs):
        content, network = opened(quantised, 'int8')
        loss = wanted - report.score('int8', network, validation)
        if loss <= INT8_LOSS:
            left = f', leaving {brief(in_float, 8)} in float' if in_float else ''
            report.notes.append(f'INT8 was calibrated on {len(inputs)} training photos{left}')
            if report.figures['int8']['ms'] > report.figures['float32']['ms']:
                log.warning(
                    'INT8 is slower than float32 on this machine; compare both on the board with `maizedet bench`'
                )
            return content
        log.info(f'with {len(in_float)} more layers in float, INT8 loses {loss:.1f} points')
    raise UserError(
        f'INT8 loses more than {INT8_LOSS:g} point, so no file was written; export without --int8\n{report}'
    )


def _photos(data: PathLike, options: ReadOptions | None, info: ModelInfo) -> tuple[list[Photo], list[Photo]]:
    """Training and validation photos: those that the model remembers as such, or else the dataset's own splits."""
    dataset = read_dataset(data, options)
    dataset.hash_photos()
    trained, validated = set(info.trained_on), set(info.validated_on) - set(info.trained_on)
    training, validation = (
        [photo for photo in dataset.photos if photo.digest in seen] for seen in (trained, validated)
    )
    if not (training and validation):
        dataset = with_splits(dataset)
        training, validation = dataset.split('train'), dataset.split('val')
    check_classes(info.classes, validation, "the model's")
    return training, validation


def _parity_photos(photos: list[Photo], info: ModelInfo) -> list[tuple[str, np.ndarray]]:
    named = [(photo.name, photo.pixels(info.img_size)) for photo in photos[:PARITY_PHOTOS]]
    rows = render_rows(np.random.default_rng(0))[0]
    return [*named, ('a synthetic landscape photo', rows), ('a synthetic portrait photo', rows[:, :250])]


def _pack(source: Path, report: Export) -> Export:
    check_replaceable(report.path, FORMAT.encode())
    Checkpoint.load(source).save_weights(report.path, torch.float16)
    content = report.path.read_bytes()
    report.notes.append(
        f'wrote {report.path}: {len(content) / 1e6:.1f} MB, SHA-256 {hashlib.sha256(content).hexdigest()}'
    )
    return report
