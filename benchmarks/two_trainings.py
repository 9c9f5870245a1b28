"""Two default trainings at once, beside one after the other. Each takes every core, as it does by default.

python benchmarks/two_trainings.py edge --data DATA --img-size 320 --epochs 2    any words of `maizedet train`
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory


def seconds_for(*folders: Path) -> float:
    started, words = time.perf_counter(), [sys.executable, '-m', 'maizedet', 'train', *sys.argv[1:]]
    runs = [subprocess.Popen([*words, '--work-dir', folder], stderr=subprocess.DEVNULL) for folder in folders]
    statuses = [run.wait() for run in runs]
    if any(statuses):
        sys.exit('a training failed; run it alone to see why')
    return time.perf_counter() - started


if __name__ == '__main__':
    with TemporaryDirectory() as scratch:
        in_turn = sum(seconds_for(Path(scratch, name)) for name in 'ab')
        at_once = seconds_for(Path(scratch, 'c'), Path(scratch, 'd'))
    print(f'one after the other {in_turn:.1f} s, at once {at_once:.1f} s: {at_once / in_turn:.2f} times as long')
