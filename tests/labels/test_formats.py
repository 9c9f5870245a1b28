import base64
import json
import re

import numpy as np
import pytest

from maizedet import ReadOptions, UserError, read_dataset
from maizedet.core.boxes import envelopes
from support import CORNERS, anylabeling, contents, labelled_photo, objects_of, same_corners, save_photo, shape, write

ENVELOPE = [[69.02, 26.34], [130.98, 26.34], [130.98, 73.66], [69.02, 73.66]]
FLAT = [value for point in CORNERS for value in point]
OBB_ROW = '0 0.3951 0.2634 0.6549 0.5634 0.6049 0.7366 0.3451 0.4366'
ROBNDBOX = '<type>robndbox</type><robndbox><cx>100</cx><cy>50</cy><w>60</w><h>20</h><angle>0.523599</angle></robndbox>'


ALIAS_BOMB = 'a0: &a0 [x]\n' + ''.join(f'a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n' for n in range(60)) + 'nc: *a60'


def voc(body, size=(200, 100)):
    declared = f'<size><width>{size[0]}</width><height>{size[1]}</height></size>'
    return f'<annotation>\n{declared}\n<object><name>rsj</name>{body}</object></annotation>'


def cvat(body):
    return f'<annotations><image id="0" name="a.jpg" width="200" height="100">\n{body}\n</image></annotations>'


def coco(categories=({'id': 7, 'name': 'rsj'},), file_name='a.jpg', **annotation):
    images = [{'id': 3, 'file_name': file_name, 'width': 200, 'height': 100}]
    return {
        'images': images,
        'categories': categories,
        'annotations': [{'id': 1, 'image_id': 3, 'category_id': 7, **annotation}],
    }


ONE_BOX = {
    'x-anylabeling': ('a.json', anylabeling('a.jpg', [shape(direction=0.5236)]), CORNERS),
    'labelme': (
        'a.json',
        anylabeling('a.jpg', [{'label': 'rsj', 'points': CORNERS, 'shape_type': 'oriented_rectangle'}]),
        CORNERS,
    ),
    'labelme polygon': ('a.json', anylabeling('a.jpg', [{'label': 'rsj', 'points': [*CORNERS, [90, 45]]}]), CORNERS),
    'two-point rectangle': (
        'a.json',
        anylabeling('a.jpg', [shape(points=[ENVELOPE[1], ENVELOPE[3]], kind='rectangle')]),
        ENVELOPE,
    ),
    'circle': (
        'a.json',
        anylabeling('a.jpg', [shape(points=[[50, 50], [53, 54]], kind='circle')]),
        [[45, 45], [55, 45], [55, 55], [45, 55]],
    ),
    'yolo': ('a.txt', '0 0.5 0.5 0.3098 0.4732\n', ENVELOPE),
    'yolo-obb': ('a.txt', f'{OBB_ROW}\n', CORNERS),
    'yolo-obb crossed': ('a.txt', '0 0.3951 0.2634 0.6549 0.5634 0.3451 0.4366 0.6049 0.7366\n', CORNERS),
    'yolo-obb prediction': ('a.txt', f'{OBB_ROW} 0.93\n', CORNERS),
    'yolo polygon': ('a.txt', f'{OBB_ROW} 0.45 0.45\n', CORNERS),
    'dota': ('a.txt', f'imagesource:null\ngsd:None\n{" ".join(map(str, FLAT))} rsj 0\n', CORNERS),
    'dota without difficulty': ('a.txt', f'{" ".join(map(str, FLAT))} rsj\n', CORNERS),
    'rolabelimg': ('a.xml', voc(ROBNDBOX), CORNERS),
    'voc': (
        'a.xml',
        voc(
            '<part><bndbox/></part><bndbox><xmin>130.98</xmin><ymin>26.34</ymin><xmax>69.02</xmax><ymax>73.66</ymax></bndbox>',
            (0, 0),
        ),
        ENVELOPE,
    ),
    'cvat': ('annotations.xml', cvat('<box label="rsj" xtl="70" ytl="40" xbr="130" ybr="60" rotation="30"/>'), CORNERS),
    'cvat polygon': (
        'annotations.xml',
        cvat(f'<polygon label="rsj" points="{";".join(f"{x},{y}" for x, y in CORNERS)}"/>'),
        CORNERS,
    ),
    'coco': ('all.json', coco(bbox=[69.02, 26.34, 61.96, 47.32], segmentation={'counts': 'x'}), ENVELOPE),
    'coco corners': ('all.json', coco(bbox=[69.02, 26.34, 61.96, 47.32], segmentation=[FLAT]), CORNERS),
    'coco from cvat': (
        'all.json',
        coco(bbox=[70, 40, 60, 20], attributes={'rotation': 30}, file_name='D:\\maize\\a.jpg'),
        CORNERS,
    ),
}
SPELLINGS = {
    'clean': str,
    'windows': lambda text: '\ufeff' + text.replace('\n', '\r\n'),
    'old mac': lambda text: text.replace('\n', '\r'),
    'spaced': lambda text: '\n' + text.replace(' ', ' \t ').replace('\n', ' \n\n').rstrip(),
    'exponents': lambda text: text.replace('26.34', '2.634E+01').replace('0.5 ', '5e-1 '),
}


def one_box_folder(folder, name, respell=str):
    file, content, _ = ONE_BOX[name]
    save_photo(folder / 'a.jpg')
    write(folder / 'classes.txt', 'rsj\n')
    return write(folder / file, respell(content if isinstance(content, str) else json.dumps(content, indent=1)))


@pytest.mark.parametrize('spelling', SPELLINGS)
@pytest.mark.parametrize('name', ONE_BOX)
def test_one_box_in_every_format(tmp_path, name, spelling):
    one_box_folder(tmp_path, name, SPELLINGS[spelling])
    before = contents(tmp_path)
    ((image, label, corners),) = objects_of(read_dataset(tmp_path))
    assert (image, label) == ('a.jpg', 'rsj')
    assert same_corners(corners, ONE_BOX[name][2])
    assert contents(tmp_path) == before


@pytest.mark.parametrize('name', ONE_BOX)
def test_a_damaged_file_gives_a_result_or_our_own_error(tmp_path, name):
    path, rng = one_box_folder(tmp_path, name), np.random.default_rng(0)
    whole, refusals = path.read_bytes(), 0
    scraps = [
        b'',
        b'null',
        b'[]',
        b'{}',
        b'"x"',
        b'-1',
        b'1e999',
        b'NaN',
        b'\xff',
        b'\0',
        b'9' * 400,
        b'true',
        b',',
        b'\n',
        b'[[1]]',
    ]
    words = list(re.finditer(rb'"[^"]*"|[\w.]+|\[[^\[\]]*\]', whole))
    for attempt in range(150):
        start, end = words[rng.integers(len(words))].span() if attempt % 3 else sorted(rng.integers(len(whole), size=2))
        path.write_bytes(whole[:start] + scraps[rng.integers(len(scraps))] + whole[end:])
        try:
            assert all(np.isfinite(corners).all() for _, _, corners in objects_of(read_dataset(tmp_path)))
        except UserError:
            refusals += 1
    assert refusals > 10


@pytest.mark.parametrize(
    ('file', 'content', 'words'),
    [
        ('a.txt', '0 0.5 0.5 0.2 0.2 0.9', 'a.txt, line 1: 6 fields'),
        ('a.txt', '\n0 100 50 60 20', 'a.txt, line 2: 100 looks like pixels'),
        ('a.txt', '0 0,5 0,5 0,2 0,2', 'decimal point'),
        ('a.txt', '0 0.5 inf 0.2 0.2', 'not a finite number'),
        ('a.txt', '0.5 0.5 0.5 0.2 0.2', 'not a whole number'),
        ('a.txt', '4 0.5 0.5 0.2 0.2', r'class 4 is not in classes.txt, which names 1 \(rsj\)'),
        ('a.txt', '0 0.5 0.5 0.2 0.2'.encode('utf-16'), 'a.txt: not UTF-8'),
        ('classes.txt', 'rsj\n\nweed\n', 'classes.txt, line 2: a blank line'),
        ('classes.txt', '茎腐病'.encode('gbk'), 'classes.txt: .*save it as UTF-8'),
        ('a.json', '', 'a.json: not valid JSON'),
        ('a.json', '[' * 100_000, 'a.json: nested past the limit'),
        ('a.json', anylabeling('a.jpg', [shape()], size=(100, 200)), 'rotated after labelling'),
        ('a.json', anylabeling('a.jpg', [shape()], size=(400, 200)), 'resized or replaced'),
        ('a.xml', '<annotation>' * 100, 'a.xml: nested past the limit'),
        ('a.xml', '<!DOCTYPE a [<!ENTITY e "text">]><annotation>&e;</annotation>', 'never expanded'),
        ('all.json', coco(bbox=[100, 50, 60, 20, 0.5]), 'bbox has 5 numbers'),
        ('all.json', coco(bbox=[1, 1, 9, 9], category_id=2), 'category_id 2'),
        ('annotations.xml', '<annotations><track/></annotations>', 'CVAT for video'),
        ('data.yaml', 'nc: 2\nnames: [rsj]', 'nc is 2, but there are 1'),
        ('data.yaml', '', 'data.yaml: the file is empty'),
        ('data.yaml', ALIAS_BOMB, 'which is not a number'),
        ('data.yaml', 'names: {0: a, 2: b}', 'must be 0 to 1'),
        ('data.yaml', 'names: [rsj]\ntrain: "D:\\maize\\images"', 'single quotes'),
        ('data.yaml', 'names: [rsj]\n#' + 'x' * 2**20, 'limit of 1 MB'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_the_file_and_the_cause(tmp_path, file, content, words):
    one_box_folder(tmp_path, 'yolo')
    write(tmp_path / file, content)
    with pytest.raises(UserError, match=words):
        read_dataset(tmp_path)


def test_all_faults_are_listed_in_one_pass(tmp_path):
    labelled_photo(tmp_path / 'a.jpg', [shape(points=CORNERS[:3]), shape(), shape(points=[['x', 1]] * 4)])
    write(labelled_photo(tmp_path / 'b.jpg'), '{')
    write(labelled_photo(tmp_path / 'c.jpg').with_suffix('.jpg'), 'not a photo')
    with pytest.raises(UserError, match=r'(?s)4 faults.*a.json, shape 1.*a.json, shape 3.*b.json.*c.jpg'):
        read_dataset(tmp_path)


def test_every_shape_is_accounted_for(tmp_path):
    shapes = [
        shape(kind='rectangle'),
        shape('\x1b[32mrsj \0'),
        shape(kind='polygon'),
        shape(points=[[5, 5]], kind='point'),
    ]
    shapes += [shape(points=[[5, 5], [5, 40]], kind='rectangle'), shape(points=[[300, 5], [340, 40]], kind='rectangle')]
    labelled_photo(tmp_path / 'a.jpg', shapes)
    dataset = read_dataset(tmp_path)
    assert (dataset.classes, len(objects_of(dataset))) == (['rsj'], 3)
    assert dataset.skipped == [
        'a.json, shape 4: a point is not a box',
        'a.json, shape 5: the shape has no area',
        'a.json, shape 6: the shape lies wholly outside the photo',
    ]


def test_boxes_over_the_edge_are_kept_whole(tmp_path):
    outside = [[-50, 20], [30, 60], [25, 70], [-55, 30]]
    labelled_photo(tmp_path / 'json/a.jpg', [shape(points=outside)])
    assert same_corners(objects_of(read_dataset(tmp_path / 'json'))[0][2], outside)
    write(one_box_folder(tmp_path / 'yolo', 'yolo-obb'), f'{OBB_ROW}\n0 0.95 0.4 1.15 0.4 1.15 0.5 0.95 0.5')
    assert same_corners(objects_of(read_dataset(tmp_path / 'yolo'))[1][2], [[190, 40], [230, 40], [230, 50], [190, 50]])


def test_dota_finds_each_real_photo_and_names_with_spaces(tmp_path):
    sizes = {'a.JPG': (200, 100), 'b.jpeg': (150, 90), 'c.png': (140, 300)}
    for name, size in sizes.items():
        save_photo(tmp_path / 'images' / name, size)
        write(
            tmp_path / 'labelTxt' / f'{name[0]}.txt', f'imagesource:GoogleEarth\n{" ".join(map(str, FLAT))} ear rot 1'
        )
    dataset = read_dataset(tmp_path)
    assert {photo.name[7:]: photo.header.size for photo in dataset.photos} == sizes
    assert {(item.name, item.difficult) for photo in dataset.photos for item in photo.shapes} == {('ear rot', True)}


def test_roboflows_parent_category_is_no_class(tmp_path):
    categories = [
        {'id': 0, 'name': 'maize', 'supercategory': 'none'},
        {'id': 7, 'name': 'rsj', 'supercategory': 'maize'},
    ]
    save_photo(tmp_path / 'valid/a.jpg')
    write(tmp_path / 'valid/_annotations.coco.json', coco(categories, bbox=[1, 2, 30, 40]))
    dataset = read_dataset(tmp_path)
    assert (dataset.classes, dataset.photos[0].split) == (['rsj'], 'val')


def test_a_pose_is_its_box(tmp_path):
    write(one_box_folder(tmp_path, 'yolo'), '0 0.5 0.5 0.3098 0.4732 0.1 0.1 0.9 0.9')
    write(tmp_path / 'data.yaml', 'names: [rsj]\nkpt_shape: [2, 2]')
    assert same_corners(objects_of(read_dataset(tmp_path))[0][2], ENVELOPE)


def test_an_embedded_photo_stands_in_for_a_lost_one(tmp_path):
    embedded = base64.b64encode(save_photo(tmp_path / 'gone/a.jpg').read_bytes()).decode()
    write(tmp_path / 'set/a.json', anylabeling('../../../elsewhere/a.jpg', [shape()], imageData=embedded))
    (photo,) = read_dataset(tmp_path / 'set').photos
    assert (photo.name, photo.pixels().shape) == ('a.jpg', (100, 200, 3))


def patch_photo(path, orientation):
    pixels = np.zeros((100, 200, 3), np.uint8)
    pixels[20:40, 10:60] = 255
    return save_photo(path, pixels=pixels, orientation=orientation)


def bright_bounds(photo):
    ys, xs = np.nonzero(photo.pixels()[..., 0] > 128)
    return [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]


@pytest.mark.parametrize('orientation', range(1, 9))
def test_labels_of_either_frame_cover_the_patch(tmp_path, orientation):
    patch_photo(tmp_path / 'a.jpg', orientation)
    write(tmp_path / 'a.json', anylabeling('a.jpg', [shape(points=[[10, 20], [60, 40]], kind='rectangle')]))
    (photo,) = read_dataset(tmp_path).photos
    (x1, y1, x2, y2), (width, height) = bright_bounds(photo), photo.header.size
    assert envelopes(photo.as_result().corners)[0] == pytest.approx([x1, y1, x2, y2])

    (tmp_path / 'a.json').unlink()
    write(
        tmp_path / 'a.txt',
        f'0 {(x1 + x2) / 2 / width} {(y1 + y2) / 2 / height} {(x2 - x1) / width} {(y2 - y1) / height}',
    )
    assert envelopes(read_dataset(tmp_path).photos[0].as_result().corners)[0] == pytest.approx([x1, y1, x2, y2])


@pytest.mark.parametrize(
    ('orientation', 'size', 'version', 'frame', 'expected', 'warned'),
    [
        (6, (200, 100), '2.3.6', None, (80, 10), False),
        (6, (100, 200), '2.3.6', 'stored', (10, 20), False),
        (3, (200, 100), '2.3.6', None, (190, 80), True),
        (3, (200, 100), '2.3.6', 'upright', (10, 20), True),
        (3, (200, 100), '2.3.4', None, (10, 20), True),
    ],
)
def test_the_declared_size_names_the_frame_and_else_the_tools_habit(
    tmp_path, orientation, size, version, frame, expected, warned
):
    save_photo(tmp_path / 'a.jpg', orientation=orientation)
    write(
        tmp_path / 'a.json',
        anylabeling('a.jpg', [shape(points=[[10, 20], [50, 20], [50, 40], [10, 40]])], size, version),
    )
    dataset = read_dataset(tmp_path, ReadOptions(exif_frame=frame))
    assert dataset.photos[0].shapes[0].points[0] == expected
    assert any('--exif-frame' in note for note in dataset.notes) == warned


def test_nothing_in_a_label_file_is_fetched(tmp_path):
    secret = write(tmp_path / 'secret.dat', 'weed')
    doctype = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'
    one_box_folder(tmp_path / 'set', 'rolabelimg', lambda text: doctype + text.replace('rsj', '&e;'))
    with pytest.raises(UserError, match='never expanded'):
        read_dataset(tmp_path / 'set')
