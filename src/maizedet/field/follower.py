"""Follows the ground through a source's frames, and chooses those that are searched for plants."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from math import inf

import numpy as np

from maizedet.core.progress import log
from maizedet.core.results import Result

from .camera import View
from .census import Census, PlacedFrame
from .events import Plant
from .ground_motion import GroundMotion, MetricMotion, PixelMotion
from .odometer import NO_OVERLAP, Basis, Odometer, Step
from .registration import Texture, transformed
from .tracker import Tracker
from .travel import Travel

# The network runs each time that this share of the view has passed, and at least this often.
STRIDE, LONGEST_WAIT_SECONDS = 1 / 6, 0.25
# A log that moves this far while the picture stays the same shows that the camera has frozen.
FROZEN_M = 0.01
# After so many views and seconds without a placed frame, ground that looks the same is other ground.
LOST_VIEWS, LOST_SECONDS = 2, 1.0
NOTABLE_MOUNT_ERROR_DEG = 2.0

# Takes a frame's time, the travel, the ground's motion since the last frame, and whether those can be trusted.
MotionListener = Callable[[float, float, np.ndarray, bool], None]


class Follower:
    """Takes frames in order. Frames without times are all searched, as are all with ``every_frame``.

    With ``on_motion``, the ground is followed in every frame. A ``worker`` runs the network meanwhile, so that the
    news of the travel does not wait for it.
    """

    def __init__(
        self,
        tracker: Tracker,
        travel_log: Travel | None = None,
        every_frame: bool = False,
        on_motion: MotionListener | None = None,
        worker: Executor | None = None,
    ) -> None:
        self.view = view = tracker.view
        self.census, self.rows_run_up_the_frame = Census(tracker), True
        self._every_frame, self._on_motion, self._worker = every_frame, on_motion, worker
        self._odometer = Odometer(view, travel_log) if isinstance(view, View) else None
        self._ground: GroundMotion = MetricMotion(view) if isinstance(view, View) else PixelMotion(view)
        self._frames, self._views_a_second = 0, 0.0
        self._latest: tuple[str, float | None] = ('', None)
        self._placed_at = self._searched_at = -inf
        self._motion_since_search = np.eye(3)
        self._texture: Texture | None = None
        self._was_measured, self._is_unplaced = True, False
        self._searching: tuple[PlacedFrame, Future[Result]] | None = None

    @property
    def travel_m(self) -> float | None:
        return self._odometer.travel - self.census.doubted_m if self._odometer else None

    def skips(self, name: str, time: float | None) -> bool:
        """Whether too little ground will have passed, at the last pace, for this frame to be worth a look."""
        earlier, self._latest = self._latest[1], (name, time)
        if time is None or earlier is None or self._every_frame or self._on_motion or self._is_unplaced:
            return False
        waited = time - self._placed_at + (time - earlier) / 2
        return self._frames > 1 and waited < LONGEST_WAIT_SECONDS and self._views_a_second * waited < STRIDE

    def look(
        self, name: str, time: float | None, pixels: np.ndarray | None, detect: Callable[[], Result]
    ) -> list[Plant]:
        """Takes a frame's RGB pixels, or None for a stored result, and gives the plants that are confirmed by now."""
        clock = self._frames if time is None else time
        self._frames, self._latest = self._frames + 1, (name, time)
        step = self._step(clock, pixels, is_timed=time is not None)
        self._is_unplaced = step is None
        if step is None:
            return self._collect(wait=False)
        if self._on_motion and self._odometer:
            trusted = not (step.fault or self.census.is_lost or self._odometer.is_disputed)
            self._on_motion(clock, self._odometer.travel - self.census.doubted_m, step.motion, trusted)
        moved, period = self.census.tracker.views_moved(step.motion), clock - self._placed_at
        self._views_a_second = moved / period if period > 0 else self._views_a_second
        self._placed_at, self._motion_since_search = clock, step.motion @ self._motion_since_search
        plants = self._collect(wait=step.fault is not None)
        if not self._searching and (step.fault or not self._on_motion or self._is_search_due(clock, period, moved)):
            travel = self._odometer.travel if self._odometer else None
            frame = PlacedFrame(
                name, time, self._ground.view, self._motion_since_search, travel, step.basis, step.fault
            )
            self._searched_at, self._motion_since_search = clock, np.eye(3)
            plants += self._search(frame, detect)
        return plants

    def finish(self) -> list[Plant]:
        """The plants still in view. Frames at the end that could not be followed are an unknown stretch."""
        plants, (name, time) = self._collect(wait=True) + self.census.finish(), self._latest
        if self._is_unplaced and (time is None or time - self._placed_at > LONGEST_WAIT_SECONDS):
            self.census.note_unknown(name, time, NO_OVERLAP)
        pitch, bank = self._ground.mount_error_deg if isinstance(self._ground, MetricMotion) else (0, 0)
        if max(abs(pitch), abs(bank)) > NOTABLE_MOUNT_ERROR_DEG:
            log.warning(
                f'by the frames, the camera is pitched by {pitch:+.1f} and banked by {bank:+.1f} degrees from what its '
                'file says. That was corrected for; write the file again with `maizedet calibrate`'
            )
        return plants

    def _step(self, clock: float, pixels: np.ndarray | None, is_timed: bool) -> Step | None:
        odometer, ground, measured, earlier = self._odometer, self._ground, None, self._texture
        self._texture = texture = None if pixels is None else ground.texture(pixels)
        if self._frames == 1:
            if texture:
                ground.start_at(texture, clock)
            if odometer:
                odometer.start(clock)
            return Step(np.eye(3), Basis.FRAMES)
        if texture and earlier:
            if odometer and texture.repeats(earlier) and abs(odometer.logged_step(clock) or 0) > FROZEN_M:
                return None
            waited = clock - self._placed_at
            if is_timed and waited > LOST_SECONDS and self._views_a_second * waited > LOST_VIEWS:
                ground.forget()
            measured = ground.measure(texture, clock, search=self._was_measured)
        self._was_measured = measured is not None
        if not odometer:
            return measured and Step(measured.motion, Basis.FRAMES, None if measured.linked else NO_OVERLAP)
        step = odometer.advance(clock, measured, has_frames=texture is not None)
        if step and texture and not measured:
            ground.start_at(texture, clock)
        return step

    def _is_search_due(self, clock: float, period: float, moved: float) -> bool:
        is_overdue = clock - self._searched_at + period / 2 >= LONGEST_WAIT_SECONDS
        passed = self.census.tracker.views_moved(self._motion_since_search) + moved / 2
        return self._every_frame or is_overdue or passed >= STRIDE

    def _search(self, frame: PlacedFrame, detect: Callable[[], Result]) -> list[Plant]:
        view = self.view
        if not frame.fault and self.census.tracker.views_moved(frame.motion) > STRIDE / 4:
            right, down = abs(view.to_pixels(transformed(view.middle, frame.motion)) - view.to_pixels(view.middle))[0]
            self.rows_run_up_the_frame = not right > down
        if not self._worker:
            return self.census.add(frame, detect())
        self._searching = frame, self._worker.submit(detect)
        return []

    def _collect(self, wait: bool) -> list[Plant]:
        if not (self._searching and (wait or self._searching[1].done())):
            return []
        (frame, result), self._searching = self._searching, None
        return self.census.add(frame, result.result())
