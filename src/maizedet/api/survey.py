"""``maizedet survey``."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from maizedet.core.errors import UnreadablePhotos, UserError, brief
from maizedet.core.files import PathLike, absolute, claim, written_by
from maizedet.core.positions import Position, read_position
from maizedet.core.postprocess import check_threshold
from maizedet.core.progress import log, track
from maizedet.core.results import Result
from maizedet.core.threads import WORKERS, prefetched
from maizedet.core.windows import TileSetting
from maizedet.labels.grouping import gathered
from maizedet.labels.plots import Placing, place_by_name, place_by_position, read_plots
from maizedet.metrics.incidence import Status, SurveyedPhoto, count_plot
from maizedet.metrics.photo_rates import PhotoRates
from maizedet.metrics.stored_results import read_verdicts
from maizedet.reports.page import is_page_of
from maizedet.reports.survey_files import Survey, is_plots_csv, save_photos_geojson, save_plots_csv, survey_notes
from maizedet.reports.survey_page import draw_picture, picture_side, save_survey_page
from maizedet.runtime.sources import Frame, files
from maizedet.runtime.unfamiliar import UnfamiliarCount
from maizedet.runtime.video import is_video

from .detector import Detector

TABLE, POINTS, PAGE = 'plots.csv', 'photos.geojson', 'report.html'


@dataclass
class _Verdicts:
    """What a model found, by image, and what is known of that model."""

    classes: list[str]
    score_thr: float | None
    rates: PhotoRates = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)
    pictures: dict[str, bytes] = field(default_factory=dict)


def survey(
    model: PathLike,
    photos: PathLike | None = None,
    *,
    out: PathLike,
    group_by: str | None = None,
    plots: PathLike | None = None,
    plot_key: str | None = None,
    score_thr: float | None = None,
    tile: TileSetting = 'auto',
    img_size: int | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> Survey:
    """Counts the photos of each plot that show each class, and writes a table, a GeoJSON file and a page.

    Args:
        model: A checkpoint, an exported ``.onnx`` file, a zoo name, or a ``.jsonl`` file that ``predict`` wrote.
        photos: A folder of photos. Stored results need it only for the positions and the gallery's pictures.
        out: The folder for ``plots.csv``, ``photos.geojson`` and ``report.html``.
        group_by: ``folder``, the default, or a regular expression. A plot is the photos that share a folder, or the
            part of their path that matches.
        plots: A GeoJSON file of polygons, in which the photos are placed by their EXIF positions.
        plot_key: The property that names those polygons. By default ``plot``, ``name``, ``id`` or the like.
        score_thr: The lowest score that counts. By default the model's own, at which alone its error rates apply.
        tile: ``auto``, ``off``, or a tile's side in pixels of the photo, as in ``predict``.
        img_size: The long side of the network's input, in place of the model's own.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
    """
    is_stored, folder = Path(model).suffix.lower() in ('.jsonl', '.json'), Path(out)
    _check_request(model, is_stored, photos, group_by, plots, plot_key)
    if is_stored and (tile != 'auto' or img_size):
        raise UserError(f'--tile and --img-size are for a model, and {model} holds its results')
    check_threshold(score_thr)
    if folder.is_file():
        raise UserError(f'{folder} is a file; name a folder for the three that a survey writes')
    polygons = read_plots(Path(plots), plot_key) if plots else None
    frames = files(Path(photos)) if photos else []
    stored, score_thr = read_verdicts(Path(model), score_thr) if is_stored else ([], score_thr)
    if stored and frames:
        _check_same_folder(stored, frames, model)
    images = list(dict.fromkeys([*(frame.name for frame in frames), *(result.image for result in stored)]))
    located = {frame.name: read_position(frame.path) for frame in track(frames, 'reading positions')}
    positions, source = [located.get(image) for image in images], absolute(photos or model).name
    placing = (
        place_by_position(positions, polygons) if polygons else place_by_name(images, group_by or 'folder', source)
    )
    _check_any_placed(placing, images, positions)

    with ExitStack() as claims:
        for name, is_ours in ((TABLE, is_plots_csv), (POINTS, written_by('survey')), (PAGE, is_page_of('survey'))):
            claims.enter_context(claim(folder / name, is_ours))
        if is_stored:
            verdicts = _from_stored(stored, frames, score_thr)
        else:
            verdicts = _predicted(Detector(model, score_thr, device, threads, tile=tile, img_size=img_size), frames)
        surveyed = list(_surveyed(images, positions, placing, verdicts, is_stored))
        outcome = _outcome(surveyed, placing, verdicts, Path(model).name)
        save_survey_page(outcome, placing, verdicts.pictures, f'Survey of {source}', folder / PAGE)
        save_photos_geojson(outcome, folder / POINTS)
        save_plots_csv(outcome, folder / TABLE)  # last, as a spreadsheet may hold it open
    log.info(f'{TABLE}, {POINTS} and {PAGE} are in {out}')
    return outcome


def _check_request(
    model: PathLike,
    is_stored: bool,
    photos: PathLike | None,
    group_by: str | None,
    plots: PathLike | None,
    plot_key: str | None,
) -> None:
    if Path(model).suffix.lower() == '.csv':
        raise UserError(f'{model}: stored results must be JSON Lines; predict with --out FILE.jsonl')
    if not photos and (plots or not is_stored):
        raise UserError(f'name the folder of photos after {model}' + ', as --plots needs their positions' * is_stored)
    if is_video(photos):
        raise UserError(f"{photos}: a video's frames show the same plants again, and a survey counts photos")
    if plots and group_by:
        raise UserError('--plots and --group-by both say what the plots are; give one')
    if plot_key and not plots:
        raise UserError('--plot-key names a property of the polygons in --plots')


def _check_same_folder(results: list[Result], frames: list[Frame], path: PathLike) -> None:
    if {result.image for result in results}.isdisjoint(frame.name for frame in frames):
        raise UserError(
            f'{path} names {brief([result.image for result in results], 2)}, and the photos are '
            f'{brief([frame.name for frame in frames], 2)}; name the folder that `predict` was given'
        )


def _check_any_placed(placing: Placing, images: list[str], positions: list[Position | None]) -> None:
    if any(placing.plots):
        return
    reasons = ', '.join(f'{reason}: {times}' for reason, times in Counter(placing.reasons).most_common())
    example = f'; the photos are named like {images[0]}'
    if placing.polygons:
        corner = next(iter(placing.polygons.values()))[0][0][0]
        taken = next((f'a photo is at {one[0]:.5f}, {one[1]:.5f}, and ' for one in positions if one), '')
        example = f'; as longitude and latitude, {taken}a plot is at {corner[0]:.5f}, {corner[1]:.5f}'
    raise UserError(f'no photo is in a plot ({reasons}){example}')


def _predicted(detector: Detector, frames: list[Frame]) -> _Verdicts:
    as_validated = detector.score_thr == detector.info.score_thr and detector.tiles.setting == 'auto'
    rates = detector.info.photo_rates if as_validated else {}
    verdicts, side = _Verdicts(detector.classes, detector.score_thr, rates), picture_side(len(frames))
    try:
        for result, _, pixels in track(detector.run(frames), 'predicting', len(frames)):
            verdicts.results[result.image] = result
            verdicts.pictures[result.image] = draw_picture(pixels, result, verdicts.classes, side)
    except UnreadablePhotos as error:
        if not verdicts.results:
            raise
        log.warning(str(error))
    return verdicts


def _from_stored(results: list[Result], frames: list[Frame], score_thr: float | None) -> _Verdicts:
    classes = sorted({name for result in results for name in result.names})
    verdicts = _Verdicts(classes, score_thr, results={result.image: result for result in results})
    shown, side = [frame for frame in frames if frame.name in verdicts.results], picture_side(len(results))

    def draw(frame: Frame) -> bytes:
        result = verdicts.results[frame.name]
        try:
            pixels, (width, height) = frame.load(side)
        except UserError as error:
            log.warning(f'{error}; its result counts, without a picture')
            return b''
        if result.width and (result.width, result.height) != (width, height):
            raise UserError(
                f'the result for {frame.name} is for {result.width} x {result.height} pixels, and the photo has '
                f'{width} x {height}; name the folder that `predict` was given'
            )
        return draw_picture(pixels, replace(result, width=width, height=height), classes, side)

    for frame, picture in zip(shown, track(prefetched(draw, shown, WORKERS), 'drawing', len(shown)), strict=True):
        verdicts.pictures[frame.name] = picture
    if frames and (absent := len(results) - len(shown)):
        log.warning(f'results whose photo is not in the folder, with no picture or position: {absent}')
    return verdicts


def _surveyed(
    images: list[str], positions: list[Position | None], placing: Placing, verdicts: _Verdicts, is_stored: bool
) -> Iterator[SurveyedPhoto]:
    for image, position, plot, reason in zip(images, positions, placing.plots, placing.reasons, strict=True):
        result = verdicts.results.get(image)
        if result is None:
            yield SurveyedPhoto(image, plot, position, 'unreadable', 'no stored result' * is_stored)
        else:
            status: Status = 'unplaced' if not plot else 'unfamiliar' if result.unfamiliar else 'judged'
            yield SurveyedPhoto(image, plot, position, status, reason, Counter(result.names))


def _outcome(photos: list[SurveyedPhoto], placing: Placing, verdicts: _Verdicts, model: str) -> Survey:
    by_plot = gathered(placing.plots, photos)
    counts = [
        count_plot(plot, by_plot.get(plot, []), name, verdicts.rates)
        for plot in placing.names
        for name in verdicts.classes or ['']  # stored results without any detection name no class
    ]
    unfamiliar = UnfamiliarCount()
    for result in verdicts.results.values():
        unfamiliar.add(result)
    unfamiliar.warn_if_many()
    untold = len(verdicts.results) - unfamiliar.judged
    notes = survey_notes(photos, model, verdicts.score_thr, verdicts.rates, untold, placing.doubtful)
    return Survey(counts, photos, verdicts.classes, bool(unfamiliar.judged), notes)
