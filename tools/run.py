# /// script
# requires-python = "==3.14.*"
# ///
"""Installs what a task needs into the checkout's .venv, and runs the task. It needs nothing but Python, or uv."""

from __future__ import annotations  # an older Python may start this, and find the right one

import argparse
import hashlib
import os
import runpy
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import wraps
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / '.venv'
PROGRAMS = VENV / ('Scripts' if os.name == 'nt' else 'bin')
PYTHON = PROGRAMS / ('python.exe' if os.name == 'nt' else 'python')
CONSTRAINTS = ('-c', 'requirements/constraints.txt')
PYTHON_VERSION = (ROOT / '.python-version').read_text(encoding='utf-8').strip()


def run(*words: str | Path, **variables: str) -> None:
    print('+', *words, flush=True)
    subprocess.run(words, cwd=ROOT, env={**os.environ, **variables}, check=True)


def maizedet(*words: str | Path) -> None:
    run(PYTHON, '-m', 'maizedet', *words)


def pip_install(*words: str) -> None:
    run(PYTHON, '-m', 'pip', 'install', *CONSTRAINTS, *words)


def can_import(module: str) -> bool:
    return subprocess.run([PYTHON, '-c', f'import {module}'], capture_output=True).returncode == 0


def once(step: Callable[[], None]) -> Callable[[], None]:
    """Skips an installation that has been done since the requirements last changed."""

    @wraps(step)
    def if_needed() -> None:
        sources = [ROOT / name for name in ('setup.py', 'pyproject.toml', '.python-version')]
        sources += sorted(ROOT.glob('requirements/*.txt'))
        digest = hashlib.sha256(b''.join(path.read_bytes() for path in sources)).hexdigest().encode()
        record = VENV / f'.{step.__name__}'
        if not (record.is_file() and record.read_bytes() == digest):
            step()
            record.write_bytes(digest)

    return if_needed


def torch_backend() -> str:
    """uv's ``auto`` goes by the driver alone, and would give an old GPU with a new driver a build that lacks it."""
    if chosen := os.environ.get('TORCH_BACKEND'):
        return chosen
    nvidia = runpy.run_path(str(ROOT / 'src/maizedet/core/nvidia.py'))
    build = next(map(nvidia['fitting_build'], nvidia['find_gpus']()), None)
    return build.backend if build else 'auto'


def install_torch() -> None:
    """From PyTorch's own index. Where this installs nothing, pip goes on to take PyPI's build."""
    if (backend := torch_backend()) == 'pypi':
        return
    pip_install('uv')
    options = '--python', PYTHON, '--torch-backend', backend, *CONSTRAINTS
    try:
        run(PYTHON, '-m', 'uv', 'pip', 'install', *options, 'torch', 'torchvision')
    except subprocess.CalledProcessError:
        if os.environ.get('TORCH_BACKEND'):
            raise
        print("warning: PyTorch's own index gave no torch, so PyPI's build takes its place", file=sys.stderr)


def has_our_version(*python: str | Path) -> bool:
    version = subprocess.run([*python, '--version'], capture_output=True, text=True).stdout
    return version.startswith(f'Python {PYTHON_VERSION}.')


def find_python() -> list[str]:
    """The one that runs this script if it fits, else one that is installed beside it."""
    for python in ([sys.executable], [f'python{PYTHON_VERSION}'], ['py', f'-{PYTHON_VERSION}']):
        if shutil.which(python[0]) and has_our_version(*python):
            return python
    sys.exit(f'error: this needs Python {PYTHON_VERSION}. `uv run tools/run.py` fetches it; see docs/install.md')


@once
def install() -> None:
    """maizedet itself, with the build of torch that fits this machine"""
    if not PYTHON.exists():
        run(*find_python(), '-m', 'venv', VENV)
    if not has_our_version(PYTHON):
        sys.exit(f'error: {VENV} does not have Python {PYTHON_VERSION}. Delete that folder, and run this again')
    if not can_import('pip'):  # as in an environment that uv made
        run(PYTHON, '-m', 'ensurepip', '--default-pip')
    install_torch()
    pip_install('-e', '.')
    # mmcv pulls in the OpenCV build that needs libGL. Where that is missing, the headless build takes its place.
    if not can_import('cv2'):
        pip_install('--force-reinstall', '--no-deps', 'opencv-python-headless')


@once
def install_mmdeploy() -> None:
    """also mmdeploy"""
    install()
    pip_install('--no-deps', '-r', 'requirements/mmdeploy.txt')


@once
def install_tests() -> None:
    """also all that the tests need"""
    install_mmdeploy()
    pip_install('-r', 'requirements/tests.txt')
    pip_install('--no-deps', '-r', 'requirements/mim.txt')


def new_demo_folder() -> Path:
    """Each demo gets its own, as a run is never overwritten."""
    return Path('work_dirs', time.strftime('demo-%Y%m%d-%H%M%S'))


def demo() -> None:
    """trains, tests and draws PGi-YOLO on synthetic maize rows"""
    install()
    folder = new_demo_folder()
    rows, best = folder / 'synthetic-rows', folder / 'run/best.pth'
    maizedet('data', 'sample', rows)
    short = '--img-size', '192', '--batch-size', '8', '--epochs', '15'
    maizedet('train', 'configs/pgi_yolo_obb.py', '--data', rows, '--work-dir', best.parent, *short)
    maizedet('test', best, '--data', rows, '--out', folder / 'metrics.json')
    maizedet('predict', best, rows / 'test', '--out', folder / 'results.jsonl', '--show-dir', folder / 'pictures')


def demo_track() -> None:
    """tracks the plants in a synthetic video"""
    install()
    folder = new_demo_folder()
    drive, model = folder / 'synthetic-drive', folder / 'model.onnx'
    maizedet('data', 'drive', drive)
    maizedet('export', 'pgi-yolo_synthetic-rows', '--out', model)
    outputs = '--out', folder / 'events.jsonl', '--show', folder / 'tracked.mp4'
    maizedet('track', model, drive / 'drive.mp4', '--camera', drive / 'camera.yaml', *outputs)


def test(*options: str) -> None:
    """runs the tests, a process on each core; further options go to pytest"""
    install_tests()
    processes = '--numprocesses', 'auto', '--maxprocesses', '4', '--dist', 'worksteal'
    run(PYTHON, '-m', 'pytest', *processes, *options, OMP_NUM_THREADS='1')


def lint() -> None:
    """checks style, types and the direction of imports"""
    install_tests()
    run(PROGRAMS / 'ruff', 'check', '.')
    run(PROGRAMS / 'ruff', 'format', '--check', '.')
    run(PROGRAMS / 'mypy')
    run(PROGRAMS / 'lint-imports')


TASKS: dict[str, Callable[..., None]] = {
    task.__name__.replace('_', '-'): task
    for task in (demo, demo_track, test, lint, install, install_mmdeploy, install_tests)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    tasks = parser.add_subparsers(dest='task', metavar='TASK', required=True)
    for name, task in TASKS.items():
        tasks.add_parser(name, help=task.__doc__)
    parsed, options = parser.parse_known_args()
    if options and parsed.task != 'test':
        parser.error(f'{parsed.task} takes no options')
    try:
        TASKS[parsed.task](*options)
    except subprocess.CalledProcessError as error:
        return error.returncode
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == '__main__':
    sys.exit(main())
