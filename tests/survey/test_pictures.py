from pathlib import Path

import numpy as np

from maizedet import Result
from maizedet.core.boxes import to_corners
from maizedet.core.images import Header, read_image
from maizedet.labels import Photo
from maizedet.labels.sheet import rotated_box
from maizedet.reports.drawing import draw_result
from maizedet.reports.mistakes import draw_mistakes
from support import box

GREY = np.full((400, 600, 3), 90, np.uint8)


def result(scores, *boxes):
    return Result('a.jpg', 1200, 800, ['stem'] * len(boxes), np.array(scores), to_corners(np.array(boxes, float)), True)


def test_a_hit_its_label_a_miss_and_a_false_alarm_each_have_their_colour():
    labels = [rotated_box('stem', x, 401, 200, 200, 0) for x in (301, 601)]
    detections = result([0.6, 0.9], box(301, 421, 200, 200), box(901, 401, 200, 200))
    canvas = draw_mistakes(GREY, detections, Photo('a.jpg', None, Header((1200, 800)), labels))
    lower_sides = {'hit': canvas[260, 150], 'miss': canvas[250, 300], 'false alarm': canvas[250, 450]}
    assert {name: pixel.tolist() for name, pixel in lower_sides.items()} == {
        'hit': [0, 255, 90],
        'miss': [255, 230, 0],
        'false alarm': [255, 40, 40],
    }
    assert canvas[250, 150].min() > 200


def test_a_ground_point_is_drawn_at_the_stems_lower_end():
    """The stem is 400 long and leans 30 degrees, so its foot is at (600 + 100, 400 + 173), and half that here."""
    stem = result([0.9], box(600, 400, 400, 40, 60))
    plain, marked = (draw_result(GREY, stem, ['stem'], ground_points=flag) for flag in (False, True))
    rows, columns = np.nonzero((marked == 255).all(axis=2))
    assert np.allclose((columns.mean() + 0.5, rows.mean() + 0.5), (350, 286.6), atol=0.7)
    assert not (plain == 255).all(axis=2).any()


def share_in(colour, folder):
    """Of the pixels of the folder's pictures, allowing for JPEG's errors."""
    pixels = np.array([read_image(path)[0] for path in Path(folder).rglob('*.jpg')], int)
    return (abs(pixels - colour).max(axis=-1) < 60).mean()


def test_the_commands_draw_misses_and_ground_points(cli, exported, sample):
    for folder, threshold in (('usual', 0.3), ('all missed', 1)):
        cli('test', exported, '--data', sample, '--score-thr', threshold, '--show-dir', folder)
    assert share_in((255, 230, 0), 'all missed') > 1.5 * share_in((255, 230, 0), 'usual')
    assert share_in((0, 255, 90), 'usual') > 1.5 * share_in((0, 255, 90), 'all missed')
    cli('predict', exported, sample / 'test', '--show-dir', 'plain')
    cli('predict', exported, sample / 'test', '--show-dir', 'points', '--ground-points')
    assert share_in((255, 255, 255), 'points') > share_in((255, 255, 255), 'plain') + 1e-4
