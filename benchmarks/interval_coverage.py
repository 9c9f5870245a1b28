"""How often the 95% intervals of ``test`` hold the true figure, for a simulated model on simulated videos."""

import argparse

import numpy as np

from maizedet.core.boxes import to_corners
from maizedet.core.images import Header
from maizedet.core.results import Result
from maizedet.labels import Photo
from maizedet.labels.sheet import rotated_box
from maizedet.metrics import PhotoMatch, evaluate, match_photo
from maizedet.metrics.intervals import intervals
from maizedet.metrics.units import Units

FIGURES, SCORE_THR = ('mAP50', 'mAP50-95', 'F1'), 0.5
TARGETS = np.array([[60 * index, 50, 40, 40, 0] for index in range(1, 5)], float)
PHOTO = Photo('a.jpg', None, Header((640, 640)), [rotated_box('a', *row) for row in TARGETS])

Video = list[PhotoMatch]


def simulated_videos(rng: np.random.Generator, count: int, frames: int) -> list[Video]:
    """In each, the model finds its own share of the objects, loosely, and raises about one false alarm a frame."""

    def frame(recall: float) -> PhotoMatch:
        hits, false_alarms = TARGETS[rng.random(len(TARGETS)) < recall], rng.poisson(1)
        hits[:, 0] += rng.normal(0, 3, len(hits))
        boxes = np.vstack((hits, *([60 * index, 300, 40, 40, 0] for index in range(false_alarms))))
        scores = np.append(rng.uniform(0.3, 1, len(hits)), rng.uniform(0, 0.7, false_alarms))
        return match_photo(Result('a.jpg', 640, 640, ['a'] * len(boxes), scores, to_corners(boxes)), PHOTO, False)

    return [[frame(recall) for _ in range(frames)] for recall in rng.beta(2, 1, count)]


def coverage(population: list[Video], count: int, by_video: bool, trials: int) -> np.ndarray:
    """For each figure, the share of test sets of ``count`` videos whose interval holds the population's value."""
    rng, frames = np.random.default_rng(1), len(population[0])
    truth = evaluate([match for video in population for match in video], [], False, SCORE_THR).overall
    units, covered = Units(np.arange(count * frames) // (frames if by_video else 1), 'groups'), []
    for _ in range(trials):
        matches = [match for index in rng.integers(len(population), size=count) for match in population[index]]
        found = intervals(matches, units, SCORE_THR)
        covered.append([found[key][0] <= (truth[key] or 0) <= found[key][1] for key in FIGURES])
    return np.mean(covered, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--trials', type=int, default=300)
    trials, rng = parser.parse_args().trials, np.random.default_rng(0)
    populations = {1: simulated_videos(rng, 4000, 1), 20: simulated_videos(rng, 400, 20)}
    for count, frames, by_video in ((10, 1, True), (100, 1, True), (3, 20, True), (10, 20, True), (10, 20, False)):
        shares = coverage(populations[frames], count, by_video, trials)
        figures = ', '.join(f'{key} {share:.0%}' for key, share in zip(FIGURES, shares, strict=True))
        print(f'{count} x {frames} frames, resampled by {"video" if by_video else "photo"}: {figures}')


if __name__ == '__main__':
    main()
