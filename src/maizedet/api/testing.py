"""``maizedet test``."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike, claim, written_by
from maizedet.core.postprocess import SCORE_FLOOR
from maizedet.core.progress import log
from maizedet.core.results import Result
from maizedet.core.windows import TileSetting
from maizedet.labels import LabelledSet, Photo, ReadOptions, read_dataset
from maizedet.labels.named_groups import group_names
from maizedet.metrics import evaluate
from maizedet.metrics.breakdown import Breakdown
from maizedet.metrics.held_out import choose_photos
from maizedet.metrics.outside_results import MODEL_THRESHOLD
from maizedet.metrics.pairing import check_classes
from maizedet.metrics.running import limit_for, match_photos, predict_photos
from maizedet.reports.drawing import painter
from maizedet.reports.mistakes import draw_mistakes
from maizedet.reports.scorecard import Report
from maizedet.runtime import ModelInfo
from maizedet.runtime.unfamiliar import UnfamiliarCount
from maizedet.synthetic.built_in import built_in_sample

from .detector import Detector

if TYPE_CHECKING:
    from maizedet.training.testing import ConfiguredTest


def test(
    model: PathLike,
    data: PathLike | None = None,
    *,
    config: PathLike | None = None,
    split: str | None = None,
    score_thr: float | None = None,
    tile: TileSetting = 'auto',
    img_size: int | None = None,
    group_by: str | None = None,
    out: PathLike | None = None,
    work_dir: PathLike | None = None,
    show_dir: PathLike | None = None,
    cfg_options: dict[str, Any] | None = None,
    read_options: ReadOptions | None = None,
    launcher: str = 'none',
    device: str | None = None,
    threads: int | None = None,
) -> Report:
    """Scores a model on photos that it was not trained on.

    Args:
        model: A checkpoint, an exported ``.onnx`` file or a zoo name.
        data: A folder of labelled photos. Only a model that was trained on the synthetic sample needs none.
        config: A config, for its ``test_dataloader`` and ``custom_imports``. The model describes itself.
        split: ``train``, ``val``, ``test`` or ``all``. By default the test split, or else the validation split.
        score_thr: The threshold for P, R, F1, the confusion matrix and the drawings. By default, the model's own.
        tile: ``auto`` cuts large photos into tiles where the evidence is for it, ``off`` takes each whole, and a
            number is a tile's side in pixels of the photo.
        img_size: The long side of the network's input, in place of the model's own.
        group_by: ``folder``, ``video`` or a regular expression. Photos that share a folder, a video or burst, or the
            part of their path that it matches get a row of their own, and count as one in the intervals.
        out: A JSON file for the figures.
        work_dir: A folder for the plots. By default they go beside ``out``.
        show_dir: A folder for the photos with their labels, hits, misses and false alarms drawn.
        cfg_options: Overrides ``data_root``, or settings within ``test_dataloader`` or ``test_pipeline``.
        read_options: How to read the labels, where the files do not say.
        launcher: ``pytorch`` or ``slurm``, in a process that one of those started. The processes share the photos.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
    """
    with _processes(launcher, device) as (rank, predict_shared), claim(None if rank else out, written_by('test')):
        configured = configured_test(config, cfg_options, data, read_options)  # first, for its custom_imports
        detector = Detector(model, score_thr, device, threads, tile=tile, img_size=img_size)
        if configured:
            data, read_options, split = configured.data, configured.read_options, split or configured.split
            configured.resize_input(detector.network)
        info, threshold = detector.network.info, detector.score_thr
        dataset = dataset_for(model, info, data, read_options)
        split, photos = choose_photos(dataset, info.trained_on, info.validated_on, split)
        photos = configured.select(dataset, photos) if configured else photos
        groups = group_names(photos, group_by) if group_by else []
        check_classes(info.classes, photos, "the model's", dataset.classes)
        if note := replace(dataset, photos=photos).conversion_note(info.oriented):
            log.warning(note)

        if configured and configured.has_own_pipeline:
            if tile not in ('auto', 'off') or (tile == 'auto' and info.tile):
                raise UserError("the config's own test pipeline cannot cut tiles; leave it out, or give --tile off")
            predicted: Iterable[Result] = configured.predict(detector.network, dataset, photos)
        else:
            predicted = (predict_shared or predict_photos)(detector.network, photos, threshold, tile=tile)
        unfamiliar = UnfamiliarCount()
        results = _drawn(_counted(predicted, unfamiliar), photos, detector, None if rank else show_dir)
        matches = match_photos(results, photos, info.oriented)
        evaluation = evaluate(matches, [*info.classes, *dataset.classes], info.oriented, threshold)
        conditions = {
            'split': split,
            'synthetic': dataset.synthetic,
            'score_thr_source': MODEL_THRESHOLD if score_thr is None else 'as given',
            'score_floor': min(SCORE_FLOOR, threshold),
            'max_detections': limit_for(photos),
            'nms_iou': info.nms_iou,
            'img_size': info.img_size,
            'tile': detector.tiles.setting,
            'margin': info.padding,
            'unfamiliar_photos': unfamiliar.unfamiliar if unfamiliar.judged else None,
        }
        report = Report(evaluation, Breakdown.of(evaluation, matches, photos, groups), conditions)
        if not rank:
            unfamiliar.warn_if_many()
            report.save(Path(out) if out else None, Path(work_dir) if work_dir else None)
    return report


test.__test__ = False  # type: ignore[attr-defined]  # pytest would collect it from a user's `from maizedet import test`


def dataset_for(model: PathLike, info: ModelInfo, data: PathLike | None, options: ReadOptions | None) -> LabelledSet:
    """The built-in sample serves only for a model that was trained on it."""
    if data is None and not info.synthetic:
        raise UserError(f'{model} was not trained on the generated sample; name its dataset with --data')
    dataset = read_dataset(data or built_in_sample(), options)
    if data is None and not any(photo.digest in info.trained_on for photo in dataset.split('train')):
        raise UserError(
            f'{model} was trained on other synthetic photos than the built-in sample; name them with --data'
        )
    return dataset


def _counted(results: Iterable[Result], unfamiliar: UnfamiliarCount) -> Iterator[Result]:
    for result in results:
        unfamiliar.add(result)
        yield result


def _drawn(
    results: Iterable[Result], photos: list[Photo], detector: Detector, folder: PathLike | None
) -> Iterator[Result]:
    """Passes the results on, and draws what ``predict`` would give against the labels."""
    with painter(folder, detector.classes) as paint:
        for result, photo in zip(results, photos, strict=True):
            if folder:
                paint(result.at_threshold(detector.score_thr), photo.pixels, partial(draw_mistakes, photo=photo))
            yield result


def configured_test(
    config: PathLike | None, cfg_options: dict[str, Any] | None, data: PathLike | None, options: ReadOptions | None
) -> 'ConfiguredTest | None':
    """Only a config needs torch."""
    if not (config or cfg_options):
        return None
    from maizedet.training.testing import ConfiguredTest

    return ConfiguredTest(config, cfg_options or {}, data, options)


@contextmanager
def _processes(launcher: str, device: str | None) -> Iterator[tuple[int, Callable[..., list[Result]] | None]]:
    """This process's rank, and where there are several, how they share the photos."""
    if launcher == 'none':
        yield 0, None
        return
    from maizedet.training.distributed import predict_shared, process_group

    with process_group(launcher, device) as rank:
        yield rank, predict_shared
