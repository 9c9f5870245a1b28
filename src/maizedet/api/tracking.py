"""``maizedet track`` and ``maizedet grid``."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from maizedet.core.errors import UserError, brief
from maizedet.core.files import PathLike, append_whole, check_replaceable, claim, starts_with, write_to_stdout
from maizedet.core.images import is_drawing
from maizedet.core.letterbox import Letterbox
from maizedet.core.postprocess import check_threshold
from maizedet.core.progress import log
from maizedet.core.progress import track as with_progress
from maizedet.core.results import Result
from maizedet.field.camera import Camera
from maizedet.field.pictures import draw_grid, draw_row_map, draw_tracks
from maizedet.field.replay import replay
from maizedet.field.stand import Stand
from maizedet.field.tracker import Plant, Tracker, shows_its_foot
from maizedet.field.travel import LoggedTravel, Travel, VisualTravel, steady
from maizedet.labels.dataset import SYNTHETIC_MARKER
from maizedet.labels.writing import check_new_folder
from maizedet.reports.drawing import LONG_SIDE, save_drawing
from maizedet.runtime import video
from maizedet.runtime.cameras import is_camera
from maizedet.runtime.sources import frames
from maizedet.runtime.unfamiliar import UnfamiliarCount
from maizedet.synthetic.drive import write_drive

from .detector import Detector

# With fewer sightings than this, plants are missed whatever the tracker does.
FEW_SIGHTINGS = 3
MOST_SLIP = 0.1


class PlantStream:
    """``for plant in PlantStream(MODEL, SOURCE, camera=FILE)`` gives each ``Plant`` as soon as it is confirmed.

    Args:
        model: A checkpoint, an exported ``.onnx`` file or a zoo name.
        source: A video, or a camera's number or address.
        camera: A camera file, or a ``Camera``.
        detections: A results file to replay, in place of a model and a source.
        fps: Frames a second, in place of the times in the video or the results. A raw stream needs it.
        speed: A steady speed in metres a second.
        travel: A CSV log of ``time_s`` and ``distance_m``, or a function from seconds to metres. Without it or
            ``speed``, the travel is found from the frames.
        only_class: The plants' class, where there are several.
        score_thr: The lowest score that is tracked. By default the model's own, also in a replay.
        show: A new ``.mp4`` file for an annotated video.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        source: PathLike | int | None = None,
        *,
        camera: PathLike | Camera,
        detections: PathLike | None = None,
        fps: float | None = None,
        speed: float | None = None,
        travel: Any = None,
        only_class: str | None = None,
        score_thr: float | None = None,
        show: PathLike | None = None,
        device: str | None = None,
        threads: int | None = None,
    ) -> None:
        if (model is None) != (source is None) or (model is None) == (detections is None):
            raise UserError('track takes MODEL SOURCE, or else --detections RESULTS.jsonl')
        if detections and (show or (speed is None and travel is None)):
            raise UserError('stored results hold no pictures, so they need --speed or --travel, and cannot be shown')
        if source is not None and not (video.is_video(source) or is_camera(source)):
            raise UserError(f'{source}: after the model, track needs a video file or a camera')
        rate = fps or (video.frame_rate(Path(str(source))) if video.is_video(source) else video.USUAL_FPS)
        if not rate:
            raise UserError(f'{source} does not say its frame rate; give it with --fps')
        check_threshold(score_thr)
        self.shown_fps = rate
        self.camera = camera if isinstance(camera, Camera) else Camera.load(Path(camera))
        self.travel, self.only_class = _known_travel(speed, travel), only_class
        self.show, self.travel_m, self.detections, self.cut_detections = Path(show) if show else None, 0.0, 0, 0
        if self.show and (self.show.exists() or self.show.suffix.lower() != '.mp4'):
            raise UserError(f'{show}: name a new .mp4 file for the annotated video')
        self.classes: set[str] = set()
        self._unfamiliar = UnfamiliarCount('frame', live=is_camera(source))
        self.results: Iterator[tuple[Result, np.ndarray | None]]
        if model is not None and source is not None:
            series, detector = frames(source, fps), Detector(model, score_thr, device, threads)
            self._note_classes(detector.classes, complete=True)
            # Rounded as a results file is, so that a replay gives the very same events.
            self.results = ((Result.from_dict(result.to_dict()), pixels) for result, _, pixels in detector.run(series))
        else:
            self.results = ((result, None) for result in replay(Path(detections or ''), fps, score_thr))

    def __iter__(self) -> Iterator[Plant]:
        tracker, travel, warned = None, self.travel, False
        with ExitStack() as stack:
            if self.show:
                write = stack.enter_context(video.video_writer(self.show, self.shown_fps))
            for result, pixels in with_progress(self.results, 'tracking'):
                tracker = tracker or Tracker(self.camera.view(result.width, result.height))
                travel = travel or VisualTravel(tracker.view)
                if (result.width, result.height) != (tracker.view.width, tracker.view.height):
                    raise UserError(f'{result.image} is not the size of the first frame')
                self._unfamiliar.add(result)
                result, time = self._plants_in(result), result.time or 0
                self.travel_m = travel(time, pixels)
                yield from tracker.update(time, self.travel_m, *self._ground_points(result))
                if not warned and (warned := abs(tracker.slip) > MOST_SLIP):
                    log.warning(
                        f'the travel differs by {tracker.slip:+.0%} from the motion of the plants, so they may be '
                        'reported twice. Check the speed or frame rate, and the camera file with `maizedet grid`'
                    )
                if self.show and pixels is not None:
                    write(draw_tracks(pixels, result, tracker))
            self._note_classes([], complete=bool(self.classes))
            yield from tracker.finish() if tracker else ()
        self._unfamiliar.warn_if_many()
        if self.cut_detections > self.detections / 2:
            log.warning(
                f"{self.cut_detections} of {self.detections} boxes were cut by the frame's bottom or side and could "
                'not be placed, so plants may be missing. Aim the camera so that it sees whole plants'
            )

    def _ground_points(self, result: Result) -> tuple[np.ndarray, np.ndarray]:
        whole = shows_its_foot(result)
        self.detections += len(result)
        self.cut_detections += int((~whole).sum())
        return result.ground_points[whole], result.scores[whole]

    def _plants_in(self, result: Result) -> Result:
        self._note_classes(result.names)
        return result.select(np.array([self.only_class in (None, name) for name in result.names], bool))

    def _note_classes(self, names: list[str], complete: bool = False) -> None:
        self.classes.update(names)
        if (complete and self.only_class not in self.classes) if self.only_class else len(self.classes) > 1:
            raise UserError(f'say which class is the plant with --class, one of {brief(sorted(self.classes), 20)}')


def _known_travel(speed: float | None, travel: Any) -> Travel | None:
    if speed is not None and travel is not None:
        raise UserError('give --speed or --travel, not both')
    if callable(travel):
        return lambda time, pixels: travel(time)
    return steady(speed) if speed is not None else LoggedTravel(Path(travel)) if travel else None


def track(
    model: PathLike | None = None, source: PathLike | int | None = None, *, out: PathLike | None = None, **options: Any
) -> Stand:
    """Writes each plant as a JSON line at once, and returns the stand.

    Args:
        model: A checkpoint, an exported ``.onnx`` file or a zoo name.
        source: A video, or a camera's number or address. A camera runs until Ctrl-C.
        out: A new file for the events, which gets a row map beside it. By default, standard output.
        **options: The other arguments of ``PlantStream``.
    """
    path = Path(out) if out else None
    row_map = path and path.with_name(f'{path.stem}_map.png')
    places, sightings = [], 0
    with claim(path, _refuse_earlier_events):
        if row_map:
            check_replaceable(row_map, is_drawing)
        stream, write = PlantStream(model, source, **options), partial(append_whole, path) if path else write_to_stdout
        ending = (KeyboardInterrupt,) if is_camera(source) else ()
        with suppress(*ending):
            for plant in stream:
                write(json.dumps(plant.to_dict()).encode() + b'\n')
                places.append((plant.along_m, plant.across_m))
                sightings += plant.sightings
        write(b'')  # a drive without plants leaves an empty file
    stand = Stand.of(places, stream.travel_m)
    synthetic = Path(str(source or options.get('detections'))).with_name(SYNTHETIC_MARKER).is_file()
    log.info(f'{"synthetic drive: " * synthetic}{stand}')
    if not places or sightings < FEW_SIGHTINGS * len(places):
        log.warning(
            'plants were seen too few times to be found reliably. Check the camera file with `maizedet grid`, and the '
            'travel; or go slower, or take more frames a second'
        )
    if row_map:
        draw_row_map(stand, row_map, 'Synthetic drive' if synthetic else 'Row map')
        log.info(f'events in {path}; row map in {row_map}')
    return stand


def _refuse_earlier_events(file: BinaryIO) -> bool:
    """No file is replaced. One with events is refused for its own reason."""
    if starts_with(b'{"plant": ')(file):
        raise UserError(f'{file.name} holds the events of an earlier run, which are never erased; choose another name')
    return False


def show_grid(source: PathLike, *, camera: PathLike, out: PathLike, step: float = 0.1) -> None:
    """Draws a metric grid on the ground of a photo, to check a camera file.

    Args:
        source: A photo, or a video or camera for its first frame.
        camera: The camera file.
        out: The ``.jpg`` file to write.
        step: Metres between the lines.
    """
    if not 0.01 <= step <= 10:
        raise UserError(f'the step is {step:g}; it must be from 0.01 to 10, in metres')
    if Path(out).suffix.lower() not in ('.jpg', '.jpeg'):
        raise UserError(f'{out}: name a .jpg file')
    mounted = Camera.load(Path(camera))
    pixels, size = next(iter(frames(source))).load(LONG_SIDE)
    pixels = Letterbox(*size, min(max(*size, 960), LONG_SIDE)).resize(pixels)
    save_drawing(draw_grid(pixels, mounted.view(*size), step), Path(out))
    log.info(f'a {step:g} m grid, its crossings named as (along, across): {out}')


def make_drive(out: PathLike, *, seconds: float = 12, seed: int = 0) -> None:
    """Generates a synthetic video of a drive along a row, with its camera file, travel log and true plants.

    Args:
        out: A new or empty folder.
        seconds: The video's length.
        seed: Chooses the plants, the soil and the speed.
    """
    if not 2 <= seconds <= 3600 or seed < 0:
        raise UserError('a drive lasts from 2 to 3600 seconds, and needs a seed from 0')
    check_new_folder(Path(out))
    write_drive(Path(out), seconds, seed)
    log.info(f'a synthetic drive of {seconds:g} s written to {out}')
