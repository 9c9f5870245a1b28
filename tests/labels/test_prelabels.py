"""Our X-AnyLabeling files, after that tool has opened and saved them."""

import json
import ntpath
import os

import pytest

from maizedet import ReadOptions, read_dataset
from maizedet.core.images import read_header
from maizedet.labels import LabelledSet, Photo, Shape
from maizedet.labels.sheet import rectangle
from maizedet.labels.writing import write_labels
from support import save_photo, shape, write

WRITTEN = (10, 20, 50, 40)


def prelabel(photo, folder, orientation):
    save_photo(photo, orientation=orientation)
    labelled = Photo(photo.name, photo, read_header(photo), [Shape('rsj', rectangle(*WRITTEN), 'upright')])
    write_labels(LabelledSet(folder, ['rsj'], [labelled]), 'x-anylabeling', folder)
    return json.loads((folder / 'a.json').read_bytes())


# The photo is stored 200 x 100. At 180 degrees, (x, y) is shown at (200 - x, 100 - y); with tag 6, at (100 - y, x).
@pytest.mark.parametrize(
    ('orientation', 'saved_size', 'saved_box', 'option', 'expected'),
    [
        pytest.param(3, (200, 100), WRITTEN, None, WRITTEN, id='saved untouched'),
        pytest.param(3, (200, 100), (12, 22, 55, 40), None, (12, 22, 55, 40), id='corrected on the embedded photo'),
        pytest.param(3, (200, 100), (148, 60, 190, 80), None, (10, 20, 52, 40), id='reopened and corrected'),
        pytest.param(3, (200, 100), (100, 5, 120, 15), None, (80, 85, 100, 95), id='drawn anew'),
        pytest.param(3, (200, 100), (100, 5, 120, 15), 'upright', (100, 5, 120, 15), id='told upright'),
        pytest.param(3, (200, 100), WRITTEN, 'stored', (150, 60, 190, 80), id='told stored'),
        pytest.param(6, (100, 200), WRITTEN, 'stored', WRITTEN, id='quarter turn saved once'),
        pytest.param(6, (200, 100), WRITTEN, None, WRITTEN, id='quarter turn reopened and untouched'),
        pytest.param(6, (200, 100), (20, 50, 42, 90), None, (10, 20, 50, 42), id='quarter turn reopened and corrected'),
    ],
)
def test_a_saved_prelabel_is_read_in_its_frame(tmp_path, orientation, saved_size, saved_box, option, expected):
    document = prelabel(tmp_path / 'a.jpg', tmp_path, orientation)
    document.update(version='4.0.2', imageData=None, imageWidth=saved_size[0], imageHeight=saved_size[1])
    write(tmp_path / 'a.json', {**document, 'shapes': [shape(points=rectangle(*saved_box), kind='rectangle')]})
    dataset = read_dataset(tmp_path, ReadOptions(exif_frame=option))
    assert dataset.photos[0].shapes[0].bounds == expected
    assert orientation == 6 or '--exif-frame' in dataset.notes[0]


def test_a_prelabel_of_the_first_release_follows_the_tool_that_saved_it(tmp_path):
    document = prelabel(tmp_path / 'a.jpg', tmp_path, 3)
    del document['maizedetBoxes']
    write(tmp_path / 'a.json', document)
    assert read_dataset(tmp_path).photos[0].shapes[0].bounds == WRITTEN
    write(tmp_path / 'a.json', {**document, 'version': '4.0.2', 'imageData': None})
    assert read_dataset(tmp_path).photos[0].shapes[0].bounds == (150, 60, 190, 80)


def test_a_photo_on_another_drive_is_named_in_full(tmp_path, monkeypatch):
    relpath = ntpath.relpath
    monkeypatch.setattr(os.path, 'relpath', lambda path, start: relpath(f'D:{path}', f'C:{start}'))
    photo = tmp_path / 'card/a.jpg'
    assert prelabel(photo, tmp_path / 'labels', 1)['imagePath'] == photo.as_posix()
