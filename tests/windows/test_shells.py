"""Pipes, and the commands that messages give to paste."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from maizedet.core.shell import command_line
from maizedet.training.folder import resume_command
from support import write

NAMES = ['my run', '玉米 苗', "Li's", 'a&b (2), c;d', r'D:\玉米\run', '100% $HOME', '%PATH%', 'a`b']


@pytest.mark.parametrize('code_page', ['cp1252', 'gbk'])
def test_piped_messages_are_utf_8(code_page):
    command = [sys.executable, '-m', 'maizedet', 'data', 'check', '玉米 🌽']
    run = subprocess.run(command, capture_output=True, env={**os.environ, 'PYTHONIOENCODING': code_page}, timeout=120)
    assert (run.returncode, '玉米 🌽' in run.stderr.decode('utf-8')) == (1, True)


def test_a_reader_that_leaves_ends_the_command_quietly(exported, sample):
    command = [sys.executable, '-m', 'maizedet', 'predict', exported, sample]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b'error' not in process.stderr.read().lower()
    assert process.returncode == 1


def test_the_resume_hint_has_the_quotes_that_every_shell_reads():
    folder = write(Path('my run/last.pth'), '').parent
    expected = f'  maizedet train "my run{os.sep}config.py" --work-dir "my run" --resume'
    assert resume_command(folder).splitlines()[-1] == expected


def test_where_the_windows_shells_differ_each_gets_a_line(monkeypatch):
    monkeypatch.setattr('platform.system', lambda: 'Windows')
    assert command_line('dir', "D:\\Li's $5\\%run%").splitlines() == [
        "in PowerShell: dir 'D:\\Li''s $5\\%run%'",
        '  in cmd.exe: dir "D:\\Li\'s $5\\\\"%"run"%',
    ]


@pytest.mark.parametrize('name', NAMES)
def test_the_systems_shell_passes_a_name_on_unchanged(name):
    write(Path('echo.py'), 'import json, sys; print(json.dumps(sys.argv[1:]))')
    line = command_line(sys.executable, 'echo.py', name, 'next').rpartition('in cmd.exe: ')[2]
    assert json.loads(subprocess.check_output(line, shell=True, timeout=60)) == [name, 'next']
