"""Folders as Roboflow, CVAT and Label Studio export them, and as they are after being moved about."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import maizedet
from maizedet import UserError, read_dataset
from maizedet.core.scanning import walk
from maizedet.labels.splitting import with_splits
from support import anylabeling, labelled_photo, needs_posix, save_photo, shape, write

ROW, NAMES = '1 0.5 0.5 0.2 0.2', 'weed\nmaize\n'
VOC = '<annotation><object><name>maize</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object></annotation>'  # noqa: E501


def notes(**ids):
    return {'categories': [{'id': index, 'name': name} for name, index in ids.items()], 'info': {}}


def lay_out(root, files):
    for name, content in files.items():
        save_photo(root / name) if content is None else write(root / name, content)
    return root


EXPORTS = {
    'roboflow darknet': {'valid/a.jpg': None, 'valid/a.txt': ROW, 'valid/_darknet.labels': NAMES},
    'roboflow keras': {
        'valid/a b.jpg': None,
        'valid/_annotations.txt': 'a b.jpg 1,1,9,9,1',
        'valid/_classes.txt': NAMES,
    },
    'cvat yolo': {
        'obj_Validation_data/a.jpg': None,
        'obj_Validation_data/a.txt': ROW,
        'obj.names': NAMES,
        'obj.data': 'classes = 2\nnames = data/obj.names\nbackup = backup/',
    },
    'darknet': {'val/a.jpg': None, 'val/a.txt': ROW, 'crops.list': NAMES, 'obj.data': 'names = /content/crops.list'},
    'cvat ultralytics': {
        'images/Validation/a.jpg': None,
        'labels/Validation/a.txt': ROW,
        'Validation.txt': 'data/images/Validation/a.jpg',
        'data.yaml': 'Validation: Validation.txt\nnames:\n  0: weed\n  1: maize\npath: .',
    },
    'cvat voc': {
        'JPEGImages/a.jpg': None,
        'Annotations/a.xml': VOC,
        'ImageSets/Main/Validation.txt': 'a',
        'ImageSets/Main/maize_Validation.txt': 'a  1',
        'labelmap.txt': '# label:color_rgb:parts:actions\nbackground:0,0,0::\nweed:1,2,3::\nmaize:4,5,6::\n',
    },
    'label studio notes': {'val/images/a.jpg': None, 'val/labels/a.txt': ROW, 'notes.json': notes(maize=1, weed=0)},
    'label studio ids with a gap': {
        'val/images/a.jpg': None,
        'val/labels/a.txt': '5 0.5 0.5 0.2 0.2',
        'classes.txt': NAMES,
        'notes.json': notes(weed=1, maize=5),
    },
    'names beside the photos': {'val/images/a.jpg': None, 'val/labels/a.txt': ROW, 'val/images/crop.names': NAMES},
}


@pytest.mark.parametrize('name', EXPORTS)
def test_each_export_gives_its_class_names(tmp_path, name):
    dataset = read_dataset(lay_out(tmp_path, EXPORTS[name]))
    (photo,) = dataset.photos
    assert (dataset.classes, [shape.name for shape in photo.shapes], photo.split) == (
        ['weed', 'maize'],
        ['maize'],
        'val',
    )
    assert dataset.notes == dataset.skipped == []


def test_lists_that_number_classes_differently_are_refused_and_a_misplaced_one_is_named(tmp_path):
    files = {'images/a.jpg': None, 'labels/a.txt': ROW}
    with pytest.raises(UserError, match=r'notes.json: it numbers the classes unlike classes.txt'):
        read_dataset(lay_out(tmp_path / 'two', {**files, 'classes.txt': NAMES, 'notes.json': notes(maize=0, weed=1)}))
    assert (
        'meta/classes.txt: not read'
        in read_dataset(lay_out(tmp_path / 'far', {**files, 'meta/classes.txt': NAMES})).skipped[0]
    )


@pytest.mark.parametrize(
    'stem', ['237fd12f-plot_2_north', '9b1c07aa__237fd12f-plot_2_north', '9b1c07aa__plot%202%20(north)']
)
@pytest.mark.parametrize('format', ['yolo', 'voc', 'coco'])
def test_label_studios_prefix_is_dropped(tmp_path, format, stem):
    coco = {
        'images': [{'id': 0, 'file_name': f'../../media/upload/3/{stem}.jpg'}],
        'categories': [{'id': 0, 'name': 'maize'}],
        'annotations': [{'image_id': 0, 'category_id': 0, 'bbox': [1, 1, 8, 8]}],
    }
    files = {
        'yolo': {f'labels/{stem}.txt': ROW, 'classes.txt': NAMES},
        'voc': {f'Annotations/{stem}.xml': VOC},
        'coco': {'result.json': coco},
    }
    dataset = read_dataset(lay_out(tmp_path, {'images/plot 2 (north).jpg': None, **files[format]}))
    assert [(photo.name, photo.shapes[0].name) for photo in dataset.photos] == [('images/plot 2 (north).jpg', 'maize')]
    assert "Label Studio's prefix" in dataset.notes[0]


def test_a_prefix_never_leads_to_another_photo(tmp_path):
    labels = dict.fromkeys(('a.txt', '20240612-a.txt', '237fd12f-b.txt', '99aa77cc-b.txt'), ROW)
    dataset = read_dataset(lay_out(tmp_path, {'a.jpg': None, '237fd12f-b.jpg': None, 'classes.txt': NAMES, **labels}))
    assert [line.split(':')[0] for line in dataset.orphans] == ['20240612-a.txt', '99aa77cc-b.txt']
    write(tmp_path / '0000aaaa-a.txt', ROW)
    with pytest.raises(UserError, match=r'a\.jpg is also labelled'):
        read_dataset(tmp_path)


@pytest.mark.parametrize('source', ['', 'data.yaml'])
@pytest.mark.parametrize(
    'entries',
    [
        'train: ../train/images\nval: ../valid/images\ntest: ../test/images',
        'path: /content/old\ntrain: lists/first.txt\nval: lists/second.txt',
        'train: emptied\nval: gone',
    ],
)
def test_every_tool_takes_a_stale_yaml_for_its_names(cli, tmp_path, entries, source):
    files = {f'images/{n}.jpg': None for n in range(5)} | {f'labels/{n}.txt': ROW for n in range(5)}
    root = lay_out(tmp_path / 'set', {**files, 'data.yaml': f'names: [weed, maize]\n{entries}'})
    (root / 'emptied').mkdir()
    for arguments in (['check'], ['show', '--split', 'val'], ['split', '--out', 'split']):
        run = cli('data', *arguments, root / source)
        assert (run.status, 'stale YAML' in run.out + run.err) == (0, True)
    dataset = with_splits(read_dataset(root / source))
    assert [photo.shapes[0].name for photo in dataset.photos] == ['maize'] * 5


def test_a_stale_yaml_with_no_photos_around_it_lists_the_places_tried(tmp_path):
    with pytest.raises(UserError, match='train: gone was not found; tried'):
        read_dataset(write(tmp_path / 'data.yaml', 'names: [a]\ntrain: gone'))


@needs_posix
def test_bad_links_are_named_and_do_not_end_the_folder(tmp_path):
    root = lay_out(tmp_path / 'set', {'a.jpg': None, 'b.jpg': None, 'z.jpg': None, 'a.txt': ROW, 'z.txt': ROW})
    labelled_photo(tmp_path / 'neighbour/other.jpg')
    bad = {'b.txt': 'gone', 'c.jpg': 'gone', 'd.jpg': 'd.jpg', 'day': 'day'}
    for name, target in {**bad, 'up': '..'}.items():
        (root / name).symlink_to(target)
    dataset = read_dataset(root)
    assert ([photo.name for photo in dataset.photos], dataset.unlabelled) == (['a.jpg', 'z.jpg'], ['b.jpg'])
    assert [line.split(':')[0] for line in dataset.skipped] == list(bad)
    assert [path.stem for path in walk(root) if path.suffix == '.jpg'] == list('abcdz')


def test_a_subfolder_that_may_not_be_read_is_named(tmp_path, monkeypatch):
    labelled_photo(tmp_path / 'locked/a.jpg')
    labelled_photo(tmp_path / 'open/b.jpg')
    scandir = os.scandir

    def refusing(folder):
        if Path(folder).name == 'locked':
            raise PermissionError(13, 'Permission denied')
        return scandir(folder)

    monkeypatch.setattr(os, 'scandir', refusing)  # file modes do not bind an administrator
    dataset = read_dataset(tmp_path)
    assert (len(dataset.photos), dataset.skipped) == (1, ['locked: the folder cannot be opened (Permission denied)'])


def test_our_drawings_are_not_photos_but_our_copies_are(tmp_path):
    root = lay_out(tmp_path / 'set', {'images/a.png': None, 'labels/a.txt': ROW, 'classes.txt': NAMES})
    (drawing,) = maizedet.show_data(root, tmp_path / 'drawn')
    maizedet.check_data(root, out=tmp_path / 'boxes.png')
    shutil.copy(tmp_path / 'boxes.png', root / 'images')
    for name in ('a.jpg', 'again.jpg'):
        shutil.copy(drawing, root / 'images' / name)
    write(root / 'images/again.json', anylabeling('again.jpg', [shape()]))
    dataset = read_dataset(root)
    assert ([photo.name for photo in dataset.photos], dataset.unlabelled, dataset.orphans) == (['images/a.png'], [], [])
    assert 'left out: 3' in dataset.notes[0] and 'again.json' in dataset.notes[1]

    for index in range(3):
        labelled_photo(tmp_path / f'more/{index}.jpg')
    assert len(maizedet.split_data(tmp_path / 'more', tmp_path / 'split', augment=True).photos) == 5


NEW_FORMAT = """
from ..dataset import Shape
from ..format import Format, Writer
from ..sheet import Sheet, rectangle

def read(file):
    shapes = [('line 1', Shape(file.first_line, rectangle(1, 1, 9, 9), 'upright'))]
    yield Sheet('Tags', file.path, file.photos[0], shapes.copy, file.path.stem)

def write(dataset, folder):
    return [(photo.name.replace('.jpg', '.tag'), photo.shapes[0].name.upper()) for photo in dataset.photos]

FORMAT = Format('tags', ('Tags',), 90, ('.tag',), bool, read, {'tags': Writer(lambda photo: photo.name, write, set())})
"""


def test_a_format_is_one_file(tmp_path):
    package = shutil.copytree(Path(maizedet.__file__).parent, tmp_path / 'maizedet', symlinks=True)
    write(package / 'labels/formats/tags.py', NEW_FORMAT)
    lay_out(tmp_path / 'in', {'a.jpg': None, 'a.tag': 'rust'})
    arguments = 'data', 'convert', 'in', '--label-format', 'tags', '--to', 'tags', '--out', 'out'
    subprocess.run([sys.executable, '-m', 'maizedet', *arguments], cwd=tmp_path, check=True)
    assert (tmp_path / 'out/a.tag').read_text() == 'RUST'


def test_labels_under_a_class_lists_name_are_named(tmp_path):
    with pytest.raises(UserError, match=r'labels\.txt: not read'):
        read_dataset(lay_out(tmp_path, {'a.jpg': None, 'labels.txt': 'a.jpg maize 1 1 9 9'}))
