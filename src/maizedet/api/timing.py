"""``maizedet bench``."""

import platform
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike
from maizedet.core.images import encode_jpeg
from maizedet.core.progress import track
from maizedet.labels import Photo
from maizedet.reports.tables import table
from maizedet.runtime import Network, Predictor
from maizedet.runtime.board import conditions
from maizedet.runtime.sources import Frame, frames
from maizedet.synthetic.rows import render_rows
from maizedet.version import __version__

from .detector import Detector

STAGES = ('decode', 'resize', 'network', 'nms')


@dataclass(frozen=True)
class Timing:
    """What ``bench`` measured.

    Args:
        milliseconds: A row for each call, the first one too, and a column for each stage.
        conditions: The model, source, threads, versions and machine, in words.
    """

    milliseconds: np.ndarray
    conditions: dict[str, str]

    @property
    def median(self) -> float:
        """Of a whole call, without the first."""
        return float(np.median(self.milliseconds[1:].sum(axis=1)))

    def __str__(self) -> str:
        calls = np.column_stack((self.milliseconds, self.milliseconds.sum(axis=1)))
        rows = {
            'mean': calls[1:].mean(axis=0),
            'median': np.median(calls[1:], axis=0),
            '95th percentile': np.percentile(calls[1:], 95, axis=0),
            'first call': calls[0],
        }
        cells = [['ms', *STAGES, 'total'], *([name, *(f'{ms:.2f}' for ms in row)] for name, row in rows.items())]
        return '\n'.join([*(f'{name:12} {value}' for name, value in self.conditions.items()), '', table(cells)])


def bench(
    model: PathLike,
    source: PathLike | int | None = None,
    *,
    runs: int = 50,
    score_thr: float | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> Timing:
    """Times each stage from file to boxes, going round the source.

    Args:
        model: A checkpoint, an exported ``.onnx`` file or a zoo name.
        source: A photo, a folder, a video or a camera. By default, one synthetic photo.
        runs: The number of calls after the first.
        score_thr: The lowest score that is reported. By default, the model's own.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
    """
    if runs < 1:
        raise UserError(f'runs is {runs}; it must be at least 1')
    started = time.perf_counter()
    detector = Detector(model, score_thr, device, threads)
    loading = time.perf_counter() - started
    with TemporaryDirectory() as scratch:
        sample = Path(scratch, 'synthetic.jpg')
        if source is None:
            sample.write_bytes(encode_jpeg(render_rows(np.random.default_rng(0))[0]))
        milliseconds = time_stages(detector, _endless(sample if source is None else source), runs)
    libraries = [name for name in ('onnxruntime', 'torch', 'numpy', 'cv2') if sys.modules.get(name)]
    versions = ', '.join(f'{name} {sys.modules[name].__version__}' for name in libraries)
    facts = {
        'model': f'{model}, {detector.info.img_size} px, score {detector.score_thr:g}, loaded in {loading:.2f} s',
        'source': f'{"a synthetic photo" if source is None else source}, {runs} calls after the first',
        'threads': str(detector.network.threads),
        'versions': f'maizedet {__version__}, Python {platform.python_version()}, {versions}',
    }
    return Timing(milliseconds, {**facts, **conditions()})


def latency(network: Network, photos: list[Photo]) -> float:
    """Median milliseconds from decoded pixels to boxes, at the model's own threshold."""
    decoded = [Frame(photo.name, pixels=photo.pixels(network.info.img_size)) for photo in photos[:5]]
    return float(np.median(time_stages(Predictor(network, tile='off'), cycle(decoded), runs=20).sum(axis=1)))


def _endless(source: PathLike | int) -> Iterator[Frame]:
    while True:
        series = frames(source)
        yield from cycle(series) if isinstance(series, list) else series


def time_stages(predictor: Predictor, series: Iterable[Frame], runs: int) -> np.ndarray:
    """Each stage starts on the tick that ended the one before, so together they are all of the wall time."""
    ticks = [time.perf_counter()]
    for frame in track(islice(series, runs + 1), 'timing', runs + 1):
        if predictor.tiles.side_for(frame):  # tiles overlap their stages, so all of it counts as the network's
            prepared = predictor.prepare(frame)
            ticks += [time.perf_counter()] * 2
            predictor.detect_prepared(prepared)
            ticks += [time.perf_counter()] * 2
            continue
        pixels, size = frame.load(predictor.info.img_size)
        ticks.append(time.perf_counter())
        letterbox = predictor.info.letterbox(size)
        pixels = letterbox.apply(pixels)
        ticks.append(time.perf_counter())
        candidates = predictor.network(pixels, predictor.score_thr)
        ticks.append(time.perf_counter())
        predictor.finish(frame.name, candidates, letterbox)
        ticks.append(time.perf_counter())
    return 1000 * np.array([end - start for start, end in pairwise(ticks)]).reshape(-1, len(STAGES))
