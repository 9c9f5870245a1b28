from maizedet.core.images import Header
from maizedet.labels import Photo
from maizedet.labels.sheet import rotated_box
from maizedet.metrics import evaluate, match_photo
from metrics_support import result_of
from support import box

HERE, THERE = box(50, 50, 30, 10), box(300, 300, 30, 10)


def matched(truth, found, crowd=False):
    shapes = [rotated_box(name, *HERE)._replace(crowd=crowd) for name in truth]
    return match_photo(result_of(found), Photo('a.jpg', None, Header((640, 640)), shapes), oriented=True)


def test_photos_are_counted_by_what_predict_would_name_in_them():
    matches = [
        matched(['rust'], [('rust', 0.9, THERE)]),
        matched(['rust'], [('blight', 0.9, HERE), ('rust', 0.8, HERE)]),
        matched([], [('rust', 0.9, HERE), ('rust', 0.8, THERE)]),
        matched([], [('rust', 0.4, HERE)]),
        matched([], []),
        matched(['rust'], [('rust', 0.9, THERE)], crowd=True),
    ]
    evaluation = evaluate(matches, ['rust', 'blight'], True, 0.5)
    keys = 'photos_with', 'found', 'found_rate', 'photos_without', 'falsely_flagged', 'falsely_flagged_rate'
    assert evaluation.photo_rates == {
        'rust': dict(zip(keys, (2, 1, 1 / 2, 3, 1, 1 / 3), strict=True)),
        'blight': dict(zip(keys, (0, 0, None, 6, 1, 1 / 6), strict=True)),
    }
    assert evaluation.false_alarm_rate == 1 / 3


def test_background_photos_alone_have_a_false_alarm_rate_and_no_map():
    figures = evaluate([matched([], [('rust', 0.9, HERE)]), matched([], [])], ['rust'], True, 0.5).to_dict()
    assert [figures[key] for key in ('false_alarm_rate', 'mAP50', 'R')] == [0.5, None, None]


def test_without_background_photos_the_false_alarm_rate_is_not_known():
    assert evaluate([matched(['rust'], [])], ['rust'], True, 0.5).false_alarm_rate is None
