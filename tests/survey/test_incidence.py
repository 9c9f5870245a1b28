from collections import Counter

import pytest
from scipy.stats import binomtest

from incidence_coverage import coverage
from maizedet.metrics.incidence import SurveyedPhoto, corrected, count_plot, proportion


def rates(found, holding, flagged, lacking):
    return {'found': found, 'photos_with': holding, 'falsely_flagged': flagged, 'photos_without': lacking}


@pytest.mark.parametrize(('part', 'whole'), [(0, 10), (3, 10), (1, 1), (412, 500)])
def test_the_interval_is_wilsons(part, whole):
    interval = binomtest(part, whole).proportion_ci(method='wilson')
    assert proportion(part, whole) == pytest.approx((part / whole, *interval), abs=1e-6)


def test_exactly_known_rates_stretch_the_interval():
    """(0.38 - 0.1) / (0.8 - 0.1) is 0.4, and the ends move likewise."""
    apparent = proportion(38, 100)
    estimate = corrected(apparent, rates(8e8, 1e9, 1e8, 1e9))
    assert estimate == pytest.approx((0.4, (apparent.low - 0.1) / 0.7, (apparent.high - 0.1) / 0.7), abs=1e-3)


def test_fewer_flags_than_false_alarms_give_zero_with_an_interval():
    estimate = corrected(proportion(0, 200), rates(80, 100, 20, 100))
    assert estimate.value == estimate.low == 0 and estimate.high > 0.05


@pytest.mark.parametrize('useless', [{}, rates(5, 10, 5, 10), rates(9, 10, 0, 0), rates(0, 0, 1, 10)])
def test_rates_that_say_nothing_give_no_correction(useless):
    assert corrected(proportion(5, 10), useless) is None


@pytest.mark.parametrize(('backgrounds', 'is_bounded'), [(0, False), (50, True)])
def test_no_disease_is_claimed_by_a_model_that_was_never_shown_a_healthy_plant(backgrounds, is_bounded):
    photos = [SurveyedPhoto(f'{index}.jpg', 'A', None, 'judged', '', Counter(rust=1)) for index in range(30)]
    each = rates(45, 50, 1, 50 + backgrounds)
    estimate = count_plot('A', photos, 'rust', {'rust': each, 'blight': each}).corrected
    assert estimate.value == 1 and (estimate.low > 0.8 if is_bounded else estimate.low == 0)


@pytest.mark.parametrize(('photos', 'validation'), [(30, 25), (200, 200)])
def test_intervals_cover_the_truth_about_95_times_in_100(photos, validation):
    plain, corrected_for_errors, _ = coverage(photos, validation, trials=1500)
    assert 0.93 < plain < 0.975 and 0.93 < corrected_for_errors < 0.975
