"""``PlantStream``: a source, a model, a camera and a machine, joined to give plants."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from maizedet.core.errors import UserError, brief, check_all_read, listing
from maizedet.core.files import PathLike
from maizedet.core.letterbox import Letterbox
from maizedet.core.postprocess import check_threshold
from maizedet.core.progress import log
from maizedet.core.progress import track as with_progress
from maizedet.core.results import Result
from maizedet.field.band import BandDetector
from maizedet.field.camera import Camera, PixelView, View
from maizedet.field.dosing import Dosing, describe_dose
from maizedet.field.events import Plant, UnknownStretch
from maizedet.field.follower import Follower
from maizedet.field.footage import Footage, LazyFrame
from maizedet.field.live_travel import SerialTravel, is_serial_port
from maizedet.field.machine import Machine
from maizedet.field.pictures import draw_tracks
from maizedet.field.registration import WORKING_SIZE
from maizedet.field.replay import replay
from maizedet.field.sightings import placeable_ground
from maizedet.field.tracker import Tracker
from maizedet.field.travel import LoggedTravel, Travel, steady
from maizedet.field.valve_control import LiveControl, SimulatedControl
from maizedet.field.valves import FunctionValves, ValveFunction, open_valves
from maizedet.reports.drawing import LONG_SIDE
from maizedet.runtime.unfamiliar import UnfamiliarCount
from maizedet.runtime.video import video_writer

from .detector import Detector


class PlantStream:
    """``for plant in PlantStream(MODEL, SOURCE)`` gives each ``Plant`` as soon as it is confirmed.

    If the travel was unknown anywhere, ``UserError`` is raised after the last plant, and ``unknown`` lists where.

    Args:
        model: A checkpoint, an exported ``.onnx`` file or a zoo name.
        source: A video, a folder of frames, a camera's number or address, or a series of ``(seconds, BGR array)``.
        camera: A camera file, or a ``Camera``. Without one, plants are counted and get no metres.
        detections: A results file to replay, in place of a model and a source.
        fps: Frames a second, in place of the source's own times. A camera is asked for this rate.
        speed: A steady speed in metres a second, to check the frames against.
        travel: In its place, a CSV log of ``time_s`` and ``distance_m``, a serial port with an encoder's counts or
            NMEA sentences, or a function from seconds to metres.
        baud: That serial port's rate.
        metres_per_count: The travel for each count of that encoder.
        machine: A machine file. Its valves are driven, and a recording then plays in real time.
        dry_run: Plans and logs the machine's doses, and drives nothing.
        valves: A function of a nozzle's number and whether to open it, in place of the machine file's output.
        on_dose: A function that is given each plant's dose record. By default, a dry run logs them.
        reconnect: For how many seconds a camera that drops out is tried again.
        every_frame: Runs the model on the whole of every frame, and not on the rows' band of some.
        only_class: The plants' class, where there are several.
        score_thr: The lowest score that is tracked. By default the model's own, also in a replay.
        show: A new ``.mp4`` file for an annotated video.
        earlier_plants: The last plant number of a run that this one continues. A live source's first view is then
            not counted, as that run may have counted it.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        source: PathLike | int | Iterable[Any] | None = None,
        *,
        camera: PathLike | Camera | None = None,
        detections: PathLike | None = None,
        fps: float | None = None,
        speed: float | None = None,
        travel: PathLike | Travel | None = None,
        baud: int = 9600,
        metres_per_count: float = 1.0,
        machine: PathLike | None = None,
        dry_run: bool = False,
        valves: ValveFunction | None = None,
        on_dose: Callable[[dict[str, Any]], object] | None = None,
        reconnect: float = 60,
        every_frame: bool = False,
        only_class: str | None = None,
        score_thr: float | None = None,
        show: PathLike | None = None,
        earlier_plants: int = 0,
        device: str | None = None,
        threads: int | None = None,
    ) -> None:
        if (model is None) != (source is None) or (model is None) == (detections is None):
            raise UserError('track takes MODEL SOURCE, or else --detections RESULTS.jsonl')
        if speed is not None and travel is not None:
            raise UserError('give --speed or --travel, not both')
        has_log = speed is not None or travel is not None
        if detections and (show or not has_log or (machine and not dry_run)):
            raise UserError(
                'stored results hold no pictures, so they need --speed or --travel, cannot be shown, and drive no valve'
            )
        if camera is None and (has_log or machine):
            raise UserError('--speed, --travel and --machine are in metres, so they need --camera')
        if not machine and (dry_run or valves):
            raise UserError('a dry run and valves need --machine')
        check_threshold(score_thr)
        self.camera = camera if isinstance(camera, Camera | None) else Camera.load(Path(camera))
        self.machine = Machine.load(Path(machine)) if machine else None
        self.show = Path(show) if show else None
        if self.show and (self.show.exists() or self.show.suffix.lower() != '.mp4'):
            raise UserError(f'{show}: name a new .mp4 file for the annotated video')
        self._open_serial = None
        if travel is not None and not callable(travel) and is_serial_port(travel):
            self._open_serial, travel = partial(SerialTravel, str(travel), baud, metres_per_count), None
        self._travel = travel if travel is None or callable(travel) else LoggedTravel(Path(travel))
        self._travel = self._travel if speed is None else steady(speed)
        self._dry_run, self._valves, self._on_dose = dry_run, valves, on_dose
        self._every_frame, self._only_class, self._earlier_plants = every_frame, only_class, earlier_plants
        self._classes: set[str] = set()
        self._footage: Footage | None = None
        if model is not None:
            size = self.camera.image_size if self.camera else None
            self._footage = Footage(source, fps, (round(size[0]), round(size[1])) if size else None, reconnect)
            detector = Detector(model, score_thr, device, threads)
            self._note_classes(detector.classes, complete=True)
            self._band = BandDetector(detector, whole_frames=every_frame)
            self._band.warm_up()
        else:
            self._stored = replay(Path(detections or ''), fps, score_thr)
        self._unfamiliar = UnfamiliarCount('frame', live=bool(self._footage and self._footage.is_live))
        self._follower: Follower | None = None
        self._control: LiveControl | SimulatedControl | None = None
        self._worker = ThreadPoolExecutor(1)
        self._searched: tuple[np.ndarray, Result] | None = None
        self._picture: np.ndarray | None = None
        self._unreadable: list[str] = []

    @property
    def has_started(self) -> bool:
        """Whether any frame has been looked at."""
        return self._follower is not None

    @property
    def travel_m(self) -> float | None:
        """The known travel so far, or None without a camera file."""
        return self._follower.travel_m if self._follower else None

    @property
    def unknown(self) -> list[UnknownStretch]:
        """The stretches so far whose travel is not known."""
        return self._follower.census.unknown if self._follower else []

    def __iter__(self) -> Generator[Plant]:
        try:
            with ExitStack() as stack:
                if self._open_serial:
                    serial = self._open_serial()
                    stack.callback(serial.close)
                    self._travel = lambda seconds: serial.at(self._footage.origin + seconds) if self._footage else None
                plants = self._from_frames(self._footage, stack) if self._footage else self._from_results()
                stack.callback(self._worker.shutdown)
                stack.callback(self._stop_dosing)
                for plant in plants:
                    if self._control:
                        self._control.add(plant)
                    yield plant
        except (UserError, KeyboardInterrupt):
            yield from self._finish()  # what was seen so far still counts
            raise
        yield from self._finish()
        self._note_classes([], complete=bool(self._classes))
        self.check_complete()

    def check_complete(self) -> None:
        """Raises ``UserError`` if the travel was unknown anywhere."""
        if self.unknown:
            raise UserError(
                'the travel is unknown in these stretches, which are left out of the count and the gaps:\n'
                + listing(list(map(str, self.unknown)), 20)
            )

    def _from_results(self) -> Iterator[Plant]:
        for result in with_progress(self._stored, 'tracking'):
            follower = self._follower_for(
                result.image, result.time, (result.width, result.height), result.model_score_thr
            )
            yield from follower.look(result.image, result.time, None, partial(self._plants_in, result))
            self._pass_on_doses()

    def _from_frames(self, footage: Footage, stack: ExitStack) -> Iterator[Plant]:
        write = stack.enter_context(video_writer(self.show, footage.rate)) if self.show else None
        in_real_time = bool(self.machine and not self._dry_run)
        return self._look_at_some(footage.in_real_time() if in_real_time else iter(footage), write)

    def _look_at_some(self, frames: Iterator[LazyFrame], write: Callable[[np.ndarray], None] | None) -> Iterator[Plant]:
        skipped, total = None, 0
        for frame in with_progress(frames, 'tracking'):
            total += 1
            skipped = frame if self._follower and self._follower.skips(frame.name, frame.time) else None
            if not skipped:
                yield from self._look(frame)
            self._pass_on_doses()
            if write and self._picture is not None:
                write(self._picture)
        if skipped:  # the last frame gives the whole travel
            yield from self._look(skipped)
        check_all_read(self._unreadable, total)

    def _look(self, frame: LazyFrame) -> list[Plant]:
        predictor = self._band.predictor
        try:
            long_side = max(predictor.info.img_size, LONG_SIDE if self.show else WORKING_SIZE)
            pixels, size = frame.load(None if predictor.info.tile else long_side)
        except UserError as error:
            self._unreadable.append(str(error))
            return []
        follower = self._follower_for(frame.name, frame.time, size, predictor.score_thr)
        # The network and the ground's motion share the costly part of the reduction.
        reduced = Letterbox(*size, max(predictor.info.img_size, WORKING_SIZE)).resize(pixels)

        def detect() -> Result:
            searched = pixels if predictor.info.tile else reduced
            result = self._plants_in(self._band.detect(frame.name, searched, size, follower.rows_run_up_the_frame))
            self._band.note(result)
            self._searched = pixels, result
            return result

        searches = follower.census.frames
        plants = follower.look(frame.name, frame.time, reduced, detect)
        if self.show and self._searched and follower.census.frames > searches:
            self._picture = draw_tracks(*self._searched, follower.census.tracker, follower.travel_m)
        return plants

    def _follower_for(
        self, name: str, seconds: float | None, size: tuple[int, int], score_thr: float | None
    ) -> Follower:
        """Makes it for the first frame, whose size the others must have."""
        if self._follower:
            if size != (self._follower.view.width, self._follower.view.height):
                raise UserError(f'{name} is not the size of the first frame')
            return self._follower
        is_live = bool(self._footage and self._footage.is_live)
        if seconds is None and (self._travel or self.machine):
            raise UserError('these frames have no times, which --speed, --travel and --machine need; give --fps')
        if self._open_serial and not (is_live or (self.machine and not self._dry_run)):
            raise UserError('travel from a serial port is live, and this source is a recording; give a CSV log')
        if self._footage and seconds is None:  # such frames may be far apart, so each must be searched whole
            self._band.whole_frames = True
        view = self.camera.view(*size) if self.camera else PixelView(*size)
        tracker = Tracker(view, score_thr or 0, self._earlier_plants + 1)
        if is_live and self._earlier_plants:
            tracker.restart()
        if self.machine and isinstance(view, View):
            self._control = self._start_dosing(self.machine, view)
        worker = self._worker if isinstance(self._control, LiveControl) else None
        self._follower = Follower(
            tracker, self._travel, self._every_frame, self._control.step if self._control else None, worker
        )
        return self._follower

    def _start_dosing(self, machine: Machine, view: View) -> LiveControl | SimulatedControl:
        dosing, footage = Dosing(machine, placeable_ground(view)[:, 0].max()), self._footage
        if not footage or (self._dry_run and not footage.is_live):
            return SimulatedControl(dosing)
        idle = FunctionValves(lambda nozzle, is_open: None, len(machine.nozzles))
        valves = idle if self._dry_run else open_valves(machine, self._valves)
        return LiveControl(dosing, valves, lambda: time.perf_counter() - footage.origin)

    def _stop_dosing(self) -> None:
        if control := self._control:
            try:
                control.stop()
            finally:
                self._pass_on_doses()
                self._control = None
                log.info(f'{"dry run: " * self._dry_run}{control.dosing}')

    def _pass_on_doses(self) -> None:
        """From this thread, so that a slow disk or terminal cannot hold a valve open."""
        while self._control and self._control.dosing.finished:
            record = self._control.dosing.finished.popleft()
            if self._on_dose:
                self._on_dose(record)
            elif self._dry_run:
                log.info(describe_dose(record))

    def _finish(self) -> list[Plant]:
        if not (follower := self._follower):
            return []
        plants, census = follower.finish(), follower.census
        self._unfamiliar.warn_if_many()
        if census.footless > census.detections / 2:
            log.warning(
                f"{census.footless} of {census.detections} boxes were cut by the frame's bottom or side and could "
                'not be placed, so plants may be missing. Aim the camera so that it sees whole plants'
            )
        return plants

    def _plants_in(self, result: Result) -> Result:
        self._unfamiliar.add(result)
        self._note_classes(result.names)
        return result.select(np.array([self._only_class in (None, name) for name in result.names], bool))

    def _note_classes(self, names: list[str], complete: bool = False) -> None:
        self._classes.update(names)
        if (complete and self._only_class not in self._classes) if self._only_class else len(self._classes) > 1:
            raise UserError(f'say which class is the plant with --class, one of {brief(sorted(self._classes), 20)}')
