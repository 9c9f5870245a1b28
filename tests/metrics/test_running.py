import numpy as np
import pytest

from maizedet.core.images import Header
from maizedet.labels import Photo, Shape
from maizedet.metrics.running import evaluate_results, predict_photos
from maizedet.runtime import ModelInfo
from support import save_photo

CENTRES = np.mgrid[10:640:20, 10:640:20].reshape(2, -1).T


class GridNetwork:
    """Finds 1,024 boxes of 10 x 10 pixels, with scores that fall from 0.9 to 0.1."""

    info, threads = ModelInfo(['a'], False, 640, 0.7, 0.5), 1

    def __call__(self, pixels, score_thr):
        return np.column_stack((CENTRES, np.full((1024, 2), 10.0))), np.linspace(0.9, 0.1, 1024)[:, None]


def photo_with(objects, folder):
    shapes = [Shape('a', [(x - 5, y - 5), (x + 5, y + 5)], 'polygon') for x, y in CENTRES[:objects].tolist()]
    return Photo('a.jpg', save_photo(folder / 'a.jpg', (640, 640)), Header((640, 640)), shapes)


def test_a_crowded_photo_is_found_whole(tmp_path):
    photos = [photo_with(375, tmp_path)]
    figures = evaluate_results(predict_photos(GridNetwork(), photos), photos, ['a'], False, 0.5).overall
    assert (figures['R'], figures['mAP50'], figures['P']) == pytest.approx((1, 1, 375 / 512))


@pytest.mark.parametrize(('threshold', 'kept'), [(0.8, 300), (0.5, 512), (0, 1024)])
def test_the_limit_never_hides_a_false_alarm_from_precision(tmp_path, threshold, kept):
    (result,) = predict_photos(GridNetwork(), [photo_with(2, tmp_path)], threshold)
    assert len(result) == kept
