"""One event for each plant. Plants stand still and look alike, so they are told apart by their place on the ground."""

from dataclasses import asdict, dataclass, replace
from math import exp, log, pi, radians
from typing import Any

import numpy as np

from maizedet.core.results import Result

from .camera import View

FORMAT_VERSION = 1

# What the tracker expects of a detector and a machine. It holds up well beyond these.
FOUND_SHARE, FALSE_PER_FRAME = 0.8, 0.25
SHAKE, JITTER_OF_WIDTH, SLIP = radians(0.6), 0.003, 0.03
# A detection belongs to a plant within this many squared standard deviations.
GATE = 16.0
# Natural logarithms of the odds that a track is a plant. It is reported once sure, or at its last chance if not much
# less likely than not; it counts as a neighbour once likely, and is dropped when hopeless.
SURE, LIKELY, LAST_CHANCE, HOPELESS, MOST_ODDS = 12.0, 1.5, -1.5, -7.0, 30.0
# A plant is reported early only if one sighting alone placed it this well, since shake need not average out.
PRECISE_M = 0.011
VAGUEST_M, SAME_PLANT_M, REMEMBERED_M = 0.08, 0.05, 3.0
MOST_TRACKS, LOOK_BACK, CUT_BELOW = 2000, 10, 0.985
# A plant that crosses the view in this few frames may be seen only once.
BRIEF_FRAMES, ON_ROW_M, VAGUEST_RANGE = 7, 0.04, 3.0


@dataclass(frozen=True)
class Plant:
    """One plant's event.

    Args:
        plant: Its number, from 1.
        along_m: Metres along the travel, from the point under the camera at the first frame.
        across_m: Metres to the right of that line.
        time_s: The time of the frame that confirmed it.
        travel_m: The camera's place along the travel then.
        confidence: The mean score of its sightings, lowered where they were few.
        sightings: The number of frames in which it was detected.
    """

    plant: int
    along_m: float
    across_m: float
    time_s: float
    travel_m: float
    confidence: float
    sightings: int

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), 'format_version': FORMAT_VERSION}


TRACK = np.dtype(
    [
        ('place', float, 2),
        ('spread', float, (2, 2)),
        ('odds', float),
        ('lateness', float),  # the odds lost by not being seen sooner
        ('best_error', float),
        ('first', float, 2),  # where along the travel it was first seen, and where the camera was
        ('sightings', int),
        ('score_sum', float),
        ('plant', int),  # 0 until it is reported
    ]
)


def shows_its_foot(result: Result) -> np.ndarray:
    """(N,) false where the frame's bottom or side cuts a box, which moves its ground point. A cut top does not."""
    clear_of_the_top = np.maximum(result.corners, (-np.inf, result.height / 10))
    return ~replace(result, corners=clear_of_the_top).cut


class Tracker:
    """A Kalman filter for each plant's place, and a sequential test of whether it is a plant at all (Sittler, 1964)."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.tracks: np.ndarray = np.zeros(0, TRACK)
        self.brisk_step = np.ptp(view.near_ground(VAGUEST_RANGE)[:, 0]) / BRIEF_FRAMES
        self.drift = np.zeros(2)
        self.reported, self.time, self.travel, self.frames = 0, 0.0, 0.0, 0
        self.pixel_variance = (SHAKE * view.focal) ** 2 + (JITTER_OF_WIDTH * max(view.width, view.height)) ** 2

    def update(self, time: float, travel: float, points: np.ndarray, scores: np.ndarray) -> list[Plant]:
        """Takes a frame's (N, 2) ground-contact pixels, and gives the plants that it confirms."""
        step = travel - self.travel if self.frames else 0.0
        self.time, self.travel, self.frames = time, travel, self.frames + 1
        tracks, camera = self.tracks, np.array([travel, 0])
        tracks['spread'][:, 0, 0] += (SLIP * step) ** 2

        ground = self.view.to_ground(points)
        stretch = self.view.metres_per_pixel(ground)
        seen: np.ndarray = np.zeros(len(ground), TRACK)
        seen['place'], seen['spread'] = ground + camera, self.pixel_variance * stretch @ stretch.transpose(0, 2, 1)
        seen['best_error'] = np.sqrt(seen['spread'][:, 0, 0] + seen['spread'][:, 1, 1])
        seen['sightings'], seen['score_sum'] = 1, scores
        seen['first'][:, 0], seen['first'][:, 1] = seen['place'][:, 0], travel
        # This also drops what is above the horizon. A box that the frame's edge cuts does not show where its stem ends.
        seen = seen[(seen['best_error'] < VAGUEST_M) & (points[:, 1] < CUT_BELOW * self.view.height)]

        visible = self.view.sees(tracks['place'] - camera)
        found, new = self._associate(seen)
        tracks['odds'][visible & ~found] += log(1 - FOUND_SHARE)
        if new.any() and self.frames > 1:
            earlier = (seen['place'][new] - camera)[:, None] + np.arange(1, min(self.frames, LOOK_BACK))[:, None] * (
                step,
                0,
            )
            chances = self.view.sees(earlier.reshape(-1, 2)).reshape(len(earlier), -1).sum(axis=1)
            seen['lateness'][new] = chances * log(1 - FOUND_SHARE)
        remembered = (tracks['plant'] > 0) & (visible | (abs(tracks['place'][:, 0] - travel) < REMEMBERED_M))
        kept = remembered | ((visible | found) & (tracks['odds'] > HOPELESS))
        self.tracks = tracks = np.concatenate((tracks[kept], seen[new]))[-MOST_TRACKS:]

        waiting = np.flatnonzero(tracks['plant'] == 0)
        if not len(waiting):
            return []
        soon, odds = (
            tracks['place'][waiting] - camera - (1.25 * step, 0),
            tracks['odds'][waiting] + tracks['lateness'][waiting],
        )

        leaving = ~self.view.sees(soon)
        due = (odds > SURE) & ((tracks['best_error'][waiting] < PRECISE_M) | (soon[:, 0] < 0))
        for position in np.flatnonzero(leaving):
            seen_twice = tracks['sightings'][waiting[position]] > 1
            due[position] = (seen_twice and odds[position] > LAST_CHANCE) or (
                step > self.brisk_step and self._fills_a_gap(waiting[position])
            )
        return self._report(waiting[due])

    @property
    def slip(self) -> float:
        """The share by which the travel exceeds the plants' own motion. Far from 0, it or the camera file is wrong."""
        return (
            float(self.drift[0] / (self.drift[1] - self.drift[0])) if self.reported >= 15 and self.drift[1] > 0 else 0.0
        )

    def finish(self) -> list[Plant]:
        """The plants still ahead when the frames end."""
        return self._report(
            np.flatnonzero((self.tracks['plant'] == 0) & (self.tracks['odds'] + self.tracks['lateness'] > SURE / 2))
        )

    def _fills_a_gap(self, index: int) -> bool:
        """At speed, one sighting will do if it lies on the row, about one spacing past the last plant."""
        tracks, (along, across) = self.tracks, self.tracks['place'][index]
        row = tracks['place'][(tracks['plant'] > 0) & (abs(tracks['place'][:, 1] - across) < 3 * ON_ROW_M)]
        if len(row) < 4 or abs(np.median(row[:, 1]) - across) > ON_ROW_M:
            return False
        spacing, others = np.median(np.diff(np.sort(row[:, 0]))), tracks['place'][tracks['odds'] > LIKELY]
        nearest = np.hypot(*(np.concatenate((row, others)) - (along, across)).T).min()
        return bool(0.65 * spacing < nearest < 1.35 * spacing)

    def _associate(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Updates the tracks, and says which of them were found, and which detections start new ones."""
        tracks = self.tracks
        found, free = np.zeros(len(tracks), bool), np.ones(len(seen), bool)
        offsets, spreads = seen['place'] - tracks['place'][:, None], seen['spread'] + tracks['spread'][:, None]
        (along, across), (a, b, c) = (
            offsets.transpose(2, 0, 1),
            (spreads[..., 0, 0], spreads[..., 0, 1], spreads[..., 1, 1]),
        )
        determinants = a * c - b * b
        distances = (c * along**2 - 2 * b * along * across + a * across**2) / determinants
        rows, columns = np.nonzero(distances < GATE)
        # False detections fall evenly over the frame, so the evidence of a sighting is reckoned in pixels.
        widening = determinants[rows, columns] / np.linalg.det(seen['spread'])[columns]
        clutter = FALSE_PER_FRAME / (self.view.width * self.view.height) * 2 * pi * self.pixel_variance
        evidence = log(FOUND_SHARE / clutter) - (np.log(widening) + distances[rows, columns]) / 2
        # Established tracks choose first, so that a stray one beside a plant starves.
        for pair in np.argsort(-(evidence + tracks['odds'][rows].clip(0, SURE))).tolist():
            row, column = rows[pair], columns[pair]
            if found[row] or not free[column]:
                continue
            found[row], free[column] = True, False
            track, gain = tracks[row], tracks['spread'][row] @ np.linalg.inv(spreads[row, column])
            track['place'] += gain @ offsets[row, column]
            track['spread'] -= gain @ track['spread']
            track['odds'] = min(MOST_ODDS, max(track['odds'], HOPELESS) + evidence[pair])
            track['best_error'] = min(track['best_error'], seen['best_error'][column])
            track['sightings'] += 1
            if track['odds'] > LIKELY:
                self.drift += (seen['first'][column] - track['first']) * np.sign(self.travel - track['first'][1])
            track['score_sum'] += seen['score_sum'][column]
        return found, free

    def _report(self, indices: np.ndarray) -> list[Plant]:
        tracks, plants = self.tracks, []
        for index in sorted(indices, key=lambda index: tracks['place'][index, 0]):
            track, earlier = tracks[index], tracks[tracks['plant'] > 0]
            doubt = np.sqrt(np.trace(track['spread'] + earlier['spread'], axis1=1, axis2=2))
            if (np.hypot(*(earlier['place'] - track['place']).T) < SAME_PLANT_M + 2 * doubt).any():
                track['odds'] = -np.inf  # a second box on one plant must not be a second dose
                continue
            self.reported += 1
            track['plant'] = self.reported
            confidence = track['score_sum'] / track['sightings'] / (1 + exp(-max(track['odds'], 0)))
            figures = (*track['place'], self.time, self.travel, confidence)
            along, across, time, travel, confidence = (round(float(value), 4) for value in figures)
            plants.append(Plant(self.reported, along, across, time, travel, confidence, int(track['sightings'])))
        return plants
