"""From placed frames and their detections to plant events, and the stretches about which nothing is known."""

from dataclasses import replace
from math import exp
from typing import NamedTuple

import numpy as np

from maizedet.core.progress import log
from maizedet.core.results import Result

from .camera import PixelView, View
from .events import Plant, UnknownStretch
from .ground_motion import machine_shift
from .odometer import LOG_LURCHES, NO_OVERLAP, NOT_SEEN, Basis
from .plant_motion import PlantMotion
from .sightings import place_sightings
from .tracker import Tracker

# Unknown stretches this close together are told as one.
JOINED_SECONDS = 1.0


class PlacedFrame(NamedTuple):
    """``motion`` is the ground's since the last frame that was searched. ``fault`` says why it cannot be relied on."""

    name: str
    time: float | None
    view: View | PixelView
    motion: np.ndarray
    travel: float | None
    basis: Basis
    fault: str | None


class Census:
    """``is_lost`` holds from a fault until a frame without one. ``doubted_m`` is the travel claimed meanwhile,
    which the events leave out.
    """

    def __init__(self, tracker: Tracker) -> None:
        self.tracker, self.is_lost, self.doubted_m = tracker, False, 0.0
        self.unknown: list[UnknownStretch] = []
        self.frames = self.detections = self.footless = 0
        self._plant_motion = PlantMotion(tracker.view.length) if isinstance(tracker.view, View) else None
        self._last: PlacedFrame | None = None
        self._segment = 1

    def add(self, frame: PlacedFrame, result: Result) -> list[Plant]:
        seen, footless = place_sightings(result, frame.view)
        self.frames += 1
        self.detections += len(result)
        self.footless += footless
        fault, motion, plants = frame.fault, frame.motion, []
        if self._plant_motion and frame.time is not None:
            if fault == LOG_LURCHES and not self.tracker.contradicts(motion, seen):
                fault = None
            objection = self._plant_motion.objection(frame.time, motion, seen, frame.basis)
            fault = fault or objection
            self.doubted_m += float(machine_shift(motion)[0]) if fault and fault != NOT_SEEN else 0
        if frame.travel is not None:
            frame = frame._replace(travel=frame.travel - self.doubted_m)
        if fault:
            if fault in (NO_OVERLAP, NOT_SEEN):  # the travel up to the last frame was good
                plants = self.finish()
            self.note_unknown(frame.name, frame.time, fault)
            self._segment += not self.is_lost
            self.tracker.restart()
            motion = np.eye(3)
        self.is_lost, self._last = fault is not None, frame
        return plants + [
            self._event(track, frame) for track in self.tracker.update(motion, frame.view, seen, frame.name)
        ]

    def finish(self) -> list[Plant]:
        """The plants that were still in view in the last frame."""
        return [self._event(track, self._last) for track in self.tracker.finish()] if self._last else []

    def note_unknown(self, name: str, time: float | None, cause: str) -> None:
        """From the last frame that was added, to this one."""
        first_image, start = (self._last.name, self._last.time) if self._last else (name, time)
        last = self.unknown[-1] if self.unknown else None
        is_soon = last and start is not None and start - (last.end_s or 0) < JOINED_SECONDS
        if last and (is_soon or last.last_image == first_image):
            self.unknown[-1] = replace(last, last_image=name, end_s=time)
        else:
            self.unknown.append(UnknownStretch(first_image, name, start, time, cause))
            log.warning(f'the travel is unknown after {first_image}: {cause}')

    def _event(self, track: np.ndarray, frame: PlacedFrame) -> Plant:
        (ahead, right), (x, y) = track['place'].tolist(), track['pixel'].round(1).tolist()
        confidence = float(track['score_sum'] / track['sightings'] / (1 + exp(-max(float(track['odds']), 0))))
        return Plant(
            plant=int(track['plant']),
            along_m=None if frame.travel is None else _rounded(frame.travel + ahead),
            across_m=None if frame.travel is None else _rounded(right),
            time_s=_rounded(frame.time),
            travel_m=_rounded(frame.travel),
            confidence=round(confidence, 4),
            sightings=int(track['sightings']),
            image=str(track['image']),
            pixel=(x, y),
            segment=self._segment,
        )


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 4)
