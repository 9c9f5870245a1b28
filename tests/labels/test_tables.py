"""Files that list many photos' boxes: CSV tables, Label Studio, VIA, Create ML and Keras text."""

import csv
import io
import json
import re

import pytest

from maizedet import UserError, read_dataset
from support import CORNERS, labelled_photo, objects_of, same_corners, save_photo, write

# On a 200 x 100 photo: corners (10, 20) and (50.5, 60), so 40.5 x 40 with its centre at (30.25, 40).
BOX = [[10, 20], [50.5, 20], [50.5, 60], [10, 60]]
SIZE = {'original_width': 200, 'original_height': 100}
REGION = {'x': 5, 'y': 20, 'width': 20.25, 'height': 40, 'rotation': 0, 'rectanglelabels': ['ear rot']}
RECT = {'name': 'rect', 'x': 10, 'y': 20, 'width': 40.5, 'height': 40}
UPLOAD = '/data/upload/3/237fd12f-a.jpg'
VIA_HEADER = ['filename', 'file_size', 'region_count', 'region_shape_attributes', 'region_attributes']


def table(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(
        [[cell if isinstance(cell, str | int) else json.dumps(cell) for cell in row] for row in rows]
    )
    return text.getvalue()


def task(*values, image=UPLOAD, **annotation):
    results = [{'id': f'r{index}', **SIZE, 'value': value} for index, value in enumerate(values)]
    return {'data': {'image': image}, 'annotations': [{'result': results, **annotation}]}


def read(folder, content, name=None):
    save_photo(folder / 'a.jpg')
    write(folder / (name or ('boxes.csv' if isinstance(content, str | bytes) else 'boxes.json')), content)
    return read_dataset(folder)


ONE_BOX = {
    'plain': 'image_path,xmin,ymin,xmax,ymax,label\na.jpg,10,20,50.5,60,ear rot\n',
    'tensorflow': 'filename,width,height,class,xmin,ymin,xmax,ymax\n\na.jpg,200,100,ear rot,10,20,50.5,60\n',
    'retinanet': 'C:\\sets\\a.jpg,10,20,50.5,60,ear rot\n',
    'excel': '\ufeffsep=;\r\nBoxes, June\r\nFile Name;X Min;Y Min;X Max;Y Max;Class;\r\n'
    'a.jpg;10;20;50,5;60;ear rot;\r\n;;;\r\n',
    'tabs': 'image\tclass\tleft\ttop\twidth\theight\na.jpg\tear rot\t10\t20\t40.5\t40\n',
    'makesense': 'label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\near rot,10,20,40.5,40,a.jpg',
    'centres': 'image_id,class_id,class,x_center,y_center,w,h\na,4,ear rot,30.25,40,40.5,40',
    'fractions': 'ImageID,LabelName,Confidence,XMin,XMax,YMin,YMax\na,ear rot,1,0.05,0.2525,0.2,0.6',
    'label studio csv': table(['annotation_id', 'image', 'label'], [1, UPLOAD, [{**REGION, **SIZE}]]),
    'label studio json': [task(REGION)],
    'label studio min': [
        {'img': '/data/local-files/?d=my%20set/a.jpg', 'annotator': 1, 'annotation_id': 1, 'box': [{**REGION, **SIZE}]}
    ],
    'via csv': table(VIA_HEADER, ['a.jpg', 9, 1, RECT, {'disease': 'ear rot'}]),
    'via project': {
        '_via_img_metadata': {
            'a.jpg9': {
                'filename': 'a.jpg',
                'regions': [
                    {'shape_attributes': RECT, 'region_attributes': {'class': {'ear rot': True}, 'blur': 'no'}}
                ],
            }
        }
    },
    'create ml': [
        {
            'image': 'a.jpg',
            'annotations': [{'label': 'ear rot', 'coordinates': {'x': 30.25, 'y': 40, 'width': 40.5, 'height': 40}}],
        }
    ],
}


@pytest.mark.parametrize('name', ONE_BOX)
def test_one_box_in_every_table(tmp_path, name):
    ((image, label, corners),) = objects_of(read(tmp_path, ONE_BOX[name]))
    assert (image, label) == ('a.jpg', 'ear rot')
    assert same_corners(corners, BOX)


@pytest.mark.parametrize('name', ONE_BOX)
def test_a_damaged_table_gives_a_result_or_our_own_error(tmp_path, name):
    content = ONE_BOX[name]
    whole, refusals = content if isinstance(content, str) else json.dumps(content), 0
    for word in dict.fromkeys(re.findall(r'"[^"]*"|[\w.]+|\[[^\[\]]*\]|\{[^{}]*\}', whole)):
        for scrap in ('', 'null', '[]', '{}', '"x"', '-1', '1e999', '[[1]]'):
            write(tmp_path / ('boxes.csv' if isinstance(content, str) else 'boxes.json'), whole.replace(word, scrap))
            save_photo(tmp_path / 'a.jpg')
            try:
                read_dataset(tmp_path)
            except UserError:
                refusals += 1
    assert refusals > 10


@pytest.mark.parametrize(
    'content',
    [
        'image_id,width,height,bbox,source\na,200,100,"[10.0, 20.0, 40.5, 40.0]",usask_1',
        'image_name,BoxesString,domain\na.jpg,10 20 50.5 60,0',
    ],
)
def test_the_wheat_sets_have_one_class(tmp_path, content):
    dataset = read(tmp_path, content, 'train.csv')
    assert (dataset.classes, dataset.photos[0].split) == (['object'], 'train')
    assert same_corners(dataset.photos[0].shapes[0].points, BOX)


@pytest.mark.parametrize(
    ('content', 'words'),
    [
        ('image,x,y,w,h,class\na.jpg,10,20,40,40,rust', 'ambiguous columns x, y, w, h'),
        ('image,bbox\na.jpg,"[10, 20, 40, 40]"', 'ambiguous column bbox'),
        ('image,cx,cy,w,h,angle\na.jpg,50,50,40,40,30', 'ambiguous column angle'),
        ('image,class,label,x1,y1,x2,y2\na.jpg,leaf,rust,1,1,9,9', 'ambiguous columns class, label'),
        ('image,disease,x1,y1,x2,y2\na.jpg,rust,1,1,9,9', 'disease could be it'),
        ('a.jpg,60,50,20,20,rust', 'no header'),
        ('image,x1,y1,x2,y2\na.jpg,10,5,20,5,50,60', 'line 2: more cells'),
        ('image;x1;y1;x2;y2\na.jpg;10;20;1,234;60', "line 2: x2 is '1,234'"),
        ('image;x1;y1;x2;y2\na.jpg;10;20;1.200;60', '1.200 is ambiguous'),
        ('a.jpg,1,1,n/a,9,rust\na.jpg,1,1,9,9,rust', "line 1: x2 is 'n/a'"),
        (ONE_BOX['label studio csv'] + '2,b.jpg,cut short', 'line 3: not a valid list of regions'),
        ('image,x1,y1,x2,y2\na.jpg,10,20,,60', "line 2: x2 is ''"),
        ('image,width,height,x1,y1,x2,y2\na.jpg,400,200,1,1,9,9', 'resized'),
        ('image,score,x1,y1,x2,y2\na.jpg,0.8,1,1,9,9', 'predictions'),
        ('image,severity\na.jpg,3', 'no box columns among image, severity'),
        ('image,x1,y1,x2,y2,class\na.jpg,1,1,9,9,锈病'.encode('gbk'), 'save it as UTF-8'),
        (table(VIA_HEADER, ['a.jpg', 9, 1, RECT, {'disease': 'rust', 'stage': 'V3'}]), 'attributes disease, stage'),
        ([task(REGION), task(REGION)], 'also labelled'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_needs_a_guess_is_refused_by_name(tmp_path, content, words):
    with pytest.raises(UserError, match=rf'boxes\.(csv|json).*{words}'):
        read(tmp_path, content)


def test_class_numbers_take_their_names_from_a_list_unless_their_start_is_unknown(tmp_path):
    def names(*indices):
        rows = ''.join(f'a.jpg,{index},1,1,9,{9 + index}\n' for index in indices)
        return [shape.name for shape in read(tmp_path, f'image,class_id,x1,y1,x2,y2\n{rows}').photos[0].shapes]

    assert names(1, 2) == ['1', '2']
    write(tmp_path / 'classes.txt', 'rust\nblight\nsmut')
    assert (names(0, 1), names(1, 3)) == (['rust', 'blight'], ['rust', 'smut'])
    with pytest.raises(UserError, match='from 0 or 1'):
        names(1, 2)


def test_a_row_without_a_box_is_background_and_a_photo_without_a_row_is_unlabelled(tmp_path):
    save_photo(tmp_path / 'b.jpg')
    save_photo(tmp_path / 'c.jpg')
    dataset = read(tmp_path, 'a.jpg,1,1,9,9,rust\nb.jpg,,,,,\na.jpg,5,5,20,20,smut')
    assert ([len(photo.shapes) for photo in dataset.photos], dataset.unlabelled) == ([2, 0], ['c.jpg'])


def test_other_tables_do_not_stop_a_labelled_folder_and_are_named(tmp_path):
    labelled_photo(tmp_path / 'a.jpg')
    others = {'weather.csv': b'\xb0C', 'boxes.xlsx': 'x', 'marks.txt': 'a.jpg rust', 'own.json': {'a': 1}}
    for name, content in {**others, 'README.roboflow.txt': 'Hello'}.items():
        write(tmp_path / name, content)
    dataset = read(tmp_path, 'image,x,y,w,h\na.jpg,1,1,9,9')
    assert sorted(line.split(':')[0] for line in dataset.skipped) == sorted(others)
    assert (dataset.classes, 'boxes.csv' in dataset.notes[0]) == (['rsj'], True)


def test_a_label_studio_rectangle_rotates_about_its_first_corner(tmp_path):
    region = {**REGION, 'x': 79.02 / 2, 'y': 26.34, 'width': 30, 'height': 20, 'rotation': 30}
    assert same_corners(objects_of(read(tmp_path, [task(region)]))[0][2], CORNERS)


def test_label_studio_tasks_that_were_skipped_stay_unlabelled(tmp_path):
    for name in ('b.jpg', 'c.jpg'):
        save_photo(tmp_path / name)
    keypoint = {'x': 5, 'y': 5, 'width': 0.3, 'keypointlabels': ['tip']}
    dataset = read(tmp_path, [task(REGION, keypoint), task(image='b.jpg'), task(image='c.jpg', was_cancelled=True)])
    assert ([len(photo.shapes) for photo in dataset.photos], dataset.unlabelled) == ([1, 0], ['c.jpg'])
    assert dataset.skipped == ['boxes.json, task 1, region 2: a keypoint or brush mask is not a box']


def test_one_cell_may_hold_a_crowded_photo(tmp_path):
    limit = csv.field_size_limit()
    dataset = read(tmp_path, table(['annotation_id', 'image', 'label'], [1, UPLOAD, [{**REGION, **SIZE}] * 2000]))
    assert (len(dataset.photos[0].shapes), csv.field_size_limit()) == (2000, limit)
