"""Choosing the device, threads, precision and memory layout that this machine does well."""

import ctypes
import os
import platform
from functools import cache
from typing import Any

import torch

from maizedet.core.errors import UserError
from maizedet.runtime.board import thread_count

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
VOLTA, AMPERE = 7, 8  # CUDA's compute capabilities


def choose_device(name: str | None) -> torch.device:
    """A CUDA GPU where there is one, unless ``name`` says ``cpu``, ``mps``, ``cuda:1`` or just ``1``."""
    if name in (None, 'auto'):
        name = 'cuda' if torch.cuda.is_available() else 'cpu'
    if name == 'cuda' and torch.cuda.device_count():  # a scheduler may show each process only its own GPU
        name = f'cuda:{int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()}'
    counts = {'cpu': 1, 'cuda': torch.cuda.device_count(), 'mps': int(torch.backends.mps.is_available())}
    kind, _, index = (f'cuda:{name}' if str(name).isdecimal() else str(name)).partition(':')
    if not (index or '0').isdecimal() or int(index or 0) >= counts.get(kind, 0):
        present = ['cpu', *(f'cuda:{index}' for index in range(counts['cuda'])), *['mps'] * counts['mps']]
        raise UserError(f'device {name} is not available; this machine has {", ".join(present)}')
    return torch.device(kind, int(index or 0)) if kind == 'cuda' else torch.device(kind)


def use_threads(threads: int | None) -> int:
    """Gives the number in use, which by default is torch's own choice."""
    if threads is not None:
        torch.set_num_threads(thread_count(threads))
    return torch.get_num_threads()


@cache
def best_precision(device: torch.device) -> str:
    """A half precision only where the hardware computes in it: emulated, it is slower than float32."""
    if device.type == 'cuda':
        generation = torch.cuda.get_device_capability(device)[0]
        return 'bfloat16' if generation >= AMPERE else 'float16' if generation >= VOLTA else 'float32'
    native = device.type == 'cpu' and torch.cpu._is_avx512_bf16_supported()
    return 'bfloat16' if native and torch.ops.mkldnn._is_mkldnn_bf16_supported() else 'float32'


def half_precision(device: torch.device) -> str:
    """The one to use where a user asks for it."""
    return 'float16' if device.type == 'cuda' and best_precision(device) != 'bfloat16' else 'bfloat16'


def best_memory_format(device: torch.device) -> torch.memory_format:
    """Channels-last, except where others report it wrong (Apple's MPS) or slow (CUDA on Windows)."""
    avoid = device.type == 'mps' or (device.type == 'cuda' and platform.system() == 'Windows')
    return torch.contiguous_format if avoid else torch.channels_last


def use_best_memory_format(model: Any) -> None:
    """For a detector on its device. One with MMDetection's preprocessor is left: not all its heads allow another."""
    if hasattr(preprocessor := model.data_preprocessor, 'memory_format'):
        preprocessor.memory_format = best_memory_format(preprocessor.device)
        torch.nn.Module.to(model, memory_format=preprocessor.memory_format)  # type: ignore[call-overload]


def keep_freed_memory() -> None:
    """By default glibc hands each large tensor back to the system, and every step pays to fault it in again."""
    if platform.libc_ver()[0] == 'glibc':
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
