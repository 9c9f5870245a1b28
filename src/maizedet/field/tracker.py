"""One event for each plant. Plants stand still and look alike, so they are told apart by their place on the ground."""

from collections import deque
from math import log

import numpy as np

from .camera import PixelView, View
from .matching import FOUND_SHARE, Pairs, pairs_by_distance, pairs_by_overlap, repeats_a_box, same_plant
from .registration import transformed
from .sightings import SIGHTING, errors, is_from_above, pixel_variance, placeable_ground

# The error of each step of travel, as a share of it.
SLIP = 0.03
# Natural logarithms of the odds that a track is a thing on the ground. It is reported once sure, or at its last chance
# if not much less likely than not; it counts as a neighbour once likely, and is dropped when hopeless.
SURE, LIKELY, LAST_CHANCE, HOPELESS, MOST_ODDS = 12.0, 1.5, -1.5, -7.0, 30.0
MISS = log(1 - FOUND_SHARE)
# A track's support is its mean score over all its time in view, a miss counting as 0. A straw that passes for a stem
# from some angles has far less than the plants round it. The first plants are held against the model's threshold.
LEAST_SUPPORT, LONE_SUPPORT, USUAL_OF_THRESHOLD, MOST_USUAL, RECENT_TRACKS = 0.25, 0.22, 2.0, 0.6, 40
# A frame weighs as much as the share of the view that passed before it, so that standing still proves nothing.
LEAST_WEIGHT, MOST_WEIGHT, LEAST_WATCHED = 0.001, 0.15, 0.4
# A plant is reported early only if one sighting alone placed it this well, since shake need not average out.
PRECISE_M = 0.011
REMEMBERED_VIEWS, REMEMBERED_M, LOOK_BACK_FRAMES, LOOK_BACK_VIEWS = 2, 3.0, 10, 1.5
# A plant that crosses the view in this few frames may be seen only once.
BRIEF_FRAMES, ON_ROW_M = 7, 0.04
# A box that keeps its place in the frame, to within this share of the ground's motion, is a part of the machine. Less
# motion than so much of the view tells nothing.
FIXED_SHARE, TELLING_MOTION = 0.25, 0.05
# Seen from above, a box changes as leaves overlap and part. So the latest weighs this much, a track's age counts for
# less in matching, and more frames may have missed a plant before its first sighting.
LATEST_BOX_WEIGHT, SENIORITY_FROM_ABOVE, LAST_CHANCE_FROM_ABOVE = 0.9, 0.3, -3.5
AREA_PENALTY = 0.15

TRACK = np.dtype(
    [
        *SIGHTING.descr,  # its pixel and image are those of its clearest sighting
        ('image', object),
        ('clarity', float),
        ('origin', float, 2),  # where it was first seen
        ('anchor', float, 2),  # where that ground is now
        ('fixed', bool),
        ('odds', float),
        ('lateness', float),  # the odds lost by not being seen sooner
        ('watched', float),  # the weight of the frames that had it in view
        ('weighted_scores', float),
        ('best_error', float),
        ('sightings', int),
        ('score_sum', float),
        ('settled', bool),  # it was reported, or must never be
        ('plant', int),  # 0 unless it was reported
    ]
)


def _clarity(seen: np.ndarray, ious: np.ndarray) -> np.ndarray:
    """How surely a box shows its own plant: a large one, or one unlike the track's others, may take in a neighbour."""
    return seen['score'] - seen['cut'] + ious - AREA_PENALTY * np.log(seen['half_size'].prod(axis=1) + 1e-9)


class Tracker:
    """A Kalman filter for each plant's place, and a sequential test of whether it is a plant at all (Sittler, 1964).

    Places are those of the latest frame, so they move with the ground. ``score_thr`` is the lowest tracked score.
    """

    def __init__(self, view: View | PixelView, score_thr: float, first_number: int = 1) -> None:
        self.view, self.next_number = view, first_number
        self.tracks: np.ndarray = np.zeros(0, TRACK)
        self._from_above, self._length, self._metric = is_from_above(view), view.length, isinstance(view, View)
        self._middle, self._last_seen = view.middle, np.zeros(0, SIGHTING)
        self._last_chance = LAST_CHANCE_FROM_ABOVE if self._from_above else LAST_CHANCE
        self._range = np.hypot(*placeable_ground(view).T).max(initial=0) if isinstance(view, View) else np.inf
        self._supports = deque([min(USUAL_OF_THRESHOLD * score_thr, MOST_USUAL)], maxlen=RECENT_TRACKS)
        # From the ground now to that of each recent frame, and that frame's weight.
        self._earlier: np.ndarray = np.zeros((0, 3, 3))
        self._earlier_weights: np.ndarray = np.zeros(0)
        self._to_uncounted: np.ndarray | None = None
        self._moved_since_restart = 0.0

    def restart(self) -> None:
        """Forgets all tracks. The ground in the next frame's view is not counted, as it may have been already."""
        self.tracks, self._earlier, self._earlier_weights = (
            self.tracks[:0],
            self._earlier[:0],
            self._earlier_weights[:0],
        )
        self._to_uncounted, self._moved_since_restart = np.eye(3), 0.0

    def views_moved(self, motion: np.ndarray) -> float:
        """The share of the view that a motion takes past the camera."""
        return float(
            np.nan_to_num(np.hypot(*(transformed(self._middle, motion) - self._middle)[0]) / self._length, nan=1)
        )

    def contradicts(self, motion: np.ndarray, seen: np.ndarray) -> bool:
        """Whether this motion brings likely plants into view, and none of them onto one of these sightings."""
        likely = self.tracks[self.tracks['odds'] > LIKELY]
        likely['place'] = transformed(likely['place'], motion)
        return bool(self.view.sees(likely['place']).any()) and not len(self._pairs(likely, seen).evidence)

    def update(self, motion: np.ndarray, view: View | PixelView, seen: np.ndarray, image: str) -> np.ndarray:
        """Takes the ground's motion since the last frame and this frame's sightings, and gives the confirmed tracks."""
        self.view, moved = view, self.views_moved(motion)
        weight = min(max(moved, LEAST_WEIGHT), MOST_WEIGHT) if len(self._earlier) else MOST_WEIGHT
        self._move(motion, moved)
        if self._from_above:
            seen = seen[np.argsort(-seen['score'], kind='stable')]
            seen = seen[~np.tril(same_plant(seen, seen, True), -1).any(axis=1)]
        tracks, visible = self.tracks, view.sees(self.tracks['place'])
        found, new = self._associate(seen, weight, image)
        in_range = visible & (np.hypot(*tracks['place'].T) < self._range)
        tracks['odds'][in_range & ~found] += MISS
        tracks['watched'][in_range | found] += weight
        gone = np.concatenate((~visible & ~found, np.zeros(new.sum(), bool)))
        self.tracks = np.concatenate((tracks, self._new_tracks(seen[new], weight, image)))
        if self._from_above and moved > TELLING_MOTION:
            self.tracks['fixed'][len(tracks) :] = repeats_a_box(seen[new], self._last_seen)
        self._last_seen = seen
        self._remember_frame(weight, moved)
        confirmed = self._report(self._due(motion, moved, gone))
        self._drop(gone)
        return confirmed

    def finish(self) -> np.ndarray:
        """The plants still in view when the frames end."""
        tracks = self.tracks
        likely = tracks['odds'] + tracks['lateness'] > (self._last_chance if self._from_above else SURE / 2)
        return self._report(np.flatnonzero(~tracks['settled'] & likely & self._is_supported()))

    def _move(self, motion: np.ndarray, moved: float) -> None:
        tracks = self.tracks
        depths = tracks['place'] @ motion[2, :2] + motion[2, 2]
        tracks['half_size'] /= np.maximum(depths, 0.1)[:, None] ** 1.5  # as a homography scales lengths
        tracks['place'], tracks['anchor'] = transformed(tracks['place'], motion), transformed(tracks['anchor'], motion)
        tracks['covariance'][:, 0, 0] += (SLIP * moved * self._length * self._metric) ** 2
        back = np.linalg.inv(motion)
        self._earlier = self._earlier @ back
        if self._to_uncounted is not None:
            self._moved_since_restart += moved
            self._to_uncounted = self._to_uncounted @ back if self._moved_since_restart < 2 * REMEMBERED_VIEWS else None

    def _remember_frame(self, weight: float, moved: float) -> None:
        if len(self._earlier) and moved < MOST_WEIGHT / 10 > self._earlier_weights[0]:
            self._earlier_weights[0] += weight  # creeping frames share an entry
            return
        weights = np.concatenate(([weight], self._earlier_weights))
        recent = weights.cumsum() < LOOK_BACK_VIEWS
        self._earlier, self._earlier_weights = np.concatenate(([np.eye(3)], self._earlier))[recent], weights[recent]

    def _new_tracks(self, seen: np.ndarray, weight: float, image: str) -> np.ndarray:
        tracks: np.ndarray = np.zeros(len(seen), TRACK)
        if not len(seen):
            return tracks
        tracks[list(SIGHTING.names or ())] = seen
        tracks['origin'] = tracks['anchor'] = seen['place']
        tracks['image'], tracks['best_error'] = image, errors(seen['covariance'])
        tracks['sightings'], tracks['score_sum'], tracks['weighted_scores'] = 1, seen['score'], weight * seen['score']
        mapped = self._earlier @ np.vstack((seen['place'].T, np.ones(len(seen))))
        earlier = (mapped[:, :2] / np.where(mapped[:, 2:] > 0, mapped[:, 2:], np.nan)).transpose(0, 2, 1)
        missed = self.view.sees(earlier.reshape(-1, 2)).reshape(-1, len(seen))
        missed &= np.linalg.norm(earlier, axis=2) < self._range
        tracks['lateness'] = MISS * missed[: LOOK_BACK_FRAMES - 1].sum(axis=0)
        tracks['watched'] = weight + self._earlier_weights @ missed
        if self._to_uncounted is not None:
            tracks['settled'] = self.view.sees(transformed(seen['place'], self._to_uncounted))
        return tracks

    def _pairs(self, tracks: np.ndarray, seen: np.ndarray) -> Pairs:
        if self._from_above:
            return pairs_by_overlap(tracks, seen)
        return pairs_by_distance(tracks, seen, pixel_variance(self.view), self.view.width * self.view.height)

    def _associate(self, seen: np.ndarray, weight: float, image: str) -> tuple[np.ndarray, np.ndarray]:
        """Updates the tracks, and says which of them were found, and which sightings start new ones."""
        tracks, pairs = self.tracks, self._pairs(self.tracks, seen)
        found, free = np.zeros(len(tracks), bool), np.ones(len(seen), bool)
        # Established tracks choose first, so that a stray one beside a plant starves.
        seniority = tracks['odds'][pairs.tracks].clip(0, SURE) * (SENIORITY_FROM_ABOVE if self._from_above else 1)
        chosen = []
        for pair in np.argsort(-(pairs.evidence + seniority)).tolist():
            if not found[pairs.tracks[pair]] and free[pairs.sightings[pair]]:
                found[pairs.tracks[pair]], free[pairs.sightings[pair]] = True, False
                chosen.append(pair)
        if chosen:
            matched = Pairs(*(values[chosen] for values in pairs))
            tracks[matched.tracks] = self._updated(
                tracks[matched.tracks], seen[matched.sightings], matched, weight, image
            )
        return found, free

    def _updated(self, tracks: np.ndarray, seen: np.ndarray, pairs: Pairs, weight: float, image: str) -> np.ndarray:
        clarity = _clarity(seen, pairs.ious)
        best = np.where(tracks['sightings'] == 1, _clarity(tracks, pairs.ious), tracks['clarity'])
        for key, values in (('pixel', seen['pixel']), ('image', np.full(len(seen), image, object))):
            tracks[key][clarity > best] = values[clarity > best]
        tracks['clarity'] = np.maximum(clarity, best)
        if self._from_above:
            carried = np.hypot(*(tracks['anchor'] - tracks['origin']).T)
            has_stayed = np.hypot(*(seen['place'] - tracks['origin']).T) < FIXED_SHARE * carried
            tracks['fixed'] = has_stayed & (carried > TELLING_MOTION * self._length)
            # A cut box replaces no whole one.
            gain = np.where(tracks['cut'], 1, np.where(seen['cut'], 0, LATEST_BOX_WEIGHT))[:, None]
            for key in ('place', 'half_size'):
                tracks[key] += gain * (seen[key] - tracks[key])
            tracks['cut'] &= seen['cut']
        else:
            gains = tracks['covariance'] @ np.linalg.inv(tracks['covariance'] + seen['covariance'])
            tracks['place'] += (gains @ (seen['place'] - tracks['place'])[..., None])[..., 0]
            tracks['covariance'] -= gains @ tracks['covariance']
        tracks['odds'] = np.minimum(MOST_ODDS, tracks['odds'].clip(HOPELESS) + pairs.evidence)
        tracks['best_error'] = np.minimum(tracks['best_error'], errors(seen['covariance']))
        tracks['sightings'] += 1
        tracks['score_sum'] += seen['score']
        tracks['weighted_scores'] += weight * seen['score']
        return tracks

    def _due(self, motion: np.ndarray, moved: float, gone: np.ndarray) -> np.ndarray:
        """The tracks to report now: those that are sure and well placed, and the likely ones that leave the view."""
        tracks = self.tracks
        if tracks['settled'].all():
            return np.zeros(0, int)
        odds, due, leaving = tracks['odds'] + tracks['lateness'], np.zeros(len(tracks), bool), gone
        if self._metric:  # a nozzle may be waiting, so the last chance is before the plant leaves
            soon = tracks['place'] + 1.25 * (transformed(tracks['place'], motion) - tracks['place'])
            leaving = gone | (~self.view.sees(soon) & (tracks['watched'] > 2 * MOST_WEIGHT * self._from_above))
            placed = (tracks['best_error'] < PRECISE_M) | (soon[:, 0] < 0) | self._from_above
            due = (odds > SURE) & placed & (tracks['watched'] > LEAST_WATCHED) & ~tracks['cut']
        repeated = (tracks['sightings'] > 1) | self._from_above
        due = (due | (leaving & repeated & (odds > self._last_chance))) & self._is_supported()
        if self._metric and not self._from_above and moved > 1 / BRIEF_FRAMES:
            for index in np.flatnonzero(leaving & ~due & ~tracks['settled']).tolist():
                due[index] = self._fills_a_gap(index)
        return np.flatnonzero(due & ~tracks['settled'])

    def _is_supported(self) -> np.ndarray:
        tracks, in_view = self.tracks, self.tracks[(self.tracks['odds'] > SURE) & (self.tracks['watched'] > 0)]
        supports = sorted([*self._supports, *(in_view['weighted_scores'] / in_view['watched']).tolist()])
        usual = supports[len(supports) * 3 // 4]
        least = usual * np.where(tracks['sightings'] > 1, LEAST_SUPPORT, LONE_SUPPORT)
        return (tracks['weighted_scores'] > least * tracks['watched']) & ~tracks['fixed']

    def _fills_a_gap(self, index: int) -> bool:
        """At speed, one sighting will do if it lies on the row, about one spacing past the last plant."""
        tracks, (along, across) = self.tracks, self.tracks['place'][index]
        row = tracks['place'][(tracks['plant'] > 0) & (abs(tracks['place'][:, 1] - across) < 3 * ON_ROW_M)]
        if len(row) < 4 or abs(np.median(row[:, 1]) - across) > ON_ROW_M:
            return False
        spacing, others = np.median(np.diff(np.sort(row[:, 0]))), tracks['odds'] > LIKELY
        others[index] = False
        nearest = np.hypot(*(np.concatenate((row, tracks['place'][others])) - (along, across)).T).min()
        return bool(0.65 * spacing < nearest < 1.35 * spacing)

    def _report(self, indices: np.ndarray) -> np.ndarray:
        tracks, reported = self.tracks, []
        for index in sorted(indices, key=lambda index: -tracks['score_sum'][index]):
            if same_plant(tracks[[index]], tracks[tracks['settled']], self._from_above).any():
                tracks['odds'][index] = -np.inf  # a second box on one plant must not be a second dose
            else:
                tracks['settled'][index] = True
                reported.append(index)
        reported.sort(key=lambda index: tracks['place'][index, 0])
        tracks['plant'][reported] = self.next_number + np.arange(len(reported))
        self.next_number += len(reported)
        return tracks[reported]

    def _drop(self, gone: np.ndarray) -> None:
        tracks = self.tracks
        ended = tracks[gone & (tracks['odds'] > SURE / 2) & (tracks['watched'] > 0)]
        self._supports.extend(ended['weighted_scores'] / ended['watched'])
        tracks['weighted_scores'][gone] = tracks['watched'][gone] = 0  # so that each is noted once
        reach = max(REMEMBERED_M * self._metric, REMEMBERED_VIEWS * self._length)
        remembered = tracks['settled'] & (np.hypot(*(tracks['place'] - self._middle).T) < reach)
        self.tracks = tracks[remembered | (~gone & (tracks['odds'] > HOPELESS))]
