"""Real training processes, stopped in every way that a run can be."""

import csv
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from maizedet.checkpoints.format import Checkpoint
from support import ROOT, TINY, contents, needs_posix, write

EPOCHS = 6
OPTIONS = [
    '--epochs',
    str(EPOCHS),
    *TINY,
    '--cfg-options',
    'train_pipeline.0.mosaic_off_epochs=2',
    'optim_wrapper.accumulative_counts=3',
]


def arguments(sample, folder, *more, config='yolo11_obb'):
    return ['train', str(config), '--data', str(sample), '--work-dir', str(folder), *OPTIONS, *more]


def start(words, **options):
    return subprocess.Popen([sys.executable, '-m', 'maizedet', *words], stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.0005)


def rows(folder):
    with (folder / 'results.csv').open() as file:
        return [{key: value for key, value in row.items() if key != 'seconds'} for row in csv.DictReader(file)]


def assert_same_run(folder, expected):
    for name in ('best.pth', 'last.pth'):
        torch.testing.assert_close(
            *(Checkpoint.load(run / name).state_dict for run in (folder, expected)), rtol=0, atol=0
        )
    assert rows(folder) == rows(expected)


@pytest.fixture(scope='module')
def unbroken(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp('unbroken')
    process = start(arguments(sample, folder))
    assert (process.communicate()[1], process.returncode)[1] == 0
    return folder


@pytest.mark.slow
def test_killed_at_random_and_inside_writes_a_run_ends_as_if_unbroken(cli, sample, tmp_path, unbroken):
    folder, rng, torn = tmp_path / 'run', np.random.default_rng(0), 0
    for attempt, target in enumerate([None, 'best.pth', 'last.pth', None]):
        done = len(rows(folder)) if attempt else 0
        process = start(arguments(sample, folder, *['--resume'] * bool(attempt)))
        if target:
            wait_for((folder / f'.{target}.partial').exists, process)
        else:
            wait_for(lambda done=done: (folder / 'results.csv').exists() and len(rows(folder)) > done, process)
            time.sleep(rng.uniform(0, 0.3))
        process.kill()
        process.communicate()
        torn += any(folder.glob('.*.partial'))
        assert Checkpoint.load(folder / 'last.pth').epoch >= max(done, 1)
        assert Checkpoint.load(folder / 'best.pth').epoch >= 1
    assert torn
    assert Checkpoint.load(folder / 'last.pth').epoch < EPOCHS

    # A copy, with other workers and with the data moved, crosses the mosaic switch and leaves the original alone.
    before, data = contents(folder), shutil.copytree(sample, tmp_path / 'moved')
    copy = shutil.copytree(folder, tmp_path / 'copy')
    assert cli(*arguments(data, copy, 'train_dataloader.num_workers=2', '--resume')).status == 0
    assert_same_run(copy, unbroken)
    assert contents(folder) == before


@needs_posix
@pytest.mark.parametrize('stop', [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_stopped_run_prints_the_command_that_resumes_it(cli, sample, tmp_path, unbroken, stop):
    folder = tmp_path / 'my run'
    process = start(arguments(sample, folder), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for((folder / 'results.csv').exists, process)
    process.send_signal(signal.SIGSTOP)
    assert 'another run is using' in cli(*arguments(sample, folder, '--resume')).err
    process.send_signal(stop)
    process.send_signal(signal.SIGCONT)
    message = process.communicate()[1]
    assert (process.returncode, 'Traceback' in message) == (130, False)
    assert cli(*shlex.split(message.splitlines()[-1])[1:]).status == 0
    assert_same_run(folder, unbroken)


@pytest.mark.skipif(sys.platform != 'linux', reason='only Linux limits a running process')
@pytest.mark.slow
def test_a_full_disk_leaves_the_checkpoints_whole(sample, tmp_path):
    import resource

    process = start(arguments(sample, tmp_path))
    wait_for((tmp_path / 'results.csv').exists, process)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2**20, 2**20))
    message = process.communicate()[1]
    assert (process.returncode, 'Traceback' in message) == (1, False)
    assert '.pth: File too large' in message
    assert all(Checkpoint.load(tmp_path / name).epoch >= 1 for name in ('best.pth', 'last.pth'))
    assert not any(tmp_path.glob('.*.partial'))


def test_resuming_says_when_it_cannot(cli, sample, tmp_path, unbroken):
    folder, data = shutil.copytree(unbroken, tmp_path / 'run'), shutil.copytree(sample, tmp_path / 'data')
    assert 'nothing to resume' in cli(*arguments(sample, tmp_path / 'new', '--resume')).err
    assert not (tmp_path / 'new').exists()
    assert 'holds an earlier run' in cli(*arguments(sample, folder)).err
    assert f'max_epochs was {EPOCHS}, is 9' in cli(*arguments(sample, folder, '--resume', '--epochs', '9')).err
    next(data.glob('train/*.json')).unlink()
    assert 'the data has changed' in cli(*arguments(data, folder, '--resume')).err
    assert_same_run(folder, unbroken)


SABOTAGE = """
import torch
from mmengine.hooks import Hook
from maizedet.registry import HOOKS

@HOOKS.register_module(force=True)
class Sabotage(Hook):
    def __init__(self, how):
        self.how = how

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.epoch == 1 and self.how == 'nan':
            runner.model.bbox_head.register_forward_pre_hook(lambda head, inputs: ([x * torch.nan for x in inputs[0]],))
        elif runner.epoch == 1:
            torch.empty(2**50)
"""


@pytest.mark.parametrize(
    ('how', 'words'), [('nan', 'The batch showed train/synthetic_00'), ('memory', 'lower --batch-size (now 4)')]
)
def test_a_failing_step_stops_the_run_with_advice(cli, sample, tmp_path, monkeypatch, how, words):
    monkeypatch.syspath_prepend(write(tmp_path / 'sabotage.py', SABOTAGE).parent)
    text = (
        f"_base_ = [{str(ROOT / 'configs/baselines/yolo11_obb.py')!r}]\ncustom_imports = dict(imports=['sabotage'])\n"
    )
    config = write(tmp_path / 'broken.py', f"{text}custom_hooks = [dict(type='Sabotage', how={how!r})]")
    run = cli(*arguments(sample, tmp_path / 'run', config=config))
    assert (run.status, Checkpoint.load(tmp_path / 'run/last.pth').epoch) == (1, 1)
    assert words in run.err


SPY = """
import os, signal, torch
from mmengine.hooks import Hook
from maizedet.registry import HOOKS

@HOOKS.register_module()
class Spy(Hook):
    def before_train_epoch(self, runner):
        if str(runner.epoch) == os.environ.get('KILL_AT'):
            torch.distributed.barrier()
            os.kill(os.getpid(), signal.SIGKILL)

    def after_val_epoch(self, runner, metrics):
        torch.save((list(runner.model.parameters()), metrics['objects']), f'{runner.work_dir}/rank{runner.rank}.pt')
"""


@needs_posix
@pytest.mark.slow
def test_two_processes_stay_equal_count_each_photo_once_and_resume(sample, tmp_path, monkeypatch):
    data = shutil.copytree(sample, tmp_path / 'data')
    for path in data.glob('test/synthetic_0019.*'):
        path.rename(data / 'val' / path.name)  # three photos do not divide between two processes
    monkeypatch.setenv('PYTHONPATH', str(write(tmp_path / 'spy.py', SPY).parent))
    monkeypatch.setenv('PYTHON', sys.executable)
    text = f"_base_ = [{str(ROOT / 'configs/baselines/yolo11_obb.py')!r}]\ncustom_imports = dict(imports=['spy'])\n"
    config = write(tmp_path / 'watched.py', f"{text}custom_hooks = [dict(type='Spy')]")

    def launch(folder, *more):
        words = [
            'bash',
            ROOT / 'tools/dist_train.sh',
            config,
            '2',
            '--data',
            data,
            '--work-dir',
            folder,
            '--epochs',
            '2',
            *TINY,
        ]
        return subprocess.run([*words, '--device', 'cpu', *more], capture_output=True, text=True, timeout=200)

    whole = launch('whole')
    assert whole.returncode == 0, whole.stderr
    (first, objects), (second, _) = (torch.load(f'whole/rank{rank}.pt') for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert objects == sum(path.read_text().count('"rotation"') for path in data.glob('val/*.json'))

    with monkeypatch.context() as patch:
        patch.setenv('KILL_AT', '1')
        assert launch('broken').returncode != 0
    assert len(rows(Path('broken'))) == 1
    assert launch('broken', '--resume').returncode == 0
    assert_same_run(Path('broken'), Path('whole'))
