"""The NVIDIA GPUs that the driver reports, and the build of the pinned torch that fits one.

``tools/run.py`` reads this file before anything is installed, so it imports only the standard library.
"""

import re
import shutil
import subprocess
from typing import NamedTuple

# The oldest driver for each major version of CUDA.
OLDEST_DRIVERS = {11: 450, 12: 525, 13: 580}
TIMEOUT_SECONDS = 15


class Gpu(NamedTuple):
    """``driver`` is the major version, and ``capability`` 89 for 8.9. Either is None where it is not reported."""

    name: str
    driver: int | None
    capability: int | None


class Build(NamedTuple):
    """``backend`` is uv's name for it."""

    backend: str
    oldest_driver: int
    capabilities: range


# Of the torch in requirements/constraints.txt, newest first, as torch.cuda.PYTORCH_RELEASES_CODE_CC lists them.
BUILDS = (Build('cu132', OLDEST_DRIVERS[13], range(75, 130)), Build('cu126', OLDEST_DRIVERS[12], range(50, 100)))


def find_gpus() -> list[Gpu]:
    """The most capable first."""
    if not (tool := shutil.which('nvidia-smi')):
        return []
    # Old drivers refuse a query for the capability.
    lines = _query(tool, 'name,driver_version,compute_cap') or _query(tool, 'name,driver_version')
    return sorted(map(_parse, lines), key=lambda gpu: -(gpu.capability or 0))


def fitting_build(gpu: Gpu) -> Build | None:
    """One that the present driver runs, or else the newest for this GPU. None if none has code for it."""
    builds = [build for build in BUILDS if gpu.capability is None or gpu.capability in build.capabilities]
    runnable = [build for build in builds if not is_driver_older(gpu, build.oldest_driver)]
    return next(iter(runnable or builds), None)


def is_driver_older(gpu: Gpu, version: int) -> bool:
    return gpu.driver is not None and gpu.driver < version


def _query(tool: str, fields: str) -> list[str]:
    command = [tool, f'--query-gpu={fields}', '--format=csv,noheader']
    try:
        answer = subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return []
    return answer.stdout.decode(errors='replace').strip().splitlines()


def _parse(line: str) -> Gpu:
    driver, capability = re.search(r', *(\d{3,})\.', line), re.search(r', *(\d\d?)\.(\d) *$', line)
    return Gpu(
        line.partition(',')[0].strip(),
        int(driver[1]) if driver else None,
        int(capability[1] + capability[2]) if capability else None,
    )
