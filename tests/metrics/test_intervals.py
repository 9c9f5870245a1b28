import numpy as np
import pytest

from interval_coverage import coverage, simulated_videos
from maizedet.core.images import Header
from maizedet.labels import Photo
from maizedet.labels.sheet import rotated_box
from maizedet.metrics import intervals as module
from maizedet.metrics import match_photo
from maizedet.metrics.bootstrap import student_t
from maizedet.metrics.intervals import intervals
from maizedet.metrics.units import Units
from metrics_support import result_of
from support import box

HERE = box(50, 50, 30, 10)


def each_alone(count):
    return Units(np.arange(count), 'photos')


def matched(labelled, detected):
    photo = Photo('a.jpg', None, Header((640, 640)), [rotated_box('a', *HERE)] * labelled)
    return match_photo(result_of([('a', 0.9, HERE)] * detected), photo, oriented=False)


def test_intervals_cover_the_truth_only_if_videos_are_resampled_whole(monkeypatch):
    monkeypatch.setattr(module, 'RESAMPLES', 40)
    population = simulated_videos(np.random.default_rng(0), 60, 12)
    by_video, by_photo = (coverage(population, 5, by_video, trials=60) for by_video in (True, False))
    assert by_video.min() >= 0.9 and by_photo.max() <= 0.75


@pytest.mark.parametrize(('flagged', 'wilson'), [(0, [0, 0.0188]), (20, [0.0657, 0.1494])])
def test_the_false_alarm_rate_of_separate_photos_has_wilsons_interval(flagged, wilson):
    matches = [matched(0, index < flagged) for index in range(200)]
    assert intervals(matches, each_alone(200), 0.5) == {'false_alarm_rate': pytest.approx(wilson, abs=0.004)}


def test_a_few_perfect_photos_prove_little():
    low, high = intervals([matched(1, 1)] * 4, each_alone(4), 0.5)['mAP50']
    assert (low, high) == pytest.approx((4 / (4 + 3.182**2), 1))
    assert intervals([matched(1, 1)], each_alone(1), 0.5)['mAP50'] == [0, 1]


@pytest.mark.parametrize(('freedom', 'point'), [(7, 2.365), (15, 2.131), (60, 2.000)])
def test_students_points_are_the_tables(freedom, point):
    assert student_t(freedom) == pytest.approx(point, abs=0.01)


@pytest.mark.parametrize(
    ('pattern', 'groups', 'described'),
    [
        ('IMG_{1:04}.jpg', (), '60 photos'),
        ('clip{0}_{1:04}.jpg', (), '3 videos, bursts or single photos'),
        ('clip_{1:04}.jpg', (), '10 stretches of one video'),
        ('clip_{1:04}.jpg', ['north'] * 60, '10 stretches of one video'),
        ('clip_{1:04}.jpg', ['north', 'south'] * 30, '2 groups'),
    ],
)
def test_what_is_resampled_follows_the_groups_and_else_the_names(pattern, groups, described):
    photos = [Photo(pattern.format(index // 20, index), None, Header((64, 64)), []) for index in range(60)]
    assert str(Units.of(photos, groups)) == described
