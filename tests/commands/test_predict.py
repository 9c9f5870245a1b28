import csv
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from maizedet import Detector, UserError, read_dataset
from maizedet.core.results import read_results
from maizedet.labels.writing import FORMATS
from support import contents, same_corners, save_photo, write


@pytest.fixture(scope='module')
def detector(trained):
    return Detector(trained / 'best.pth')


@pytest.fixture
def photos(sample, tmp_path):
    """A plain photo, the same stored sideways, and an empty one."""
    with Image.open(next(sample.glob('test/*.jpg'))) as image:
        pixels = np.asarray(image)
    save_photo(tmp_path / 'photos/=plain.png', pixels=pixels)
    save_photo(tmp_path / 'photos/行 3/sideways.png', pixels=np.rot90(pixels).copy(), orientation=6)
    save_photo(tmp_path / 'photos/soil.jpg', pixels=np.full((90, 300, 3), (125, 98, 72), np.uint8))
    return tmp_path / 'photos'


def test_files_arrays_and_exif_rotated_photos_give_the_same_boxes(detector, photos):
    plain, soil, sideways = detector(photos)
    assert (len(plain) > 3, len(soil), sideways.image) == (True, 0, '行 3/sideways.png')
    with Image.open(photos / sideways.image) as image:
        others = [sideways, *detector(cv2.imread(str(photos / plain.image))), *detector([image, photos / plain.image])]
    for other in others:
        assert (other.width, other.height, other.names) == (512, 384, plain.names)
        assert other.corners == pytest.approx(plain.corners, abs=1e-3)


def test_boxes_are_in_pixels_of_a_large_photo(detector, photos):
    (small,) = detector(photos / '=plain.png')
    with Image.open(photos / '=plain.png') as image:
        image.resize((4096, 3072)).save('large.jpg', quality=95)
    (large,) = detector('large.jpg')
    assert np.linalg.norm(large.boxes[:, :2] / 8 - small.boxes[0, :2], axis=1).min() < 2


@pytest.mark.parametrize(
    'array', [np.zeros((8, 8), bool), np.zeros((3, 8, 8), np.uint8), np.zeros((0, 8, 3), np.uint8)]
)
def test_an_array_that_is_no_image_is_refused(detector, array):
    with pytest.raises(UserError, match='must hold numbers in the shape'):
        detector(array)


def test_the_results_layout_on_standard_output(cli, trained, photos):
    records = [json.loads(line) for line in cli('predict', trained / 'best.pth', photos).out.splitlines()]
    assert [(record['image'], record['width'], bool(record['detections'])) for record in records] == [
        ('=plain.png', 512, True),
        ('soil.jpg', 300, False),
        ('行 3/sideways.png', 512, True),
    ]
    for item in records[0]['detections']:
        _, _, width, height, angle = item['box']
        assert width >= height
        assert -np.pi / 2 <= angle < np.pi / 2
        assert np.subtract(item['corners'][1], item['corners'][0]) == pytest.approx(
            width * np.array([np.cos(angle), np.sin(angle)]), abs=0.01
        )


def test_one_bad_photo_does_not_stop_the_rest(cli, trained, photos):
    write(photos / 'broken.jpg', 'text')
    write(photos / 'IMG_1.HEIC', 'anything')
    run = cli('predict', trained / 'best.pth', photos, '--out', 'found.jsonl', '--show-dir', 'drawn')
    assert (run.status, 'broken.jpg' in run.err, 'export them as JPEG' in run.err) == (1, True, True)
    assert len(list(read_results(Path('found.jsonl')))) == len(list(Path('drawn').rglob('*.jpg'))) == 3


def test_outputs_replace_earlier_outputs_but_never_a_users_file(cli, trained, photos):
    label = write(photos / 'soil.json', {'shapes': []})
    before = contents(photos)
    for option, path in (('--show-dir', photos), ('--out', label), ('--out', photos / 'soil.jpg')):
        assert cli('predict', trained / 'best.pth', photos, option, path).status == 1
    assert contents(photos) == before
    for _ in range(2):
        assert (
            '3 photos'
            in cli('predict', trained / 'best.pth', photos, '--out', 'a.jsonl', '--show-dir', photos / 'drawn').err
        )


def test_csv_opens_in_excel_and_a_formula_stays_text(cli, trained, photos):
    assert cli('predict', trained / 'best.pth', photos, '--out', 'found.csv').status == 0
    assert Path('found.csv').read_bytes().startswith(b'\xef\xbb\xbfimage,class,score')
    with Path('found.csv').open(encoding='utf-8-sig', newline='') as file:
        assert {(row['image'], row['class']) for row in csv.DictReader(file)} == {
            ("'=plain.png", 'rsj'),
            ('soil.jpg', ''),
            ('行 3/sideways.png', 'rsj'),
        }


@pytest.mark.parametrize('target', FORMATS)
def test_pre_labels_read_back_as_the_predictions(cli, trained, detector, photos, tmp_path, target):
    assert cli('predict', trained / 'best.pth', photos, '--format', target, '--out', tmp_path / 'pre').status == 0
    expected = {Path(result.image).name: result for result in detector(photos)}
    shutil.copytree(photos, tmp_path / 'pre' / ('' if target == 'x-anylabeling' else 'images'), dirs_exist_ok=True)
    found = read_dataset(tmp_path / 'pre').photos
    assert len(found) == 3
    for photo in found:
        wanted, corners = expected[Path(photo.name).name], photo.as_result().corners
        assert corners.mean(axis=1) == pytest.approx(wanted.corners.mean(axis=1), abs=0.01)
        assert target == 'yolo' or all(map(same_corners, corners, wanted.corners))


def test_pre_labelling_keeps_a_users_labels(cli, trained, photos):
    write(photos / 'soil.json', {'shapes': []})
    write(photos / '=plain.txt', '0 0.5 0.5 0.1 0.1')
    before = contents(photos)
    run = cli('predict', trained / 'best.pth', photos, '--format', 'x-anylabeling', '--out', photos)
    assert 'which are kept: 2' in run.err
    after = contents(photos)
    assert after.pop(Path('行 3/sideways.json'))
    assert after == before
    assert cli('predict', trained / 'best.pth', photos, '--format', 'yolo', '--out', photos).status == 1


def test_swapped_arguments_are_named_as_such(cli, trained, photos):
    assert 'is a model; it comes first' in cli('predict', photos, trained / 'best.pth').err


def test_photos_that_a_shell_has_listed_get_a_short_message_about_their_folder(cli, capsys):
    with pytest.raises(SystemExit):
        cli('predict', 'best.pth', *(f'{number}.jpg' for number in range(100)))
    message = capsys.readouterr().err
    assert '5.jpg and 94 more' in message
    assert 'name their folder' in message
