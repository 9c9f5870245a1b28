import numpy as np
import pytest

from maizedet.core.images import Header
from maizedet.export.accuracy import AccuracyCheck
from maizedet.labels import Photo
from maizedet.labels.sheet import rotated_box
from maizedet.metrics import match_photo
from metrics_support import result_of
from support import box

ROWS = [box(60 * index, 50, 40, 40) for index in range(1, 6)]


@pytest.mark.parametrize(
    ('count', 'blind', 'loss', 'undecided'),
    [(4, 0, 0, True), (40, 0, 0, False), (40, 1, 3.0, True), (40, 20, 49.5, False)],
)
def test_the_verdict_says_when_the_photos_cannot_tell_the_loss_from_the_limit(count, blind, loss, undecided):
    shapes = [rotated_box('a', *row) for row in ROWS]
    photos = [Photo(f'IMG_{index}.jpg', None, Header((640, 640)), shapes) for index in range(count)]
    everything, nothing = (
        match_photo(result_of([('a', 0.9, row) for row in rows]), photos[0], False) for rows in (ROWS, [])
    )
    matches = {'float32': [everything] * count, 'int8': [nothing] * blind + [everything] * (count - blind)}
    verdict = AccuracyCheck(photos, np.mean, matches=matches).int8_verdict()
    assert (f'loses {loss:.1f} points' in verdict, 'too small to decide' in verdict) == (True, undecided)
