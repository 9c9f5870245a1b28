import json
import subprocess
import sys

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import maizedet
from maizedet.core.images import Header
from maizedet.labels import Photo
from maizedet.labels.dataset import boxes_of
from maizedet.labels.sheet import rotated_box
from maizedet.metrics import evaluate, match_photo
from metrics_support import result_of
from support import SHARED, box, needs_shared, write


def scored(truth, found, score_thr=None):
    photo = Photo('a.jpg', None, Header((640, 640)), [rotated_box(name, *row) for name, row in truth])
    return evaluate([match_photo(result_of(found), photo, oriented=True)], [], True, score_thr)


def test_average_precision_is_cocos():
    truth = [('a', box(100 * n, 50, 20, 10)) for n in range(1, 5)]
    found = [
        ('a', 0.9, truth[0][1]),
        ('a', 0.8, truth[1][1]),
        ('a', 0.7, box(50, 500, 20, 10)),
        ('a', 0.6, truth[2][1]),
    ]
    figures = scored(truth, found, score_thr=0.65).overall
    assert figures['mAP50'] == pytest.approx(0.6906, abs=1e-4)
    assert (figures['P'], figures['R'], figures['F1']) == pytest.approx((2 / 3, 1 / 2, 4 / 7))


def test_exact_iou_is_the_headline_and_probiou_a_second_column():
    figures = scored([('a', box(100, 100, 60, 20))], [('a', 0.9, box(100, 108, 60, 20))]).overall
    assert (figures['mAP50'], figures['ProbIoU_mAP50']) == (0, 1)


def test_a_turned_square_is_not_a_perfect_hit():
    figures = scored([('a', box(100, 100, 40, 40))], [('a', 0.9, box(100, 100, 40, 40, 45))]).overall
    assert (figures['mAP50-95'], figures['ProbIoU_mAP50-95'], figures['angle_error']) == pytest.approx((0.5, 1, 45))


def test_a_second_box_on_one_plant_is_counted_as_a_duplicate():
    found = [('a', 0.76, box(50, 50, 17, 31)), ('a', 0.67, box(51, 50, 17, 31))]
    figures = scored([('a', box(50, 50, 17, 31))], found, score_thr=0.5).overall
    assert (figures['duplicates'], figures['P']) == (1, 0.5)


def test_a_faint_but_right_detection_counts():
    evaluation = scored([('a', box(50, 50, 30, 10))], [('a', 0.005, box(50, 50, 30, 10))])
    assert (evaluation.overall['mAP50'], evaluation.overall['R']) == (1, 1)
    assert evaluation.score_thr <= 0.005


def test_the_chosen_threshold_separates_hits_from_false_alarms():
    assert (
        0.3
        < scored([('a', box(50, 50, 30, 10))], [('a', 0.8, box(50, 50, 30, 10)), ('a', 0.3, box(9, 9, 5, 5))]).score_thr
        < 0.8
    )


def test_confusion_counts_swaps_misses_and_false_alarms():
    truth = [('a', box(50, 50, 30, 10)), ('a', box(150, 50, 30, 10)), ('b', box(250, 50, 30, 10))]
    found = [('b', 0.95, box(50, 90, 30, 10)), ('a', 0.9, truth[0][1]), ('b', 0.9, truth[1][1])]
    found.append(('b', 0.1, truth[2][1]))
    assert scored(truth, found, score_thr=0.5).confusion.tolist() == [[1, 1, 0], [0, 0, 1], [0, 1, 0]]


def test_map_ranks_every_class_and_the_other_figures_only_the_best():
    first, second = box(50, 50, 30, 10), box(150, 50, 30, 10)
    found = [('b', 0.9, first), ('a', 0.8, first), ('b', 0.7, second), ('a', 0.6, second)]
    evaluation = scored([('a', first), ('b', second)], found, score_thr=0.5)
    figures = [[evaluation.by_class[name][key] for key in ('P', 'R', 'mAP50')] for name in 'ab']
    assert figures == [[0, 0, 1], [0.5, 1, 0.5]]
    assert evaluation.confusion.tolist() == [[0, 1, 0], [0, 1, 0], [0, 0, 0]]


def test_a_dropped_second_class_leaves_its_object_to_the_next_detection():
    target = box(50, 50, 30, 10)
    found = [('b', 0.9, box(47, 50, 30, 10)), ('a', 0.8, target), ('a', 0.7, box(56, 50, 30, 10))]
    row = scored([('a', target)], found, score_thr=0.5).by_class['a']
    assert (row['P'], row['R'], row['duplicates']) == (1, 1, 0)


def test_false_alarms_of_a_class_without_objects_count():
    truth = [('a', box(100 * n, 50, 30, 10)) for n in (1, 2, 3)]
    found = [*((name, 0.9, row) for name, row in truth), ('b', 0.6, box(50, 300, 30, 10))]
    evaluation = scored(truth, found, score_thr=0.5)
    assert [evaluation.overall[key] for key in ('P', 'R', 'F1', 'mAP50')] == pytest.approx([3 / 4, 1, 6 / 7, 1])
    assert [evaluation.by_class['b'][key] for key in ('objects', 'false_alarms', 'P', 'R')] == [0, 1, 0, None]
    assert 0.6 < scored(truth, found).score_thr < 0.9


def test_no_threshold_is_chosen_among_scores_that_a_limit_has_cut():
    truth = [box(100 * n, 50, 30, 10) for n in (1, 2, 3)]
    photo = Photo('a.jpg', None, Header((640, 640)), [rotated_box('a', *row) for row in truth])
    matches = [match_photo(result_of([('a', 0.9, truth[0]), ('a', 0.4, truth[1])]), photo, oriented=True)]
    whole, cut = (evaluate(matches, [], True, max_detections=limit).score_thr for limit in (None, 2))
    assert whole < 0.4 < cut < 0.9


def test_nothing_found_scores_zero():
    assert scored([('a', box(50, 50, 30, 10))], []).overall['mAP50-95'] == 0


def noisy_results(dataset, rng, oriented):
    for photo in dataset.photos:
        found = []
        for item, row in zip(photo.shapes, boxes_of(photo.shapes, oriented), strict=True):
            for _ in range(rng.integers(4)):
                noise = rng.normal(0, 0.08, 5) * [*[row[2:4].min()] * 2, *row[2:4], oriented]
                found.append(
                    (item.name if rng.random() < 0.8 else rng.choice(dataset.classes), rng.random(), row + noise)
                )
        yield result_of(found, photo.name.split('/')[-1], photo.header.size)


def test_equals_pycocotools_with_crowd_regions(tmp_path):
    rng = np.random.default_rng(0)
    images = [{'id': n, 'file_name': f'{n}.jpg', 'width': 300, 'height': 300} for n in range(1, 13)]
    annotations = [
        {'id': n, 'image_id': n % 12 + 1, 'category_id': int(rng.integers(1, 3)), 'iscrowd': int(n % 7 == 0), 'area': 1}
        | {'bbox': [*rng.uniform(0, 200, 2), *rng.uniform(20, 90, 2)]}
        for n in range(1, 90)
    ]
    categories = [{'id': 1, 'name': 'a'}, {'id': 2, 'name': 'b'}]
    path = write(
        tmp_path / 'labels.json', {'info': {}, 'images': images, 'annotations': annotations, 'categories': categories}
    )
    results = list(noisy_results(maizedet.read_dataset(path, need_photos=False), rng, oriented=False))
    detections = [
        {
            'image_id': int(result.image[:-4]),
            'category_id': ' ab'.index(name),
            'score': score,
            'bbox': [*ring[0], *(ring[2] - ring[0])],
        }
        for result in results
        for name, score, ring in zip(result.names, result.scores, result.corners, strict=True)
    ]
    truth = COCO(str(path))
    oracle = COCOeval(truth, truth.loadRes(detections), 'bbox')
    for step in (oracle.evaluate, oracle.accumulate, oracle.summarize):
        step()
    report = maizedet.score(path, results)
    assert 0.1 < report['mAP50-95'] < 0.9
    assert (report['mAP50-95'], report['mAP50']) == pytest.approx(tuple(oracle.stats[:2]), abs=1e-9)


@needs_shared
@pytest.mark.parametrize(('split', 'oriented'), [('hit-uav/val', True), ('maize-leaf/valid', False)])
def test_agrees_with_the_independent_scorer_on_real_labels(tmp_path, split, oriented):
    folder = SHARED / 'data' / split
    results = noisy_results(maizedet.read_dataset(folder), np.random.default_rng(0), oriented)
    path = write(tmp_path / 'results.jsonl', b''.join(result.to_line() for result in results))
    expected = json.loads(subprocess.check_output([sys.executable, SHARED / 'tools/referee.py', folder, path]))
    report = maizedet.score(folder, path)
    for key in ('mAP50', 'mAP50-95'):
        assert 100 * report[key] == pytest.approx(expected[key], abs=0.01)
