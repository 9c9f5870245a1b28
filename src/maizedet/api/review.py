"""``maizedet data review``."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike, claim
from maizedet.core.progress import log
from maizedet.labels import LabelledSet, Photo, ReadOptions, read_dataset
from maizedet.labels.copies import copies_of
from maizedet.labels.label_files import label_files
from maizedet.labels.writing import check_outside
from maizedet.metrics.pairing import check_classes
from maizedet.metrics.running import predict_photos
from maizedet.reports.page import is_page_of
from maizedet.reports.review_files import HELD_OUT, MEMORISED, OUT_OF_FOLD, Review, View, is_suspects_csv
from maizedet.reports.review_page import save_review_page
from maizedet.runtime import ModelInfo
from maizedet.runtime.unfamiliar import UnfamiliarCount

from .detector import Detector

TABLE, PAGE, RUNS = 'suspects.csv', 'report.html', 'folds'


def review_data(
    model: PathLike,
    data: PathLike,
    out: PathLike,
    *,
    folds: int | None = None,
    config: PathLike | None = None,
    cfg_options: dict[str, Any] | None = None,
    read_options: ReadOptions | None = None,
    device: str | None = None,
    threads: int | None = None,
    **settings: Any,
) -> Review:
    """Ranks a dataset's likely label mistakes, in a table and on a page. No label is changed.

    Args:
        model: A checkpoint, an exported ``.onnx`` file or a zoo name.
        data: A folder of labelled photos in any supported format, a ``data.yaml`` or an annotation file.
        out: The folder for ``suspects.csv`` and ``report.html``, outside the dataset.
        folds: Trains so many models, and judges each of the model's training photos by one that has not seen it.
        config: What those models are. By default ``edge`` or ``edge_obb``, at the model's input size.
        cfg_options: Overrides keys of that config.
        read_options: How to read the labels, where the files do not say.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
        **settings: ``epochs``, ``img_size``, ``batch_size`` and ``init``, for those models.
    """
    folder = Path(out)
    if folds is None and (config or cfg_options or settings):
        raise UserError('training options are for the models of --folds, so they need it')
    if folds is not None and not find_spec('torch'):
        raise UserError('--folds trains models, which needs torch')
    if folder.is_file():
        raise UserError(f'{folder} is a file; name a folder for {TABLE} and {PAGE}')
    dataset = read_dataset(data, read_options)
    check_outside(folder, dataset.folders)

    with claim(folder / TABLE, is_suspects_csv), claim(folder / PAGE, is_page_of('data review')):
        detector = Detector(model, None, device, threads)
        info = detector.info
        check_classes(info.classes, dataset.photos, "the model's", dataset.classes)
        memorised, views = _memorised(dataset, info), dict[Photo, View]()
        if folds is not None and memorised:
            from .review_folds import predict_out_of_fold
            from .study_runs import Trainer

            settings = {'img_size': info.img_size, **settings, 'cfg_options': cfg_options or {}}
            trainer = Trainer(dataset, data, settings, True, read_options, device, threads)
            config = config or ('edge_obb' if info.oriented else 'edge')
            for photo, result, score_thr in predict_out_of_fold(trainer, str(config), memorised, folds, folder / RUNS):
                views[photo] = View(result, score_thr, OUT_OF_FOLD, dataset.classes)
        elif folds is not None:
            log.info('the model was trained on none of these photos, so no folds are needed')
        views.update(_own_views(detector, [photo for photo in dataset.photos if photo not in views], set(memorised)))
        review = Review.of(dataset, views, label_files(data, read_options))
        save_review_page(review, folder / PAGE)
        review.save_csv(folder / TABLE)  # last, as a spreadsheet may hold it open
    log.info(f'{TABLE} and {PAGE} are in {out}')
    return review


def _memorised(dataset: LabelledSet, info: ModelInfo) -> list[Photo]:
    """The model's training photos, and copies of them."""
    dataset.hash_photos()
    digests = set(info.trained_on)
    trained, others = ([one for one in dataset.photos if (one.digest in digests) == side] for side in (True, False))
    return [*trained, *copies_of(others, trained)]


def _own_views(detector: Detector, photos: list[Photo], memorised: set[Photo]) -> Iterator[tuple[Photo, View]]:
    unfamiliar = UnfamiliarCount()
    for photo, result in zip(photos, predict_photos(detector.network, photos), strict=True):
        unfamiliar.add(result)
        yield photo, View(result, detector.score_thr, MEMORISED if photo in memorised else HELD_OUT, detector.classes)
    unfamiliar.warn_if_many()
