"""Runs the manual's commands as they are written, but for shorter training."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import maizedet
from maizedet.api.study_plan import StudyPlan
from maizedet.checkpoints.format import Checkpoint
from maizedet.cli.main import build_parser
from maizedet.core.images import read_image
from maizedet.registry import MODELS
from maizedet.training.config import load_config
from support import ROOT, ROWS_MODEL, TINY, save_photo, write
from tile_support import write_geotiff

PAGES = sorted([*ROOT.glob('*.md'), *ROOT.glob('docs/*.md'), *ROOT.glob('zoo/*.md'), *ROOT.glob('projects/*/*.md')])
TOOLS = {'train.py': ['train'], 'test.py': ['test'], 'deploy.py': ['export'], 'download.py': ['zoo', 'get']}
MAKE_TARGETS = ' '.join(re.findall(r'^([a-z][\w -]*):(?!=)', (ROOT / 'Makefile').read_text(), re.MULTILINE)).split()
TASKS = runpy.run_path(str(ROOT / 'tools/run.py'))['TASKS']
# These need a GPU, a camera, or data that is not shipped.
ONLY_PARSED = {'chessboard.jpg', 'cuda', '0', 'hit-uav', 'maize-leaf', 'soy-rows', 'leaves'}
PRINTED_FILES = {'points.csv': ('calibration.md', 'csv'), 'machine.yaml': ('valves.md', 'yaml')}


def blocks(page, language):
    return re.findall(rf'```{language}\n(.*?)```', page.read_text(encoding='utf-8'), re.DOTALL)


def lines(page):
    text = ''.join(blocks(page, 'sh')).replace('\\\n', ' ')
    return [words for line in text.splitlines() if (words := shlex.split(line, comments=True))]


def commands(page):
    return [
        words[1:] if words[0] == 'maizedet' else [*TOOLS[Path(words[1]).name], *words[2:]]
        for words in lines(page)
        if words[0] == 'maizedet' or (words[0] == 'python' and Path(words[1]).name in TOOLS)
    ]


def pages_with(content):
    return pytest.mark.parametrize('page', list(filter(content, PAGES)), ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope='module')
def drive(tmp_path_factory, exported):
    folder = tmp_path_factory.mktemp('manual') / 'drive'
    maizedet.make_drive(folder, seconds=3)
    maizedet.predict(exported, folder / 'drive.mp4', out=folder / 'drive.jsonl')
    return folder


@pytest.fixture
def provide(sample, exported, drive):
    """Makes a file that the manual takes the reader to have."""

    def make(path):
        if path.parts[0] == 'my_photos':
            shutil.copytree(sample, 'my_photos')
        elif path.name in ('new_photos', 'negatives'):
            shutil.copytree(sample / 'test', path, ignore=shutil.ignore_patterns('*.json'))
        elif path.name == 'more_photos':
            maizedet.make_sample(path, photos=10, seed=77)
        elif path.name == 'best.pth':
            Checkpoint.load(maizedet.zoo_get(ROWS_MODEL)).save(path)
        elif path.name in PRINTED_FILES:
            page, language = PRINTED_FILES[path.name]
            write(path, blocks(ROOT / 'docs' / page, language)[0])
        elif path.name == 'marks.jpg':
            save_photo(path, (960, 720))
        elif (drive / path).is_file():
            shutil.copy(drive / path, path)
        elif path.suffix in ('.onnx', '.jpg'):
            shutil.copy(exported if path.suffix == '.onnx' else next(sample.rglob('*.jpg')), path)
        elif path.suffix == '.tif':
            write_geotiff(path, read_image(next(sample.rglob('*.jpg')))[0])
        elif path.suffix == '.jsonl' or path.name == 'predictions.json':
            write(path, b''.join(result.to_line() for result in maizedet.Detector(exported, 0.001)(sample)))

    def provide(words):
        for before, word in zip(['', *words], words, strict=False):
            if before != '--out' and not Path(word).exists():
                make(Path(word))

    return provide


@pages_with(commands)
def test_commands_run(page, cli, provide):
    for words in commands(page):
        if ONLY_PARSED & set(words):
            options = vars(build_parser().parse_args(words))
            assert 'plan' not in options or StudyPlan.load(ROOT / plan if '/' in (plan := options['plan']) else plan)
        else:
            provide(words)
            run = cli(*words, *(['--epochs', 1, *TINY] if words[0] == 'train' else []))
            assert run.status == 0, (words, run.err)


@pages_with(lambda page: blocks(page, 'python'))
def test_python_runs_and_configs_build(page, provide, monkeypatch):
    train = maizedet.train
    short = {'epochs': 1, 'img_size': 64, 'tile': 'off', 'init': 'none'}
    monkeypatch.setattr(maizedet, 'train', lambda *arguments, **options: train(*arguments, **{**options, **short}))
    shutil.copytree(ROOT / 'configs', 'configs')
    for code in blocks(page, 'python'):
        if code.startswith('import maizedet'):
            provide([name for name in re.findall(r"'([\w.]+)'", code) if name != 'mine.onnx'])
            exec(code, {})
        elif 'mmdet::' not in code:  # that one is trained by MMDetection, in a test of its own
            assert MODELS.build(load_config(write(Path('mine.py'), code)).model)


@pages_with(Path.exists)
def test_links_scripts_and_targets_exist(page):
    for target, anchor in re.findall(r'\]\((?!https:)([^)#]*)#?([^)]*)\)', page.read_text(encoding='utf-8')):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r'^#+ (.*)', path.read_text(encoding='utf-8'), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r'[^\w -]', '', one).lower().replace(' ', '-') for one in headings]
    for words in lines(page):
        assert words[0] != 'make' or words[1] in MAKE_TARGETS
        assert 'tools/run.py' not in words or words[words.index('tools/run.py') + 1] in TASKS
        assert all((ROOT / word).exists() for word in words if re.match('(benchmarks|tools|requirements)/', word))
