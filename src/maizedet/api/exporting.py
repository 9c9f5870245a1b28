"""``maizedet export``."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from maizedet.checkpoints.format import Checkpoint
from maizedet.checkpoints.network import TorchNetwork, measured
from maizedet.core.errors import UserError
from maizedet.core.files import PathLike, atomic_write, claim
from maizedet.core.letterbox import check_img_size
from maizedet.core.progress import log, waiting
from maizedet.export.accuracy import AccuracyCheck, Figures, check_unmeasured_size, figures_table
from maizedet.export.graph import described, trace
from maizedet.export.int8_search import quantise
from maizedet.export.parity import check_parity, parity_photos
from maizedet.export.recognising import is_exported_graph, is_exported_weights
from maizedet.export.revising import revised_int8, summary_at_new_size
from maizedet.export.through_mmdeploy import keeps_all_candidates, trace_with_mmdeploy
from maizedet.export.yolo_layout import anylabeling_yaml, is_anylabeling_yaml, trace_yolo_layout
from maizedet.hardware import use_threads
from maizedet.labels import Photo, ReadOptions, read_dataset
from maizedet.metrics.held_out import training_and_validation
from maizedet.metrics.pairing import check_classes
from maizedet.models import YOLODetector
from maizedet.runtime import ModelInfo
from maizedet.runtime.onnx_network import OnnxNetwork
from maizedet.training.config import load_deploy_config
from maizedet.zoo import find_model

from .timing import latency


@dataclass
class Export:
    """``figures`` has validation mAP from 0 to 1, and milliseconds a photo, for each form that was scored."""

    path: Path
    notes: list[str] = field(default_factory=list)
    figures: Figures = field(default_factory=dict)

    def __str__(self) -> str:
        return '\n'.join([figures_table(self.figures), *self.notes] if self.figures else self.notes)


def export_model(
    model: PathLike,
    out: PathLike,
    *,
    deploy_config: PathLike | None = None,
    layout: str | None = None,
    int8: bool = False,
    data: PathLike | None = None,
    img_size: int | None = None,
    read_options: ReadOptions | None = None,
    threads: int | None = None,
) -> Export:
    """Writes an ``.onnx`` file, only if it finds what the model finds; or float16 ``.safetensors``, for a zoo.

    Args:
        model: A checkpoint or a zoo name.
        out: The file to write.
        deploy_config: A deploy config, or the name of a shipped one, to export through mmdeploy.
        layout: ``yolo`` writes the dense, fixed-shape graph that tools for YOLO11 expect, and beside it a YAML file
            for X-AnyLabeling. By default the graph takes any shape, and finds only the boxes that pass the threshold.
        int8: Quantises, if that loses at most 1 point of mAP50-95. It needs ``data``.
        data: A folder of labelled photos, to calibrate on and to check accuracy.
        img_size: The input's long side. One that is far from the model's own needs ``data``.
        read_options: How to read the labels, where the files do not say.
        threads: CPU threads. By default, one for each core.
    """
    report, source = Export(Path(out)), find_model(model)
    if source.suffix.lower() == '.onnx':
        raise UserError(f'{source} is exported already; export its checkpoint')
    if report.path.suffix == '.safetensors' and not (deploy_config or layout or int8 or data or img_size):
        return _pack(source, report)
    if report.path.suffix != '.onnx':
        raise UserError(f'{out}: name an .onnx file, or with no other option a .safetensors one')
    if layout not in (None, 'yolo'):
        raise UserError(f'there is no layout called {layout}; choose yolo, or leave it out')
    if layout and (deploy_config or int8):
        raise UserError("--layout yolo takes no deploy config and no --int8; quantise with the other tool's converter")
    if int8 and (deploy_config or not data):
        raise UserError('--int8 needs --data, to calibrate on its training photos, and takes no deploy config')
    config = load_deploy_config(deploy_config) if deploy_config else None
    if img_size is not None:
        check_img_size(img_size)
    use_threads(threads)

    yaml_path = report.path.with_suffix('.yaml') if layout else None
    with claim(report.path, is_exported_graph), claim(yaml_path, is_anylabeling_yaml):
        reference = TorchNetwork(source, 'cpu')
        if not isinstance(reference.model, YOLODetector):
            raise UserError(f'{source} is a baseline from another library, which maizedet does not export')
        training, validation = _photos(data, read_options, reference.info) if data else ([], [])
        check = AccuracyCheck(validation, latency, report.figures)
        has_summary = bool(reference.info.feature_summary)
        if img_size and img_size != reference.info.img_size:
            _resize(reference, img_size, check, report)
            if has_summary:
                summary = summary_at_new_size(reference, training, validation)
                reference.info = replace(reference.info, feature_summary=summary)
        info = measured(reference.model, reference.info)
        with waiting('tracing the network'):
            if config:
                graph, info = trace_with_mmdeploy(reference.model, info, config)
            elif layout:
                graph, info = trace_yolo_layout(reference.model, info)
            else:
                graph = trace(reference.model, info)
        reference.info = info
        if info.tile and (config or layout):
            log.warning(f'this model works in tiles of {info.tile} pixels, so give other tools photos cut to that size')
        if has_summary and not info.feature_summary:
            needed = 'the plain export' if config or layout else 'its training photos as --data, at another size'
            log.warning(f'this file will not flag unfamiliar photos; for that the model needs {needed}')

        content = described(graph, info, 'float32', all_candidates=not config or keeps_all_candidates(config))
        network = OnnxNetwork(report.path, threads, content)
        gap = check_parity(reference.model, network, parity_photos(validation, info.img_size))
        report.notes.append(f'float32 boxes are within {gap:.3f} px of PyTorch, on landscape and portrait photos')
        if validation:
            check.score('PyTorch', reference)
            check.score('float32', network)
            check.check_float('float32', 'PyTorch')
        if int8:
            content, note = quantise(graph, reference.model, network, training, check)
            content = revised_int8(content, network, training, check)
            report.notes.append(note)
        with atomic_write(report.path) as file:
            file.write(content)
        report.notes.append(f'wrote {report.path}: {len(content) / 1e6:.1f} MB, {info.img_size} px')
        if yaml_path:
            with atomic_write(yaml_path) as file:
                file.write(anylabeling_yaml(report.path, content, info))
            report.notes.append(f'wrote {yaml_path}, which X-AnyLabeling loads as a custom model')
    return report


def _photos(data: PathLike, options: ReadOptions | None, info: ModelInfo) -> tuple[list[Photo], list[Photo]]:
    dataset = read_dataset(data, options)
    training, validation = training_and_validation(dataset, info.trained_on, info.validated_on)
    check_classes(info.classes, validation, "the model's", dataset.classes)
    return training, validation


def _resize(network: TorchNetwork, img_size: int, check: AccuracyCheck, report: Export) -> None:
    """Gives the network another input size, and where there are validation photos, the threshold that suits it."""
    trained, network.info = network.info, replace(network.info, img_size=img_size, photo_rates={})
    if not check.photos:
        check_unmeasured_size(trained.img_size, img_size)
        return
    evaluation = check.score('PyTorch', network)
    rates = {name: evaluation.photo_rates[name] for name in trained.classes}
    resized = replace(network.info, score_thr=evaluation.score_thr, photo_rates=rates)
    network.info, as_trained = trained, f'PyTorch at {trained.img_size} px'
    check.score(as_trained, network)
    check.check_size('PyTorch', as_trained)
    network.info = resized
    report.notes.append(f'at {img_size} px the best threshold is {resized.score_thr:g}, which the file now holds')


def _pack(source: Path, report: Export) -> Export:
    with claim(report.path, is_exported_weights):
        Checkpoint.load(source).save_weights(report.path, torch.float16)
        content = report.path.read_bytes()
    report.notes.append(
        f'wrote {report.path}: {len(content) / 1e6:.1f} MB, SHA-256 {hashlib.sha256(content).hexdigest()}'
    )
    return report
