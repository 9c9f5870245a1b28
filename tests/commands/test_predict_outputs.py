"""What ``predict`` leaves on disk after an accident, and what it refuses to replace."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from maizedet import Detector
from maizedet.core.files import locked
from maizedet.labels import writing
from media import film, run_after, with_files_up_to
from support import contents, needs_posix, save_photo, write


@pytest.fixture
def photos(sample):
    for number, path in enumerate(sorted(sample.glob('train/*.jpg'))[:6]):
        write(Path(f'photos/{number}.jpg'), path.read_bytes())
    return Path('photos')


@pytest.fixture
def watched(cli, monkeypatch):
    """Runs a command, perhaps with Ctrl-C at the fifth image, and notes the images that the network saw."""
    detect = Detector.detect

    def run(*words, stop=False):
        seen = []

        def noting(self, name, *rest):
            if stop and len(seen) == 4:
                raise KeyboardInterrupt
            seen.append(name)
            return detect(self, name, *rest)

        monkeypatch.setattr(Detector, 'detect', noting)
        outcome = cli(*words)
        outcome.seen = seen
        return outcome

    return run


@pytest.mark.parametrize('kind', ['jsonl', 'csv', 'yolo-obb', 'coco', 'x-anylabeling', 'video'])
def test_an_interrupted_run_goes_on_to_the_same_files(watched, exported, photos, kind):
    source = photos
    if kind == 'video':
        source, kind = film('a.mp4', [np.asarray(Image.open(path)) for path in sorted(photos.iterdir())]), 'jsonl'

    def words(folder):
        return 'predict', exported, source, '--format', kind, '--out', f'{folder}/out', '--show-dir', f'{folder}/drawn'

    whole, stopped = watched(*words('whole')), watched(*words('broken'), stop=True)
    assert (stopped.status, 'incomplete, with 4 images kept' in stopped.err) == (130, True)
    if kind == 'jsonl':
        assert Path('broken/out').read_text().splitlines() == Path('whole/out').read_text().splitlines()[:4]
    resumed = watched(*words('broken'))
    assert (resumed.status, resumed.seen) == (0, whole.seen[3:])
    assert resumed.err.splitlines()[-1].replace('broken', 'whole') == whole.err.splitlines()[-1]
    assert contents(Path('broken')) == contents(Path('whole'))
    assert not [path for path in contents(Path('whole')) if path.name.startswith('.') or 'incomplete' in path.name]


@pytest.mark.parametrize('accident', [pytest.param('SIGKILL', marks=needs_posix), 'SIGTERM', 'full disk'])
def test_a_killed_or_starved_run_keeps_whole_lines(cli, exported, photos, accident):
    words = 'predict', exported, photos, '--out', 'out.jsonl'
    whole = cli(*words[:3]).out
    if accident == 'full disk':
        run = with_files_up_to(len(whole) // 2, *words)
    else:
        code = 'import os, signal, maizedet; detect = maizedet.Detector.detect\n'
        code += 'maizedet.Detector.detect = lambda self, name, *rest: '
        code += f'os.kill(os.getpid(), signal.{accident}) if name == "4.jpg" else detect(self, name, *rest)'
        run = run_after(code, *words)
    kept = Path('out.jsonl').read_text()
    assert (run.returncode != 0, 'Traceback' in run.stderr) == (True, False)
    assert kept.endswith('\n') and whole.startswith(kept) and kept != whole
    camera = write(Path('camera.yaml'), 'height_m: 0.3\ntilt_deg: 45\nfocal_px: 750\n')
    replay = cli('track', '--detections', 'out.jsonl', '--fps', 20, '--speed', 1, '--camera', camera)
    assert (replay.status, 'is incomplete' in replay.err) == (1, True)
    assert (cli(*words).status, Path('out.jsonl').read_text()) == (0, whole)


def test_another_model_source_or_option_is_not_mixed_in(watched, exported, photos):
    watched('predict', exported, photos, '--out', 'out.jsonl', stop=True)
    kept, other = Path('out.jsonl').read_bytes(), write(Path('other.onnx'), exported.read_bytes() + b'\x32\x01x')
    for words in (
        [other, photos],
        [exported, shutil.copytree(photos, 'copy')],
        [exported, photos, '--score-thr', 0.9],
        [exported, photos, '--all-classes'],
        [exported, photos, '--ground-points'],
    ):
        assert 'of a run with another' in watched('predict', *words, '--out', 'out.jsonl').err
    assert Path('out.jsonl').read_bytes() == kept


def test_a_changed_photo_is_done_again_and_a_bad_one_is_still_reported(watched, exported, photos):
    write(photos / '0_bad.jpg', 'text')
    watched('predict', exported, photos, '--out', 'out.jsonl', stop=True)
    save_photo(photos / '3.jpg')
    resumed = watched('predict', exported, photos, '--out', 'out.jsonl')
    assert (resumed.status, '0_bad.jpg' in resumed.err, resumed.seen[0]) == (1, True, '2.jpg')
    assert Path('out.jsonl').read_text() == watched('predict', exported, photos).out


@pytest.mark.parametrize('format', ['yolo-obb', 'x-anylabeling'])
def test_pre_labels_survive_a_stop_while_they_are_written(watched, exported, photos, format):
    words = 'predict', exported, photos, '--format', format, '--out'
    watched(*words, 'whole')

    def half(*arguments):
        writing.write_labels(*arguments)
        path = next(Path('broken').rglob('2.*'))
        path.write_bytes(path.read_bytes()[:20])
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('maizedet.reports.pre_labels.write_labels', half)
        assert watched(*words, 'broken').status == 130
    assert watched(*words, 'broken').seen == ['5.jpg']
    assert contents(Path('broken')) == contents(Path('whole'))


def test_a_full_picture_folder_does_not_cost_the_results(cli, exported, photos):
    run = with_files_up_to(30_000, 'predict', exported, photos, '--out', 'out.jsonl', '--show-dir', 'drawn')
    assert (run.returncode, 'error: no pictures were drawn from 0.jpg on' in run.stderr) == (1, True)
    assert Path('out.jsonl').read_text() == cli('predict', exported, photos).out
    assert (list(Path('drawn').iterdir()), Path('out.jsonl.incomplete').exists()) == ([], False)


def test_the_second_command_with_one_output_fails(exported, photos):
    with locked(Path('out.jsonl')):
        run = run_after('', 'predict', exported, photos, '--out', 'out.jsonl')
    assert (run.returncode, 'another command is writing' in run.stderr, Path('out.jsonl').exists()) == (1, True, False)


def test_ground_truth_and_users_own_results_are_not_replaced(cli, exported, photos, sample):
    assert cli('data', 'convert', sample, '--to', 'jsonl', '--out', 'kept/truth.jsonl').status == 0
    write(Path('kept/other_tool.jsonl'), {'image': 'a.jpg', 'detections': []})
    cli('predict', exported, photos, '--out', 'kept/checked.csv')
    write(Path('kept/checked.csv'), Path('kept/checked.csv').read_bytes().replace(b'\r\n', b',verdict\r\n'))
    before = contents(Path('kept'))
    assert [cli('predict', exported, photos, '--out', 'kept' / name).status for name in before] == [1] * 3
    assert contents(Path('kept')) == before


def test_our_own_drawings_are_left_out_of_a_folder(cli, exported, photos):
    cli('predict', exported, photos, '--show-dir', photos / 'drawn')
    run = cli('predict', exported, photos)
    assert (len(run.out.splitlines()), 'drawn by maizedet, left out: 6' in run.err) == (6, True)


def test_all_classes_and_cut_boxes(cli):
    model, photo = 'edge_maize-leaf', save_photo(Path('a.jpg'))
    best, every = (
        json.loads(cli('predict', model, photo, '--score-thr', 0.001, *option).out)['detections']
        for option in ([], ['--all-classes'])
    )
    assert len({str(item['corners']) for item in best}) == len(best) < len(every)
    rows = csv.DictReader(cli('predict', model, photo, '--score-thr', 0.001, '--format', 'csv').out.splitlines())
    assert [json.loads(row['cut']) for row in rows] == [item['cut'] for item in best]
