"""Time and memory of every command and its Python function, on a small input and one ten times as large.

python benchmarks/command_times.py [--only train predict] [--work-dir DIR]

Each is run once, in a process of its own, on a terminal. The inputs are synthetic, and kept in the work folder.
"""

import argparse
import os
import pty
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from maizedet.reports.tables import table

PHOTOS, SECONDS, MODEL = 20, 6, 'pgi-yolo_synthetic-rows'
BRIEF = {'epochs': 2, 'img_size': 256, 'batch_size': 8}
STUDY = 'seeds: [0]\nmodels:\n  YOLO11n-OBB: yolo11_obb\n  PGi-YOLO: pgi_yolo_obb\n'
PREPARE = f"""
import maizedet, phone_photos, pathlib
phone_photos.write_field_photos(pathlib.Path('photos'), {{photos}}, seed={{photos}})
maizedet.make_sample('rows', photos={{photos}})
maizedet.make_drive('drive', seconds={{seconds}}, seed=7)
maizedet.export_model({MODEL!r}, 'model.onnx')
maizedet.predict('model.onnx', 'photos', score_thr=0.001, out='results.jsonl')
pathlib.Path('study.yaml').write_text({STUDY!r})
"""
# Looking the function up imports its libraries, which a program does only once.
CALL = """
import time, maizedet
function, started = maizedet.{function}, time.perf_counter()
function(*{arguments!r}, **{options!r})
print(time.perf_counter() - started, file=open('seconds', 'w'))
"""


class Case(NamedTuple):
    command: str
    function: str
    arguments: list[Any]
    options: dict[str, Any]

    def words(self) -> list[str]:
        flags = [
            [f'--{key.replace("_", "-")}', *([] if value is True else [str(value)])]
            for key, value in self.options.items()
        ]
        arguments = [word for one in self.arguments for word in (one if isinstance(one, list) else [one])]
        if self.function == 'compare':
            arguments.insert(1, '--compare')
        return [*shlex.split(self.command), *arguments, *(word for flag in flags for word in flag)]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    silence: float


def cases(scale: int) -> dict[str, Case]:
    data, camera = {'data': 'photos'}, {'camera': 'drive/camera.yaml'}
    return {
        'data check': Case('data check', 'check_data', ['photos'], {'out': 'out/boxes.png'}),
        'data show': Case('data show', 'show_data', ['photos'], {'out': 'out'}),
        'data split': Case('data split', 'split_data', ['photos'], {'out': 'out'}),
        'data convert': Case('data convert', 'convert_data', ['photos'], {'to': 'yolo-obb', 'out': 'out'}),
        'data sample': Case('data sample', 'make_sample', ['out'], {'photos': PHOTOS * scale}),
        'data drive': Case('data drive', 'make_drive', ['out'], {'seconds': SECONDS * scale}),
        'data pick': Case('data pick', 'pick_data', ['photos'], {'count': 5 * scale, 'out': 'out'}),
        'data review': Case('data review', 'review_data', ['model.onnx'], {**data, 'out': 'out'}),
        'data pseudo-label': Case(
            'data pseudo-label', 'pseudo_label', ['model.onnx', 'photos'], {'data': 'rows', 'out': 'out'}
        ),
        'survey': Case('survey', 'survey', ['model.onnx', 'photos'], {'out': 'out'}),
        'train': Case('train', 'train', ['pgi_yolo_obb'], {**data, **BRIEF, 'work_dir': 'out'}),
        'study': Case('study', 'study', ['study.yaml'], {**data, **BRIEF, 'work_dir': 'out'}),
        'test': Case('test', 'test', [MODEL], {**data, 'work_dir': 'out'}),
        'test --compare': Case('test', 'compare', [[MODEL, 'results.jsonl']], {**data, 'work_dir': 'out'}),
        'score': Case('score', 'score', ['photos', 'results.jsonl'], {'out': 'out/metrics.json'}),
        'predict, checkpoint': Case('predict', 'predict', [MODEL, 'photos'], {'out': 'out/results.jsonl'}),
        'predict, ONNX': Case('predict', 'predict', ['model.onnx', 'photos'], {'out': 'out/results.jsonl'}),
        'predict --show-dir': Case('predict', 'predict', ['model.onnx', 'photos'], {'show_dir': 'out'}),
        'pre-label': Case('predict', 'predict', ['model.onnx', 'photos'], {'format': 'x-anylabeling', 'out': 'out'}),
        'heatmap': Case('heatmap', 'heatmap', [[MODEL], 'photos'], {'out': 'out'}),
        'export --int8': Case('export', 'export_model', [MODEL], {**data, 'int8': True, 'out': 'out/int8.onnx'}),
        'bench': Case('bench', 'bench', ['model.onnx', 'photos'], {'runs': PHOTOS * scale}),
        'track': Case('track', 'track', ['model.onnx', 'drive/drive.mp4'], {**camera, 'out': 'out/events.jsonl'}),
        'grid': Case('grid', 'show_grid', ['drive/drive.mp4'], {**camera, 'out': 'out/grid.jpg'}),
        'zoo list': Case('zoo list', 'zoo_list', [], {}),
        'zoo get': Case('zoo get', 'zoo_get', [MODEL], {'out': 'out'}),
        'doctor': Case('doctor', 'doctor', [], {}),
        '--help': Case('--help', '', [], {}),
    }


def run(words: list[str], folder: Path) -> Cost:
    """``silence`` is the longest time for which the terminal showed nothing new."""
    shutil.rmtree(folder / 'out', ignore_errors=True)
    variables = {**os.environ, 'TERM': 'xterm', 'PYTHONPATH': str(Path(__file__).resolve().parent)}
    screen, terminal = pty.openpty()
    times, shown = [time.perf_counter()], b''
    process = subprocess.Popen([sys.executable, *words], cwd=folder, env=variables, stdout=terminal, stderr=terminal)
    os.close(terminal)
    with suppress(OSError):  # how Linux says that the process has closed its terminal
        while text := os.read(screen, 2**16):
            times.append(time.perf_counter())
            shown = (shown + text)[-3000:]
    os.close(screen)
    _, status, usage = os.wait4(process.pid, 0)
    times.append(time.perf_counter())
    if status:
        sys.exit(f'{words} failed:\n{shown.decode(errors="replace")}')
    silence = max(later - earlier for earlier, later in pairwise(times))
    return Cost(times[-1] - times[0], usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, silence)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('--only', nargs='*', choices=list(cases(1)), default=list(cases(1)))
    parser.add_argument('--no-functions', action='store_true', help='time the commands alone')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs', 'command_times'))
    options = parser.parse_args()
    folders = {scale: options.work_dir.resolve() / f'x{scale}' for scale in (1, 10)}
    for scale, folder in folders.items():
        if not (folder / 'study.yaml').exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            run(['-c', PREPARE.format(photos=PHOTOS * scale, seconds=SECONDS * scale)], folder)

    rows = [['', 'command, s', 'x10', 'function, s', 'x10', 'CPU s', 'x10', 'peak MB', 'x10', 'longest silence, s']]
    for name in options.only:
        costs, calls = [], []
        for scale, folder in folders.items():
            case = cases(scale)[name]
            costs.append(run(['-m', 'maizedet', *case.words()], folder))
            if called := case.function and not options.no_functions:
                run(['-c', CALL.format(**case._asdict())], folder)
            calls.append(f'{float((folder / "seconds").read_text()):.2f}' if called else '-')
        seconds, cpu_seconds, megabytes, silences = zip(*costs, strict=True)
        cells = [*(f'{value:.2f}' for value in seconds), *calls, *(f'{value:.1f}' for value in cpu_seconds)]
        rows.append([name, *cells, *(f'{value:.0f}' for value in megabytes), f'{max(silences):.1f}'])
        print(*rows[-1], file=sys.stderr)
    print(table(rows))


if __name__ == '__main__':
    main()
