"""Files that Excel, a viewer or a virus scanner has open."""

import csv
import json
import logging
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import torch
from mmengine.logging import MMLogger

from maizedet import UserError
from maizedet.checkpoints.format import Checkpoint
from maizedet.core.files import atomic_write
from maizedet.core.held_files import catch_up, latest_version
from maizedet.core.journal import Journal
from maizedet.engine.hooks import RunFolderHook
from support import TINY, contents, write

RUN_FILES = 'results.csv', 'best.pth', 'last.pth', 'batch.jpg', 'config.py'


def save(path, content):
    with atomic_write(path) as file:
        file.write(content)


def files_here():
    return {str(path): content for path, content in contents(Path()).items()}


def test_new_content_waits_beside_a_held_file_until_it_is_free(held):
    path = write(Path('a.csv'), '0')
    with held(path):
        for content in (b'1', b'2'):
            with pytest.raises(UserError, match=r'a.csv is open in another program.* a.pending-1.csv'):
                save(path, content)
        with held(Path('a.pending-1.csv')), pytest.raises(UserError, match=r'a.pending-2.csv'):
            time.sleep(0.02)  # a tick of the file system's clock
            save(path, b'3')
        catch_up(path)
        assert files_here() == {'a.csv': b'0', 'a.pending-1.csv': b'2', 'a.pending-2.csv': b'3'}
        assert latest_version(path).read_bytes() == b'3'
    catch_up(path)
    assert files_here() == {'a.csv': b'3'}


def test_a_copy_that_could_not_be_removed_never_replaces_newer_content(held):
    path = write(Path('a.csv'), '0')
    with held(path), pytest.raises(UserError):
        save(path, b'1')
    with held(Path('a.pending-1.csv')):
        time.sleep(0.02)
        save(path, b'2')
    catch_up(path)
    assert latest_version(path).read_bytes() == path.read_bytes() == b'2'


def test_a_hold_of_a_moment_is_waited_out(held, monkeypatch):
    with ExitStack() as scanner:
        scanner.enter_context(held(write(Path('a.csv'), '0')))
        monkeypatch.setattr(time, 'sleep', lambda seconds: seconds and scanner.close())
        save(Path('a.csv'), b'1')
    assert files_here() == {'a.csv': b'1'}


def test_a_growing_output_that_is_opened_meanwhile_loses_no_line(held):
    journal = Journal(Path('found.csv'), {})
    journal.append('a', {}, b'a\n')
    with held(journal.path):
        journal.append('b', {}, b'b\n')
        with pytest.raises(PermissionError):
            journal.flush()
    journal.append('c', {}, b'c\n')
    assert journal.path.read_bytes() == b'a\nb\nc\n'
    assert [entry.key for entry in Journal(journal.path, {}).entries] == ['a', 'b', 'c']


@pytest.fixture
def train(cli, sample):
    """Three epochs. With no validation until the last, each is the best so far."""
    options = '--epochs', 3, *TINY, '--cfg-options', 'train_cfg.val_interval=3'
    return lambda folder, *more: cli('train', 'yolo11_obb', '--data', sample, '--work-dir', folder, *options, *more)


def before_epochs(monkeypatch, actions):
    """Calls each action before the epoch of that number."""
    start_epoch = RunFolderHook.before_train_epoch

    def acting(self, runner):
        actions.pop(runner.epoch + 1, lambda: None)()
        start_epoch(self, runner)

    monkeypatch.setattr(RunFolderHook, 'before_train_epoch', acting)


def epochs_in(path):
    return [row['epoch'] for row in csv.DictReader(path.read_text().splitlines())]


def press_ctrl_c():
    raise KeyboardInterrupt


@pytest.mark.slow
def test_a_run_whose_files_are_held_stops_and_resumes_to_the_same_weights(train, held, monkeypatch):
    assert train('free').status == 0
    run = Path('run')
    with ExitStack() as programs:
        before_epochs(
            monkeypatch, {2: lambda: [programs.enter_context(held(run / name)) for name in RUN_FILES], 3: press_ctrl_c}
        )
        stopped = train(run)
        assert (stopped.status, stopped.err.count('last.pth is open in another program')) == (130, 1)
        resumed = train(run, '--resume')
        assert (resumed.status, 'epoch 2/3' in resumed.err, 'epoch 3/3' in resumed.err) == (0, False, True)
        assert 'best.pending-1.pth takes its place' in resumed.err.partition('epoch 3/3')[2]
        assert (epochs_in(run / 'results.csv'), epochs_in(run / 'results.pending-1.csv')) == (['1'], ['1', '2', '3'])
        for name in ('best.pth', 'last.pth'):
            states = (Checkpoint.load(Path(folder, name)).state_dict for folder in ('run', 'free'))
            torch.testing.assert_close(*states, rtol=0, atol=0)

    assert train(run, '--resume').status == 0
    assert not list(run.glob('*.pending-*'))
    assert (epochs_in(run / 'results.csv'), torch.load(run / 'best.pth')['epoch']) == (['1', '2', '3'], 3)

    for readable in (True, False):
        with held(run / 'curves.png', readable):
            redrawn = train(run, '--resume')
        assert (redrawn.status, 'curves.png is open in another program' in redrawn.err) == (0, True)


def test_an_old_checkpoint_that_is_held_is_kept_and_the_run_holds_nothing_afterwards(train, held, monkeypatch):
    with ExitStack() as programs:
        before_epochs(monkeypatch, {2: lambda: programs.enter_context(held(Path('run/epoch_1.pth')))})
        keep_one = 'default_hooks.checkpoint.interval=1', 'default_hooks.checkpoint.max_keep_ckpts=1'
        assert train('run', *keep_one).status == 0
    assert sorted(path.name for path in Path('run').glob('epoch_*')) == ['epoch_1.pth', 'epoch_3.pth']
    assert not [one for one in MMLogger.get_current_instance().handlers if isinstance(one, logging.FileHandler)]
    Path('run').rename('moved')


def test_a_held_picture_costs_no_drawing(cli, exported, sample, held):
    words = 'predict', exported, sample / 'test', '--show-dir', 'drawn'
    assert cli(*words).status == 0
    drawings = contents(Path('drawn'))
    first, second = sorted(Path('drawn').iterdir())
    second.unlink()
    with held(first):
        assert cli(*words).status == 0
    assert second.exists()
    assert first.with_suffix('.pending-1.jpg').read_bytes() == first.read_bytes()
    assert (cli(*words).status, contents(Path('drawn'))) == (0, drawings)


def test_a_command_whose_one_output_is_held_fails_and_keeps_its_work(cli, exported, sample, held):
    words = 'test', exported, '--data', sample, '--out', 'metrics.json'
    assert cli(*words).status == 0
    with held(Path('metrics.json')):
        run = cli(*words)
    assert (run.status, 'metrics.pending-1.json' in run.err) == (1, True)
    assert json.loads(Path('metrics.pending-1.json').read_text())['mAP50'] > 0.9


def test_a_held_table_of_detections_is_named_and_unharmed(cli, exported, sample, held, monkeypatch):
    words = 'predict', exported, sample / 'test', '--out', 'found.csv'
    assert cli(*words).status == 0
    table = Path('found.csv').read_bytes()
    monkeypatch.setattr('platform.system', lambda: 'Windows')
    with held(Path('found.csv')):
        run = cli(*words)
    assert (run.status, Path('found.csv').read_bytes()) == (1, table)
    assert 'found.csv: Permission denied. If another program has it open' in run.err
    assert files_here().keys() == {'found.csv'}  # and no note that calls the table incomplete
