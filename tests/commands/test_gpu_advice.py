"""A fake ``nvidia-smi`` on the path, beside a torch that says what it was built for."""

import os
import runpy
import sys

import pytest
import torch

from maizedet.core.nvidia import BUILDS
from maizedet.gpu_advice import unusable_gpu_message
from support import ROOT, write

RTX_4060, GTX_1080, RTX_5070 = 'RTX 4060, {}.57, 8.9', 'GTX 1080, {}.57, 6.1', 'RTX 5070, {}.57, 12.0'
TARGETS = {
    None: '',
    '12.6': 'sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90',
    '13.2': 'sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120',
}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def set_up(answer, cuda=None, starts=False, knows_capability=True):
        script = f"""
import sys
if 'compute_cap' in sys.argv[1] and not {knows_capability}:
    sys.exit(2)
print({answer!r})
sys.exit({answer.startswith('NVIDIA-SMI has failed')})
"""
        program = f'"{sys.executable}" "{write(tmp_path / "smi.py", script)}"'
        if os.name == 'nt':
            write(tmp_path / 'nvidia-smi.bat', f'@{program} %*')
        else:
            write(tmp_path / 'nvidia-smi', f'#!/bin/sh\nexec {program} "$@"').chmod(0o755)
        monkeypatch.setenv('PATH', str(tmp_path), prepend=os.pathsep)
        monkeypatch.delenv('CUDA_VISIBLE_DEVICES', raising=False)
        monkeypatch.setattr(torch.version, 'cuda', cuda)
        monkeypatch.setattr(torch.cuda, 'is_available', lambda: starts)
        monkeypatch.setattr(torch.cuda, 'get_arch_list', TARGETS[cuda].split)

    return set_up


@pytest.mark.parametrize(
    ('gpu', 'cuda', 'starts', 'words', 'backend'),
    [
        (RTX_4060.format(581), None, False, 'RTX 4060: it is a CPU-only build', 'cu132'),
        (RTX_4060.format(560), None, False, 'CPU-only build, without CUDA. Run', 'cu126'),
        (RTX_4060.format(516), None, False, 'Update the NVIDIA driver to 580 or later. Then run', 'cu132'),
        (RTX_4060.format(560), '13.2', False, 'needs driver 580 or later, and this one is 560', 'cu126'),
        (RTX_5070.format(572), '13.2', False, 'Update the NVIDIA driver to 580 or later.', None),
        (RTX_5070.format(581), '12.6', True, 'no code for compute capability 12.0', 'cu132'),
        (GTX_1080.format(581), '13.2', True, 'no code for compute capability 6.1', 'cu126'),
        ('Tesla K80, 470.82.01, 3.7', '13.2', False, 'use --device cpu', None),
        (RTX_4060.format(581), '13.2', False, 'CUDA does not start', None),
    ],
)
def test_the_cause_is_named_with_its_remedy(machine, gpu, cuda, starts, words, backend):
    machine(gpu, cuda, starts)
    message = unusable_gpu_message()
    assert words in message
    assert f'--torch-backend {backend} ' in message if backend else 'uv pip' not in message


@pytest.mark.parametrize(
    ('answer', 'cuda'),
    [
        (RTX_4060.format(581), '13.2'),
        (GTX_1080.format(560), '12.6'),
        (f'{GTX_1080.format(581)}\n{RTX_4060.format(581)}', '13.2'),
        ('A later GPU, 700.1, 14.0', '13.2'),
        ('A virtual GPU, 581.57, [N/A]', '13.2'),
    ],
)
def test_a_usable_gpu_gets_no_message(machine, answer, cuda):
    machine(answer, cuda, starts=True)
    assert unusable_gpu_message() is None


def test_nothing_is_said_without_a_gpu_or_of_one_hidden_on_purpose(machine, monkeypatch):
    machine('NVIDIA-SMI has failed because it could not communicate with the NVIDIA driver.')
    assert unusable_gpu_message() is None
    machine(RTX_4060.format(581))
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '-1')
    assert unusable_gpu_message() is None


def test_without_the_tool_no_process_is_started(monkeypatch, tmp_path):
    monkeypatch.setenv('PATH', str(tmp_path))
    monkeypatch.delattr('subprocess.run')
    assert unusable_gpu_message() is None


def test_a_driver_too_old_to_report_the_capability_is_still_noticed(machine):
    machine('RTX 2060, 456.71', '13.2', knows_capability=False)
    assert 'this one is 456' in unusable_gpu_message()


def test_doctor_fails_on_an_idle_gpu_and_points_out_apples(machine, cli, monkeypatch):
    machine(RTX_4060.format(581))
    monkeypatch.setattr(torch.backends.mps, 'is_available', lambda: True)
    run = cli('doctor')
    assert run.status == 1
    assert all(words in run.out for words in ('cannot use the RTX 4060', ' torch==2.', '--device mps', 'cpu ('))


@pytest.mark.parametrize(
    ('answer', 'backend'),
    [(RTX_4060.format(581), 'cu132'), (GTX_1080.format(581), 'cu126'), ('NVIDIA-SMI has failed', 'auto')],
)
def test_the_installer_asks_for_the_build_that_fits(machine, monkeypatch, answer, backend):
    machine(answer)
    monkeypatch.delenv('TORCH_BACKEND', raising=False)
    assert runpy.run_path(str(ROOT / 'tools/run.py'))['torch_backend']() == backend


def test_the_builds_are_those_that_torch_lists():
    releases = torch.cuda.PYTORCH_RELEASES_CODE_CC
    for build in BUILDS:
        targets = releases[f'{build.backend[2:4]}.{build.backend[4:]}']['x86_64']
        assert build.capabilities == range(min(targets), max(targets) + 10)
