import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from maizedet.core.errors import UserError
from maizedet.core.files import atomic_write, check_replaceable, claim, stamp, written_by
from maizedet.core.images import read_header
from maizedet.reports.drawing import save_drawing
from maizedet.reports.figures import figure
from maizedet.reports.sheets import check_sheets, save_sheets
from support import save_photo, write


@pytest.mark.parametrize(
    'content',
    [
        {'mAP50': 0.5, 'detections': []},
        {'note': 'written_by maizedet test'},
        {'copy': stamp('test')},
        [stamp('test')],
        stamp('score'),
        '{"written_by": "maizedet test", ',
        b'\xff\xfe\x00',
    ],
)
def test_a_file_that_only_resembles_an_output_is_not_replaced(content):
    with pytest.raises(UserError, match='not an earlier output'):
        check_replaceable(write(Path('mine.json'), content), written_by('test'))


def test_a_commands_own_json_and_json_lines_are_replaced():
    record = {'classes': ['玉米'] * 5000, **stamp('test')}
    for content in (json.dumps(record, indent=2), f'{json.dumps(record)}\n{{"cut sho', ''):
        with claim(write(Path('out.json'), content), written_by('test')), atomic_write(Path('out.json')) as file:
            file.write(b'new')
        assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [('out.json', b'new')]


def test_a_second_writer_is_refused_and_spoils_nothing():
    code = 'import pathlib, maizedet.core.files as files\n'
    code += 'with files.atomic_write(pathlib.Path("out")) as file: file.write(b"second")'
    with atomic_write(Path('out')) as file:
        file.write(b'first')
        file.flush()
        second = subprocess.run([sys.executable, '-c', code], capture_output=True, text=True)
    assert ('another command is writing out' in second.stderr, Path('out').read_bytes()) == (True, b'first')


def test_our_pictures_say_so_and_photos_do_not():
    save_drawing(np.zeros((8, 8, 3), np.uint8), Path('drawn.jpg'))
    with figure(Path('plot.png'), 1, 1, (1, 1)):
        pass
    paths = Path('drawn.jpg'), Path('plot.png'), save_photo(Path('a.jpg')), save_photo(Path('a.png'))
    assert [read_header(path).is_drawing for path in paths] == [True, True, False, False]


def test_a_table_replaces_our_table_but_not_a_users_with_the_same_figures():
    rows = [['model', 'mAP50-95', 'M params', 'GFLOPs', 'MB', 'ms'], ['a', '1', '2', '3', '4', '5']]
    for _ in range(2):
        save_sheets(rows, ['a note'], Path('table'))
    write(Path('table.md'), f'# My paper\n\n{Path("table.md").read_text()}')
    write(Path('mine.csv'), 'model,mAP50-95,year\n')
    for prefix in ('table', 'mine'):
        with pytest.raises(UserError, match='not an earlier output'):
            check_sheets(Path(prefix))
