"""What runs on the board: exported models without torch, videos, cameras and timing."""

import json
import threading
import time
import tracemalloc
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

import maizedet
from maizedet import Detector, UserError
from maizedet.runtime import cameras, video
from maizedet.runtime.board import conditions
from support import ROWS_MODEL, on_the_board, save_photo, write


def film(path, frames, fps=10):
    with video.video_writer(Path(path), fps) as add:
        for pixels in frames:
            add(pixels)
    return Path(path)


@pytest.fixture
def photo(sample):
    return cv2.imread(str(next((sample / 'val').glob('*.jpg'))))


class FakeCamera:
    """Sends a frame every 2 ms, whose brightness is its number."""

    def __init__(self, source, frames=250):
        self.sent, self.frames, self.released = 0, frames if source == 0 else 0, threading.Event()
        FakeCamera.last = self

    def isOpened(self):
        return bool(self.frames)

    def read(self):
        time.sleep(0.002)
        self.sent += 1
        return (True, np.full((32, 32, 3), self.sent - 1, np.uint8)) if self.sent <= self.frames else (False, None)

    def get(self, setting):
        return 0

    def release(self):
        self.released.set()


def test_predict_test_and_bench_need_no_torch(exported, sample):
    found = on_the_board('predict', exported, sample / 'val', '--show-dir', 'pictures')
    assert [bool(json.loads(line)['detections']) for line in found.stdout.splitlines()] == [True, True]
    assert on_the_board('test', exported, '--data', sample, '--out', 'metrics.json').returncode == 0
    assert json.loads(Path('metrics.json').read_text())['mAP50'] > 0.9
    assert '95th percentile' in on_the_board('bench', exported, '--runs', 2).stdout


def test_the_board_says_what_it_cannot_do(sample):
    assert 'run `maizedet export` and bring that file' in on_the_board('predict', ROWS_MODEL, sample).stderr
    assert 'only runs exported models' in on_the_board('train', 'pgi_yolo_obb').stderr


def test_a_bad_photo_does_not_stop_the_rest(exported):
    for name in ('a.jpg', 'c.jpg'):
        save_photo(Path('photos', name))
    write(Path('photos/b.jpg'), 'not a photo')
    with pytest.raises(UserError, match=r'1 of 3 photos could not be read:\n.*b.jpg') as raised:
        Detector(exported)('photos')
    assert [result.image for result in raised.value.results] == ['a.jpg', 'c.jpg']


def test_a_video_gives_each_frame_with_its_time(cli, exported, photo):
    film('行 1.MP4', [photo[..., ::-1].copy()] * 3)
    run = cli('predict', exported, '行 1.MP4', '--show-dir', 'pictures')
    lines = [json.loads(line) for line in run.out.splitlines()]
    assert [(line['image'], line['time']) for line in lines] == [(f'行 1.MP4/00000{n}', n / 10) for n in range(3)]
    assert len(lines[0]['detections']) == len(Detector(exported)(photo)[0]) > 0
    assert len(list(Path('pictures').rglob('*.jpg'))) == 3


def test_a_long_video_takes_no_more_memory(exported):
    detector, peaks = Detector(exported), []
    for frames in (4, 40):
        path = film(f'{frames}.mp4', [np.zeros((60, 640, 3), np.uint8)] * frames)
        tracemalloc.start()
        assert sum(1 for _ in detector.stream(path)) == frames
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_a_cut_video_keeps_its_results_and_fails(cli, exported):
    rng = np.random.default_rng(0)
    content = film('whole.avi', rng.integers(0, 255, (30, 32, 320, 3), np.uint8)).read_bytes()
    run = cli('predict', exported, write(Path('cut.avi'), content[: len(content) // 2]), '--out', 'results.jsonl')
    assert (run.status, 'cut short after frame' in run.err) == (1, True)
    assert 5 < len(Path('results.jsonl').read_text().splitlines()) < 25
    assert 'not a video' in cli('predict', exported, write(Path('empty.mp4'), 'nothing')).err


def test_a_slow_reader_gets_the_newest_frame(monkeypatch):
    monkeypatch.setattr(cv2, 'VideoCapture', FakeCamera)
    shots, numbers = cameras.read_camera('0'), []
    for number, _, pixels in islice(shots, 4):
        assert pixels[0, 0, 0] == number
        numbers.append(number)
        while FakeCamera.last.sent < number + 12:
            time.sleep(0.001)
    shots.close()
    assert min(np.diff(numbers)) >= 10
    assert FakeCamera.last.released.wait(5)


def test_a_camera_that_stops_or_never_opens_is_reported(cli, exported, monkeypatch):
    monkeypatch.setattr(cv2, 'VideoCapture', lambda source, *settings: FakeCamera(source, frames=5))
    run = cli('predict', exported, '0', '--out', 'live.jsonl')
    assert (run.status, run.err.splitlines()[-1]) == (1, 'error: camera 0 stopped sending frames')
    kept = Path('live.jsonl').read_text()
    assert 'camera/000004' in kept
    message = cli('predict', exported, 'rtsp://user:secret@camera.invalid/1', '--out', 'live.jsonl').err
    assert ('does not open' in message, 'secret' in message, Path('live.jsonl').read_text()) == (True, False, kept)
    for source in ('0', save_photo(Path('a.jpg'))):
        assert 'cannot be made again' in cli('predict', exported, source, '--out', 'live.jsonl').err
    assert (Path('live.jsonl').read_text(), json.loads(kept.splitlines()[0])['time']) == (kept, 0)


def test_the_stages_are_all_of_the_wall_time(exported, monkeypatch):
    from maizedet.api.timing import time_stages
    from maizedet.runtime.sources import frames

    detector, series = Detector(exported), frames(save_photo(Path('phone.jpg'), (4096, 3072))) * 4
    ticks, clock = [], time.perf_counter
    monkeypatch.setattr(time, 'perf_counter', lambda: ticks.append(clock()) or ticks[-1])
    milliseconds = time_stages(detector, series, 3)
    assert milliseconds.shape == (4, 4)
    assert (milliseconds > 0).all()
    assert milliseconds.sum() == pytest.approx(1000 * (ticks[-1] - ticks[0]))


@pytest.mark.parametrize('threads', [1, 4])
def test_a_timing_states_its_conditions(exported, threads):
    timing = maizedet.bench(exported, runs=2, threads=threads)
    assert timing.conditions['threads'] == str(threads)
    assert all(
        word in str(timing) for word in ('cpu', 'onnxruntime', 'temperature', 'throttling', 'median', 'first call')
    )


def test_a_pis_own_files_are_understood(tmp_path):
    write(tmp_path / 'proc/cpuinfo', 'processor\t: 0\nModel\t\t: Raspberry Pi 5 Model B Rev 1.0\n')
    write(tmp_path / 'sys/class/thermal/thermal_zone0/temp', '81250\n')
    write(tmp_path / 'sys/devices/platform/soc/soc:firmware/get_throttled', '10004\n')
    facts = conditions(tmp_path)
    assert facts['cpu'].startswith('Raspberry Pi 5 Model B')
    assert (facts['temperature'], facts['throttling']) == ('81.2 C', 'throttled now, under-voltage since boot')
