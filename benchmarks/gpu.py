"""Everything that needs a CUDA GPU, in one command: the `gpu` tests, and then training speed beside Ultralytics.

python benchmarks/gpu.py [DATA] [--peer-env DIR]

It needs no network once Ultralytics' environment exists. Without DATA it generates synthetic photos. Both tools train
YOLO11n-OBB with AdamW in float16, at 640 pixels in batches of 16.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import maizedet
from peer import DEFAULT_FOLDER

ROOT = Path(__file__).resolve().parents[1]
SYNTHETIC_PHOTOS = 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('data', nargs='?', type=Path)
    parser.add_argument('--peer-env', type=Path, default=DEFAULT_FOLDER)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error('torch sees no CUDA GPU here; `maizedet doctor` says why')
    print(torch.cuda.get_device_name(), flush=True)
    tests = subprocess.run([sys.executable, '-m', 'pytest', '-m', 'gpu', ROOT / 'tests' / 'gpu'], cwd=ROOT)
    with TemporaryDirectory() as scratch:
        if not (data := options.data):
            maizedet.make_sample(data := Path(scratch, 'synthetic-rows'), photos=SYNTHETIC_PHOTOS)
        words = [data, '--oriented', '--device', '0', '--rounds', '1', '--peer-env', options.peer_env]
        runs = ['--run', 'peer', 'peer-best', 'ours-float16', 'paper']
        speed = subprocess.run([sys.executable, ROOT / 'benchmarks' / 'training_speed.py', *words, *runs])
    return tests.returncode or speed.returncode


if __name__ == '__main__':
    sys.exit(main())
