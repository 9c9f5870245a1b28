import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import maizedet
from maizedet.core.images import Header
from maizedet.labels import Photo
from maizedet.labels.sheet import rotated_box
from maizedet.metrics import match_photo
from maizedet.metrics.sizes import by_size
from metrics_support import result_of
from support import box, write


def test_a_rotated_object_is_sized_by_its_own_area_and_not_its_envelope():
    thin, large = box(100, 100, 90, 10, 45), box(400, 400, 200, 80, 30)
    photo = Photo('a.jpg', None, Header((640, 640)), [rotated_box('a', *thin), rotated_box('a', *large)])
    sizes = by_size([match_photo(result_of([('a', 0.9, large)]), photo, oriented=True)])
    assert [list(row.values()) for row in sizes.values()] == [[1, 0, 0], [0, None, None], [1, 1, 1]]


@pytest.mark.parametrize('seed', range(3))
def test_sizes_equal_pycocotools_with_crowds_and_overlapping_objects_near_the_boundaries(tmp_path, seed):
    rng = np.random.default_rng(seed)
    annotations, found, detections = [], {number: [] for number in range(1, 13)}, []
    for number in range(1, 240):
        image, category, side = number % 12 + 1, int(rng.integers(1, 3)), rng.choice([32, 96])
        bbox = np.array([*rng.uniform(30, 30 + side / 3, 2), *side * rng.uniform(0.8, 1.25, 2)])
        bbox = bbox if number % 11 else np.array([*bbox[:2].round(), side, side], float)
        annotations.append(
            {'id': number, 'image_id': image, 'category_id': category, 'iscrowd': int(number % 17 == 0)}
            | {'bbox': bbox.tolist(), 'area': bbox[2] * bbox[3]}
        )
        for _ in range(rng.integers(3)):
            (x, y, w, h), score = bbox + rng.normal(0, side / 16, 4), rng.random()
            found[image].append((' ab'[category], score, box(x + w / 2, y + h / 2, w, h)))
            detections.append({'image_id': image, 'category_id': category, 'score': score, 'bbox': [x, y, w, h]})
    images = [{'id': n, 'file_name': f'{n}.jpg', 'width': 640, 'height': 640} for n in found]
    categories = [{'id': 1, 'name': 'a'}, {'id': 2, 'name': 'b'}]
    path = write(
        tmp_path / 'labels.json', {'info': {}, 'images': images, 'annotations': annotations, 'categories': categories}
    )
    truth = COCO(str(path))
    oracle = COCOeval(truth, truth.loadRes(detections), 'bbox')
    for step in (oracle.evaluate, oracle.accumulate, oracle.summarize):
        step()
    sizes = maizedet.score(path, [result_of(own, f'{n}.jpg') for n, own in found.items()])['sizes']
    assert [row['mAP50-95'] for row in sizes.values()] == pytest.approx(oracle.stats[3:6], abs=1e-9)
    assert min(oracle.stats[3:6]) > 0.1
