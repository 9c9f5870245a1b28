"""Cameras, streams and serial travel, against fakes, a loopback server and a pseudo-terminal."""

import os
import sys
import threading
import time
from functools import reduce
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from operator import xor
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import maizedet
from drives import events_in, soil_frame
from maizedet import UserError
from maizedet.field.live_travel import SerialTravel, is_serial_port, nmea_speed
from maizedet.runtime.cameras import CaptureClock, LiveCamera, is_camera
from maizedet.runtime.video import read_video
from maizedet.synthetic.drive import write_drive
from row_simulator import PAPERS_CAMERA
from support import needs_posix


@pytest.fixture
def dropping_stream():
    """Serves 40 frames on each of two connections, from ground that is 5 m apart, and then nothing."""
    places = [0, 5]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not places:
                return self.send_error(404)
            start = places.pop(0)
            self.send_response(200)
            self.send_header('Content-Type', 'multipart/x-mixed-replace; boundary=frame')
            self.end_headers()
            for number in range(40):
                picture = cv2.imencode('.jpg', soil_frame(PAPERS_CAMERA, start + number / 200))[1].tobytes()
                self.wfile.write(b'--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n' % len(picture))
                self.wfile.write(picture + b'\r\n')
                time.sleep(0.04)

        def log_message(self, *arguments):
            pass

    with HTTPServer(('127.0.0.1', 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f'http://127.0.0.1:{server.server_port}/video.mjpg', places
        server.shutdown()


def test_a_dropped_stream_reconnects_and_the_ground_between_is_unknown(cli, exported, dropping_stream):
    address, unserved = dropping_stream
    run = cli('track', exported, address, '--reconnect', 1, '--out', 'e.jsonl', '--threads', 1)
    assert (unserved, run.err.count('trying again'), 'leaving out 1 unknown stretch' in run.err) == ([], 2, True)
    assert (run.status, run.err.splitlines()[-1].endswith('stopped sending frames')) == (1, True)


class FakeCapture:
    """Gives 640 x 480 unless it is asked for 1280 x 720, and stamps each frame as 0.03 s old."""

    def __init__(self, source):
        self.settings, FakeCapture.last = {}, self

    def isOpened(self):
        return True

    def set(self, key, value):
        self.settings[key] = value

    def get(self, key):
        return 1000 * self.stamp if key == cv2.CAP_PROP_POS_MSEC else self.settings.get(key, 0)

    def read(self):
        time.sleep(0.002)
        self.stamp = time.perf_counter() - 0.03
        self.first_stamp = getattr(self, 'first_stamp', self.stamp)
        is_wide = self.settings.get(cv2.CAP_PROP_FRAME_WIDTH) == 1280
        return True, np.zeros((720, 1280, 3) if is_wide else (480, 640, 3), np.uint8)

    def release(self):
        pass


def test_a_camera_is_asked_for_its_size_and_rate(monkeypatch):
    monkeypatch.setattr(cv2, 'VideoCapture', FakeCapture)
    assert all(map(is_camera, ('0:1280x720@30', '/dev/video2@15', 'picamera', '/dev/v4l/by-path/pci-0:1.0-video')))
    for camera in (LiveCamera('0:1280x720@30'), LiveCamera(0, (1280, 720), 30)):
        assert next(iter(camera)).pixels.shape == (720, 1280, 3)
        assert FakeCapture.last.settings[cv2.CAP_PROP_FPS] == 30
    with pytest.raises(UserError, match='gives 640 x 480, and not 1000 x 700'):
        next(iter(LiveCamera('0:1000x700')))


def test_a_frames_time_is_that_of_its_capture():
    own, other, bare = CaptureClock(100, False), CaptureClock(100, True), CaptureClock(100, True)
    assert [own.captured(stamp, 100.5) for stamp in (100.1, 100.2)] == [100.1, 100.2]
    stamped = [(0.1, 100.1), (0.2, 100.2), (0.3, 100.5), (0.4, 100.5), (0.5, 100.5)]
    assert [other.captured(*frame) for frame in stamped] == pytest.approx([100.1, 100.2, 100.3, 100.4, 100.5])
    arrivals = [100, 100.001, 100.002, 100.25, 100.3, 100.35, 101, 101.001, 101.25]
    assert [bare.captured(None, one) for one in arrivals] == [*[None] * 3, 100.25, 100.3, 100.35, None, None, 101.25]


def test_a_ribbon_camera_through_a_stand_in_for_picamera2(monkeypatch):
    asked, blue = {}, np.full((48, 64, 3), (255, 0, 0), np.uint8)

    def capture_request():
        time.sleep(0.002)
        metadata = {'SensorTimestamp': int(1e9 * time.perf_counter())}
        return SimpleNamespace(make_array=lambda name: blue, get_metadata=lambda: metadata, release=int)

    methods = {'create_video_configuration': dict, 'configure': asked.update, 'start': int, 'close': int}
    device = SimpleNamespace(capture_request=capture_request, **methods)
    monkeypatch.setitem(sys.modules, 'picamera2', SimpleNamespace(Picamera2=lambda number: device))
    first, second = islice(LiveCamera('picamera:64x48@20'), 2)
    assert asked == {'main': {'size': (64, 48), 'format': 'RGB888'}, 'controls': {'FrameRate': 20}}
    assert (first.pixels[0, 0].tolist(), first.seconds, second.seconds > 0) == ([0, 0, 255], 0, True)


def test_a_restarted_live_run_appends_and_does_not_count_its_first_view_again(exported):
    write_drive(Path('drive'), seconds=2.2, fps=10, speed=1)
    shots, counts = list(read_video(Path('drive/drive.mp4'))), []
    for out, parts in (('whole.jsonl', [shots]), ('restarted.jsonl', [shots[:8], shots[8:]])):
        for part in parts:
            frames = ((time.perf_counter(), shot.pixels[..., ::-1]) for shot in part)
            stand = maizedet.track(exported, frames, camera='drive/camera.yaml', out=out, every_frame=True)
        counts.append(stand.count)
        assert [event.plant for event in events_in(out)] == list(range(1, stand.count + 1))
    assert counts[0] - 2 <= counts[1] <= counts[0] > 3


def sentence(body):
    return f'${body}*{reduce(xor, body.encode()):02X}'


@pytest.mark.parametrize(
    ('line', 'knots'),
    [
        ('$GPRMC,123519,A,4807.038,N,01131.000,E,022.4,084.4,230394,003.1,W*6A', 22.4),
        ('$GPVTG,054.7,T,034.4,M,005.5,N,010.2,K*48', 5.5),
        ('$GPVTG,054.7,T,034.4,M,005.6,N,010.2,K*48', None),
        (sentence('GNRMC,123519,V,,,,,1.0,,230394,,'), None),
        (sentence('GNVTG,,T,,M,0.0,N,0.0,K,N'), None),
        (sentence('GNGGA,123519,4807.038,N,01131.000,E,1,08,0.9,545.4,M,46.9,M,,'), None),
    ],
)
def test_nmea_speed_needs_a_fix_and_a_checksum(line, knots):
    assert nmea_speed(line) == (knots and pytest.approx(knots * 0.514444, rel=1e-5))


@pytest.fixture
def port():
    ours, theirs = os.openpty()
    travel = SerialTravel(os.ttyname(theirs), 9600, 0.002)
    assert is_serial_port(os.ttyname(theirs))
    yield travel, ours
    travel.close()
    os.close(ours)
    os.close(theirs)


@needs_posix
def test_an_encoders_counts_come_over_a_serial_line(port):
    (travel, line), deadline = port, time.perf_counter() + 10
    os.write(line, b'0\r\n')  # the end of a line that began before the port was open
    while travel.at(time.perf_counter()) is None and time.perf_counter() < deadline:
        os.write(line, b'500\r\n\xff\xfe noise\r\n')
        time.sleep(0.03)
    assert travel.at(time.perf_counter()) == 1


@needs_posix
def test_a_speed_is_summed_to_metres_and_silence_is_not_guessed_at(port):
    travel, _ = port
    for second, knots in ((10, 2), (11, 4), (12, 4)):
        travel.add(sentence(f'GNVTG,,T,,M,{knots},N,,K,A'), second)
    assert (travel.at(12.5) - travel.at(10), travel.at(14)) == (pytest.approx((3 + 4 + 2) * 1852 / 3600), None)
