"""The ground's motion from the frames, and each way in which the travel can be wrong."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import pytest

from drives import events_in, soil_frame, stored, under_the_camera
from maizedet import Camera, UserError
from maizedet.field.camera import PixelView
from maizedet.field.follower import Follower
from maizedet.field.ground_motion import MetricMotion
from maizedet.field.registration import transformed
from maizedet.field.tracker import Tracker
from maizedet.field.travel import LoggedTravel
from row_simulator import PAPERS_CAMERA, SIZE, Conditions, Sighting, as_result, judge, project
from support import write

FROM_ABOVE = Camera(0.8, 90, 750)
PLANTS = np.column_stack((0.6 + 0.25 * np.arange(16) + 0.02 * np.sin(np.arange(16)), np.full(16, 0.05)))
TIMES = np.arange(45) / 10
MACHINE_PARTS = np.random.default_rng(1).integers(0, 255, (60, 40, 3), np.uint8).repeat(4, 0).repeat(4, 1)


def whole_motion(camera, frames):
    ground, total = MetricMotion(camera.view(*SIZE)), np.eye(3)
    ground.start_at(ground.texture(frames[0]), 0)
    for time, pixels in enumerate(frames[1:], start=1):
        total = ground.measure(ground.texture(pixels), time).motion @ total
    return ground, total


def shaken(camera, poses):
    rng = np.random.default_rng(0)
    return [soil_frame(camera, *pose, shake=rng.normal(0, (0.5, 0, 0))) for pose in poses]


@pytest.mark.parametrize('camera', [PAPERS_CAMERA, FROM_ABOVE, replace(PAPERS_CAMERA, roll_deg=20, yaw_deg=-15)])
@pytest.mark.parametrize('step', [0.08, -0.08])
def test_travel_sway_and_turning_are_measured_though_half_the_picture_is_the_machine(camera, step):
    poses = [(step * n, 0.03 * np.sin(n), 0.02 * n) for n in range(12)]
    frames = shaken(camera, poses)
    for pixels in frames:
        pixels[:, :160] = MACHINE_PARTS
    landmarks = np.array([[1.0, 0], [0, 0.5]])
    moved = transformed(landmarks, whole_motion(camera, frames)[1])
    np.testing.assert_allclose(moved, under_the_camera(landmarks, *poses[-1]), atol=0.02)


def test_a_tilt_that_is_4_degrees_off_is_found_and_does_not_change_the_distance():
    ground, total = whole_motion(
        replace(PAPERS_CAMERA, tilt_deg=49), shaken(PAPERS_CAMERA, [(0.1 * n,) for n in range(21)])
    )
    assert total[0, 2] == pytest.approx(-2, abs=0.01)
    assert ground.mount_error_deg == pytest.approx((-4, 0), abs=0.5)


def test_a_distorting_lens_is_allowed_for():
    camera = replace(FROM_ABOVE, distortion=(-0.15, 0, 0, 0))
    lens = np.array([[250.0, 0, 159.5], [0, 250, 119.5], [0, 0, 1]])
    bending = cv2.initInverseRectificationMap(lens, np.array(camera.distortion), None, lens, (320, 240), cv2.CV_32FC1)
    frames = [cv2.remap(soil_frame(FROM_ABOVE, 0.1 * n), *bending, cv2.INTER_LINEAR) for n in range(11)]
    assert whole_motion(camera, frames)[1][0, 2] == pytest.approx(-1, abs=0.005)


def test_a_machine_that_stands_and_shakes_does_not_drift():
    assert abs(whole_motion(PAPERS_CAMERA, shaken(PAPERS_CAMERA, [(0,)] * 30))[1][:2, 2]).max() < 0.001


@cache
def scene(camera, travel):
    points = project(camera, PLANTS - (travel, 0))
    points = points[((points > 0) & (points < SIZE)).all(axis=1)]
    return soil_frame(camera, travel), as_result(Sighting(0, travel, points, np.full(len(points), 0.9)), camera)


def drive(log=None, spoil=lambda time, frame: frame, camera=PAPERS_CAMERA, view=None, times=TIMES):
    """At 1 m/s. ``spoil`` changes a frame's pixels and detections."""
    follower, events = Follower(Tracker(view or camera.view(*SIZE), 0.25), log), []
    for time in times:
        pixels, result = spoil(time, scene(camera, round(time, 3)))
        events += follower.look(f'{time:.2f}', time, pixels, partial(replace, result))
    return follower, events + follower.finish()


BAD_LOGS = {
    'sticks': lambda time: time - np.clip(time - 1, 0, 1.5),
    'jumps': lambda time: time + 2 * (time > 1.5),
    'is reset': lambda time: time % 2,
    'runs backwards': lambda time: -time,
    'is in feet': lambda time: time / 0.3048,
    'is in centimetres': lambda time: 100 * time,
    'is in kilometres': lambda time: time / 1000,
    'ends early': lambda time: time if time < 2 else None,
}


@pytest.mark.parametrize('fault', BAD_LOGS)
def test_the_frames_take_over_from_a_bad_log(fault, capsys):
    follower, events = drive(BAD_LOGS[fault])
    outcome = judge(PLANTS, events)
    assert (outcome.counts.tolist(), outcome.false, follower.census.unknown) == ([1] * 16, 0, [])
    assert follower.travel_m == pytest.approx(4.4, abs=0.03)
    assert capsys.readouterr().err.count('the frames alone are followed') == 1


def test_a_log_that_agrees_gives_the_scale(capsys):
    follower, _ = drive(lambda time: time, view=replace(PAPERS_CAMERA, height_m=0.315).view(*SIZE))
    assert (follower.travel_m, capsys.readouterr().err) == (pytest.approx(4.4, abs=0.04), '')  # the frames say 4.62


def blank(start, end, keeps_plants=False):
    def spoil(time, frame):
        noise = np.random.default_rng(round(time * 10)).integers(100, 104, frame[0].shape, np.uint8)
        result = frame[1].select(np.full(len(frame[1]), keeps_plants))
        return (noise, result) if start < time < end else frame

    return spoil


def frozen(time, frame):
    return scene(PAPERS_CAMERA, 1.5) if 1.5 < time < 3 else frame


@pytest.mark.parametrize(
    ('log', 'spoil'), [(None, blank(1.95, 2.05)), (lambda time: time, blank(1, 3, keeps_plants=True))]
)
def test_one_bad_frame_or_blurred_soil_with_a_good_log_costs_nothing(log, spoil):
    follower, events = drive(log, spoil)
    assert (judge(PLANTS, events).counts.tolist(), follower.census.unknown) == ([1] * 16, [])


@pytest.mark.parametrize(
    'options',
    [
        {'spoil': blank(1.5, 3)},
        {'spoil': blank(1.5, 3), 'log': lambda time: time},
        {'spoil': blank(1.5, 3, keeps_plants=True), 'log': BAD_LOGS['sticks']},
        {'spoil': frozen},
        {'spoil': frozen, 'log': lambda time: time},
        {'times': TIMES[(TIMES < 1.55) | (TIMES > 2.95)], 'log': lambda time: time},
        {'spoil': blank(1.5, 3), 'view': PixelView(*SIZE)},
    ],
    ids=['blind', 'covered', 'blurred and stuck', 'frozen', 'frozen with a log', 'dropped', 'no camera file'],
)
def test_what_no_witness_covers_is_unknown_and_not_counted(options):
    follower, events = drive(**options)
    (stretch,) = follower.census.unknown
    assert 1.4 < stretch.start_s < stretch.end_s < 3.35
    travels = [float(event.image) for event in events]
    feet = [project(PAPERS_CAMERA, PLANTS - (travel, 0)) for travel in travels]
    named = [int(np.nanargmin(np.hypot(*(foot - event.pixel).T))) for foot, event in zip(feet, events, strict=True)]
    assert len(set(named)) == len(named)
    assert {0, 1, 2, 3, 4, 15} <= set(named) <= {*range(8), 13, 14, 15}
    assert [event.segment for event in events] == [1 + (plant > 8) for plant in named]


def test_a_camera_file_that_looks_the_wrong_way_gives_no_stand():
    follower, events = drive(view=replace(PAPERS_CAMERA, yaw_deg=90).view(*SIZE))
    assert (events, 'yaw_deg' in follower.census.unknown[0].cause) == ([], True)


def test_frames_far_apart_are_counted_without_a_camera_file_and_a_flag_is_no_plant():
    def with_a_flag(time, frame):
        flag = np.array([[[100, 300], [200, 300], [200, 700], [100, 700]]])
        corners = np.concatenate((frame[1].corners, flag))
        return frame[0], replace(
            frame[1], names=['rsj'] * len(corners), scores=np.full(len(corners), 0.9), corners=corners
        )

    times = np.array(
        [0, 0.15, 0.3, 0.6, 0.75, 1.05, 1.2, 1.35, 1.65, 1.8, 2.1, 2.25, 2.4, 2.7, 3, 3.3, 3.6, 3.9, 4.2, 4.4]
    )
    follower, events = drive(None, with_a_flag, FROM_ABOVE, PixelView(*SIZE), times)
    places = [float(event.image) + (360 - event.pixel[1]) * 0.8 / 750 for event in events if event.pixel[0] > 300]
    assert (sorted(places), follower.census.unknown) == (pytest.approx(PLANTS[:, 0], abs=0.01), [])
    assert len(events) == 16


REPLAYED_LOGS = {
    'sticks': lambda time: time - np.clip(time - 6, 0, 3),
    'jumps': lambda time: time + 2 * (time > 6),
    'runs backwards': lambda time: time - 2 * np.clip(time - 6, 0, 3),
    'is in feet': lambda time: time / 0.3048,
    'is in centimetres': lambda time: 100 * time,
    'is a quarter too fast': lambda time: 1.25 * time,
}


@pytest.mark.parametrize('fault', REPLAYED_LOGS)
def test_without_frames_the_plants_expose_a_bad_log(cli, fault):
    plants, results = stored(Conditions(), count=50)
    times = np.arange(400) / 20
    log = write(Path('travel.csv'), ''.join(f'{time},{REPLAYED_LOGS[fault](time)}\n' for time in times))
    run = cli(
        'track', '--detections', results, '--fps', 20, '--travel', log, '--camera', 'camera.yaml', '--out', 'e.jsonl'
    )
    assert (run.status, 'unknown stretch' in run.err) == (1, True)
    events = events_in('e.jsonl')
    if fault.startswith('is'):
        assert len(events) < 15
    else:
        outcome = judge(
            plants, [replace(e, along_m=e.along_m - e.travel_m + e.time_s, travel_m=e.time_s) for e in events]
        )
        assert (outcome.counts.max(), outcome.false, ', 0 gaps' in run.err) == (1, 0, True)
        assert outcome.counts[(plants[:, 0] < 6) | (plants[:, 0] > 11.5)].all()


@pytest.mark.parametrize(
    'text',
    [
        'time_s,distance_m\n0,5\n1,6\n3,6\n4,8\n',
        '\ufeff"Distance (m)", Time (s),note\r\n5,0,a\r\n6,1,\r\n\r\n6,3,\r\n8,4,\r\n,,\r\n',
        '0,5\n1,6\n1,6\n3,6\n4,8',
        'Row 3\n\ntime_ms;distance_cm\n0;500,0\n1000;600\n3000;600\n4000;800',
        '0,0;5,0\n;\n1,0;6\n3;6\n4;8',
        'Time (s)\tmetres\n0\t5\n1\t6\n3\t6\n4\t8',
    ],
)
def test_a_travel_log(text):
    travel = LoggedTravel(write(Path('travel.csv'), text))
    assert [travel(time) for time in (0, 0.5, 2, 3.5, 4.25, 5)] == [5, 5.5, 6, 7, 8.5, None]


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('time_s,distance_ft\n0,0\n1,3', 'line 1: the columns must be called'),
        ('0,0\n2,1\n1,2', 'line 3: the times must rise'),
        ('0,0\n1,0,9', 'line 2: it needs time_s and distance_m'),
        ('0,0\n1,', 'line 2: distance_m is'),
        ('time_s,distance_m\n', 'at least two rows'),
    ],
)
def test_an_unclear_log_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        LoggedTravel(write(Path('travel.csv'), text))
