"""What the machine says about itself."""

import os
import platform
import re
from contextlib import suppress
from pathlib import Path

from maizedet.core.errors import UserError

# Raspberry Pi firmware flags. The same bits shifted by 16 mean that it has happened since boot.
THROTTLING = {0: 'under-voltage', 1: 'frequency capped', 2: 'throttled', 3: 'soft temperature limit'}


def _read(root: Path, pattern: str) -> str | None:
    for path in sorted(root.glob(pattern)):
        with suppress(OSError):
            return path.read_text(encoding='utf-8', errors='replace').strip('\0\n ')
    return None


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count() or 1


def thread_count(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise UserError(f'threads is {threads}; it must be at least 1')
    return threads or usable_cores()


def conditions(root: Path = Path('/')) -> dict[str, str]:
    """The CPU, and its temperature and throttling where Linux shows them."""
    model = re.search(r'^(?:model name|Model)\s*: (.+)', _read(root, 'proc/cpuinfo') or '', re.MULTILINE)
    facts = {'cpu': f'{model[1] if model else platform.processor()} ({platform.machine()}), {usable_cores()} cores'}
    millidegrees = _read(root, 'sys/class/thermal/thermal_zone0/temp')
    facts['temperature'] = f'{int(millidegrees) / 1000:.1f} C' if millidegrees else 'not shown'
    facts['throttling'] = 'not shown'
    if flags := _read(root, 'sys/devices/platform/soc*/soc*:firmware/get_throttled'):
        times = {0: 'now', 16: 'since boot'}
        seen = [
            f'{name} {when}'
            for shift, when in times.items()
            for bit, name in THROTTLING.items()
            if int(flags, 16) >> (bit + shift) & 1
        ]
        facts['throttling'] = ', '.join(seen) or 'none'
    return facts
