"""Datasets as users save them, and files from real labelling tools."""

import json
from pathlib import Path

import pytest

from maizedet import read_dataset
from maizedet.labels.splitting import with_splits
from support import SHARED, needs_shared, same_corners

pytestmark = needs_shared
CASES = sorted(path.name.removesuffix('.expected.json') for path in SHARED.glob('cases/*.expected.json'))


def converted(cli, folder):
    run = cli('data', 'convert', folder, '--to', 'jsonl', '--out', 'labels.jsonl')
    return run, [
        json.loads(line) for line in Path('labels.jsonl').read_text('utf-8').splitlines()
    ] if run.status == 0 else []


@pytest.mark.parametrize('name', CASES)
def test_case(cli, name):
    expected = json.loads((SHARED / 'cases' / f'{name}.expected.json').read_text('utf-8'))
    run, records = converted(cli, SHARED / 'cases' / name)
    if 'error' in expected:
        assert run.status == 1
        assert all(word in run.err for word in expected['error'])
        return
    found = [
        (Path(record['image']).name, item['class'], item['corners'])
        for record in records
        for item in record['detections']
    ]
    assert (len(records), len(found)) == (expected['images'], len(expected['objects']))
    for item in expected['objects']:
        assert any(
            (image, name) == (item['image'], item['class']) and same_corners(ring, item['corners'], 0.05)
            for image, name, ring in found
        )


@pytest.mark.parametrize(
    'path', sorted(SHARED.glob('samples/x-anylabeling/*/*.json')), ids=lambda path: path.parent.name
)
def test_every_x_anylabeling_release(cli, path):
    shapes, (_, (record,)) = json.loads(path.read_bytes())['shapes'], converted(cli, path.parent)
    for shape, item in zip(shapes, record['detections'], strict=True):
        xs, ys = zip(*shape['points'], strict=True)
        assert item['class'] == shape['label']
        assert same_corners(item['corners'], [(x, y) for x in (min(xs), max(xs)) for y in (min(ys), max(ys))])


@pytest.mark.parametrize(
    ('sample', 'objects', 'said'),
    [
        ('rolabelimg/upstream_demo', 10, 'demo4.xml: the photo'),
        ('yolo-obb/roboflow', 7, '2 train, 2 val, 2 test'),
        ('yolo-obb/ultralytics_layout', 2, 'YOLO-OBB'),
        ('cvat/for_images_no_rotation', 1, 'a polyline is not a box'),
        ('cvat/video_rotation', 0, 'CVAT for video'),
    ],
)
def test_other_tools(cli, sample, objects, said):
    run, records = converted(cli, SHARED / 'samples' / sample)
    assert (sum(len(record['detections']) for record in records), run.status) == (objects, int(objects == 0))
    assert said in run.err


@pytest.mark.parametrize(('name', 'held_out'), [('soy-rows', 126), ('maize-leaf', 50), ('hit-uav', 120)])
def test_no_real_held_out_photo_is_taken_for_a_copy(name, held_out):
    assert len(with_splits(read_dataset(SHARED / 'data' / name)).split('val')) == held_out
