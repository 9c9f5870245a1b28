"""Noticing an NVIDIA GPU that the installed torch cannot use."""

import os
import re
import shutil
import sys

import torch

from maizedet.core.nvidia import OLDEST_DRIVERS, Build, Gpu, find_gpus, fitting_build, is_driver_older
from maizedet.core.shell import command_line
from maizedet.core.shipped import shipped_folder


def unusable_gpu_message() -> str | None:
    """Why torch cannot use this machine's NVIDIA GPU, and how to mend that. None if it can, or there is none."""
    is_hidden = os.environ.get('CUDA_VISIBLE_DEVICES') in ('', '-1')
    gpus = [] if is_hidden else find_gpus()
    if not gpus or (torch.cuda.is_available() and any(map(_has_code_for, gpus))):
        return None
    gpu = gpus[0]
    start = f'torch {torch.__version__} cannot use the {gpu.name}'
    if cause := _unfit_build(gpu):
        return f'{start}: {cause}. {_remedy(gpu)}'
    return (
        f'{start}: CUDA does not start. Check CUDA_VISIBLE_DEVICES if it is set; otherwise install the NVIDIA driver '
        'again and restart the machine'
    )


def _unfit_build(gpu: Gpu) -> str | None:
    if not torch.version.cuda:
        return 'it is a CPU-only build, without CUDA'
    needed = OLDEST_DRIVERS.get(int(torch.version.cuda.partition('.')[0]), max(OLDEST_DRIVERS.values()))
    if is_driver_older(gpu, needed):
        return f'its CUDA {torch.version.cuda} needs driver {needed} or later, and this one is {gpu.driver}'
    if gpu.capability and not _has_code_for(gpu):
        return f'it has no code for compute capability {gpu.capability / 10:.1f}'
    return None


def _has_code_for(gpu: Gpu) -> bool:
    """Machine code (sm) runs on later GPUs of the same generation, and PTX (compute) on all later ones."""
    targets = re.findall(r'(sm|compute)_(\d+)', ' '.join(torch.cuda.get_arch_list()))
    if gpu.capability is None or not targets:
        return True
    return any(
        int(target) <= gpu.capability and (kind == 'compute' or int(target) // 10 == gpu.capability // 10)
        for kind, target in targets
    )


def _remedy(gpu: Gpu) -> str:
    if not (build := fitting_build(gpu)):
        return 'No build of the torch that maizedet is tested with supports this GPU, so use --device cpu'
    update = f'Update the NVIDIA driver to {build.oldest_driver} or later.'
    if not is_driver_older(gpu, build.oldest_driver):
        return f'Run:\n  {_install_commands(build)}'
    if f'cu{torch.version.cuda}'.replace('.', '') == build.backend:
        return update
    return f'{update} Then run:\n  {_install_commands(build)}'


def _install_commands(build: Build) -> str:
    constraints = (shipped_folder() / 'requirements' / 'constraints.txt').read_text(encoding='utf-8')
    pins = re.findall(r'^torch(?:vision)?==\S+', constraints, re.MULTILINE)
    install = command_line(
        *('uv', 'pip', 'install', '--python', sys.executable, '--torch-backend', build.backend),
        *('--reinstall-package', 'torch', '--reinstall-package', 'torchvision', *pins),
    )
    return install if shutil.which('uv') else f'pip install uv\n  {install}'
