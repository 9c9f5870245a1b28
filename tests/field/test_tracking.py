import json
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

import maizedet
from drives import events_in, stored
from maizedet import Camera, Plant, PlantStream, UserError
from maizedet.field.census import Census
from maizedet.field.rows import row_members
from maizedet.field.stand import Stand
from maizedet.runtime.onnx_network import OnnxNetwork
from maizedet.runtime.video import read_video
from maizedet.synthetic.drive import write_drive
from media import film, with_files_up_to
from row_simulator import PAPERS_CAMERA, SIZE, Conditions, Sighting, follow, judge, project, simulate, true_plants
from support import on_the_board, write

REPLAY = 'track', '--detections', 'results.jsonl', '--fps', 20, '--speed', 1, '--camera', 'camera.yaml'


@pytest.mark.parametrize(
    'conditions',
    [
        Conditions(speed=0.5, fps=10),
        Conditions(speed=1.5, fps=10),
        Conditions(stops=True, sway=True, dropped=0.1),
        Conditions(Camera(0.6, 60, 600, 20, (470, 370), (-0.15, 0.03, 0, 0)), speed=1.5),
        Conditions(replace(PAPERS_CAMERA, roll_deg=180), fps=10),
        Conditions(replace(PAPERS_CAMERA, roll_deg=-75), fps=10),
        Conditions(Camera(0.8, 90, 750), fps=10),
    ],
)
def test_each_plant_is_reported_once_in_time_and_in_its_place(conditions):
    plants, sightings = simulate(conditions, 120, 7)
    follower, events = follow(conditions.camera, sightings)
    outcome = judge(plants, events)
    assert (outcome.counts == 1).mean() >= 0.99
    assert (outcome.counts > 1).mean() < 0.005
    assert outcome.false < 3
    assert np.percentile(outcome.errors, 95) < 0.02
    passed_m = 0.384 if conditions.camera.tilt_deg == 90 else 0  # half of that view lies behind the camera
    assert np.mean([event.travel_m - event.along_m > passed_m for event in events]) < 0.01
    assert not follower.census.unknown
    assert len(follower.census.tracker.tracks) < 30


def sightings_of(places, travels, scores=lambda ahead: 0.8, camera=PAPERS_CAMERA):
    for frame, travel in enumerate(travels):
        ground = np.subtract(places, (travel, 0))
        points, values = project(camera, ground), np.array([scores(ahead) for ahead in ground])
        shown = ((points > 0) & (points < SIZE)).all(axis=1) & (values > 0)
        yield Sighting(frame / 20, travel, points[shown], values[shown])


def test_two_boxes_on_one_plant_a_long_stop_and_reversing_give_one_event():
    travels = [*np.arange(0, 0.7, 0.05), *[0.7] * 200, *np.arange(0.7, 1.5, 0.05), *np.arange(1.5, 0, -0.05)]
    _, events = follow(PAPERS_CAMERA, sightings_of([[1, 0], [1.01, 0.01]], travels))
    assert [(event.plant, event.along_m, event.confidence) for event in events] == [
        (1, pytest.approx(1, abs=0.011), 0.8)
    ]


def test_driving_backwards_gives_each_plant_once():
    places = np.column_stack((-0.25 * np.arange(8), np.full(8, 0.05)))
    _, events = follow(PAPERS_CAMERA, sightings_of(places, -np.arange(0, 3, 0.05)))
    assert [event.along_m for event in events] == pytest.approx(places[:, 0], abs=0.002)


@pytest.mark.parametrize(('score', 'count'), [(0.3, 3), (0.95, 4)])
def test_something_that_is_detected_only_from_near_needs_high_scores(score, count):
    """Standing beside it for 100 frames adds no evidence."""
    travels = [*np.arange(0, 1.3, 0.05), *[1.3] * 100, *np.arange(1.3, 2, 0.05)]
    places = [[1, 0.1], [1.25, 0.1], [1.5, 0.1], [1.6, -0.1]]
    seen = sightings_of(places, travels, lambda ground: 0.95 if ground[1] > 0 else score * (ground[0] < 0.42))
    assert len(follow(PAPERS_CAMERA, seen)[1]) == count


def test_nothing_above_the_horizon_becomes_a_plant():
    sightings = [Sighting(frame, 0, np.array([[480.0, 100]]), np.ones(1)) for frame in range(9)]
    assert not follow(Camera(0.3, 10, 750), sightings)[1]


@pytest.mark.parametrize(('name', 'dropped'), [('frame_{:05}.jpg', 0.15), ('行/{}0.png', 0.15), ('same.jpg', 0)])
def test_stored_results_replay_without_torch(name, dropped):
    plants, results = stored(Conditions(dropped=dropped), name=name)
    run = on_the_board(
        'track', '--detections', results, '--fps', 20, '--speed', 1, '--camera', 'camera.yaml', '--out', 'events.jsonl'
    )
    assert (run.returncode, 'warning' in run.stderr) == (0, False)
    events = events_in('events.jsonl')
    assert judge(plants, events).counts.tolist() == [1] * 30
    assert events == list(PlantStream(detections=results, fps=20, speed=1, camera='camera.yaml'))
    assert Path('events_map.png').is_file()


def test_an_event_is_on_disk_before_the_next_frame_is_read(monkeypatch):
    _, results = stored(Conditions(), count=5)
    seen, add = [], Census.add

    def watched(self, *arguments):
        reported = self.tracker.next_number - 1
        seen.append((reported, Path('events.jsonl').read_text().count('\n') if reported else 0))
        return add(self, *arguments)

    monkeypatch.setattr(Census, 'add', watched)
    maizedet.track(detections=results, fps=20, speed=1, camera='camera.yaml', out='events.jsonl')
    assert set(seen) == {(count, count) for count in range(6)}


VERSION_1 = (
    '{"plant": 1, "along_m": 0.8356, "across_m": 0.05, "time_s": 0.9, "travel_m": 0.4357, "confidence": 0.8949, '
    '"sightings": 17, "format_version": 1}'
)


@pytest.mark.parametrize('ending', ['\n', '', '\r\n\r\n', '\n{"plant": 2, "alo'])
def test_a_run_appends_to_the_events_of_the_first_release(cli, ending):
    stored(Conditions(), count=5)
    run = cli(*REPLAY, '--out', write(Path('e.jsonl'), VERSION_1 + ending))
    assert (run.status, '6 plants in' in run.err, '0 gaps' in run.err) == (0, True, True)
    assert Path('e.jsonl').read_text().startswith(VERSION_1)
    assert [event.plant for event in events_in('e.jsonl')] == [1, 2, 3, 4, 5, 6]
    assert events_in('e.jsonl')[0] == Plant(1, 0.8356, 0.05, 0.9, 0.4357, 0.8949, 17)


def test_a_recording_that_is_tracked_twice_is_counted_once(cli):
    stored(Conditions(), count=5)
    assert cli(*REPLAY, '--out', 'e.jsonl').status == 0
    first, again = Path('e.jsonl').read_text(), cli(*REPLAY, '--out', 'e.jsonl')
    assert (again.status, again.err.startswith('5 plants in'), 'repeated recording' in again.err) == (0, True, True)
    assert (Path('e.jsonl').read_text().startswith(first), len(events_in('e.jsonl'))) == (True, 10)


@pytest.mark.parametrize('backwards', [False, True])
def test_ground_that_moves_in_reverse_is_blamed_on_the_cameras_yaw(cli, backwards):
    stored(Conditions(), count=5)
    log = write(Path('travel.csv'), f'time_s,distance_m\n0,0\n10,{-10 if backwards else 10}\n')
    run = cli('track', '--detections', 'results.jsonl', '--fps', 20, '--travel', log, '--camera', 'camera.yaml')
    assert ('add 180' in run.err) == backwards, run.err


def test_a_run_that_ends_badly_still_gives_its_count_and_map(cli):
    plants, results = stored(Conditions(), count=60)
    write(results, '\n'.join([*results.read_text().splitlines()[:230], '{"image": ']))
    run = cli(*REPLAY, '--out', 'e.jsonl')
    count = len(events_in('e.jsonl'))
    assert (run.status, f'{count} plants in 11.45 m' in run.err, Path('e_map.png').is_file()) == (1, True, True)
    assert count >= (plants[:, 0] < 11.45).sum() > 30


def one_plant(box_at, score=0.9, **extra):
    """Replays a plant 1 m ahead and 0.1 m to the right, whose box is a function of its ground point."""
    lines = []
    for frame in range(19):
        (point,) = project(PAPERS_CAMERA, np.array([[1 - frame / 20, 0.1]]))
        left, top, right, bottom = box_at(*point)
        corners = [[left, top], [right, top], [right, bottom], [left, bottom]]
        found = [{'class': 'rsj', 'score': score, 'corners': corners}] * bool(point[1] > 0)
        lines.append({'image': f'{frame}.jpg', 'width': 960, 'height': 720, 'detections': found, **extra})
    results = write(Path('results.jsonl'), '\n'.join(map(json.dumps, lines)))
    plants = PlantStream(detections=results, fps=20, speed=1, camera=PAPERS_CAMERA)
    return [(round(plant.along_m, 2), round(plant.across_m, 2)) for plant in plants]


def stem(x, y):
    return x - 6, y - 40, x + 6, y


def test_a_cut_box_places_a_plant_only_if_its_foot_is_in_view(capsys):
    assert one_plant(lambda x, y: (x - 6, 0, x + 6, y)) == [(1, 0.1)]
    assert one_plant(lambda x, y: (x - 450, y - 40, min(x + 450, 960), y)) == []
    assert "cut by the frame's bottom or side" in capsys.readouterr().err


def test_replay_takes_the_models_threshold_or_else_says_which(capsys):
    assert one_plant(stem, 0.1, model_score_thr=0.05) == [(1, 0.1)]
    assert one_plant(stem, 0.4, model_score_thr=0.5) == []
    assert not capsys.readouterr().err
    assert one_plant(stem, 0.1) == []
    assert capsys.readouterr().err.count('scores under 0.25 are left out') == 1


def test_a_copy_of_unfinished_results_is_called_incomplete(capsys):
    one_plant(stem, last=False)
    assert 'is incomplete' in capsys.readouterr().err


@pytest.fixture(scope='module')
def drive(tmp_path_factory):
    folder = tmp_path_factory.mktemp('drive') / 'drive'
    maizedet.make_drive(folder, seconds=6, seed=1)
    return folder


@pytest.mark.parametrize('logged', [True, False])
def test_from_a_video_through_an_exported_model_to_events(drive, exported, logged):
    travel = ['--travel', drive / 'travel.csv'] if logged else ['--show', 'tracked.mp4']
    run = on_the_board(
        'track', exported, drive / 'drive.mp4', '--camera', drive / 'camera.yaml', '--out', 'events.jsonl', *travel
    )
    assert 'synthetic drive' in run.stderr
    plants = true_plants(drive)
    outcome = judge(plants, events_in('events.jsonl'))
    assert (outcome.counts.tolist(), outcome.false) == ([1] * len(plants), 0)
    assert outcome.errors.max() < 0.02
    assert Path('tracked.mp4').exists() != logged


def test_replay_gives_the_plants_of_direct_tracking(drive, exported):
    shots = islice(read_video(drive / 'drive.mp4'), 30)
    video = film('late.mkv', [shot.pixels for shot in shots], ticks=range(6, 36))  # its timestamps start at 0.3 s
    maizedet.predict(exported, video, score_thr=0.001, all_classes=True, out='all.jsonl')
    options = {'camera': drive / 'camera.yaml', 'travel': drive / 'travel.csv'}
    direct = list(PlantStream(exported, video, **options))
    assert len(direct) > 3
    replayed = [plant.along_m for plant in PlantStream(detections='all.jsonl', **options)]
    assert replayed[: len(direct)] == pytest.approx([plant.along_m for plant in direct], abs=0.02)


def test_a_straw_beside_a_stop_is_no_plant(exported):
    maizedet.make_drive('short', seconds=3)
    for camera in ('short/camera.yaml', None):
        assert (
            len(list(PlantStream(exported, 'short/drive.mp4', camera=camera))) == len(true_plants(Path('short'))) == 3
        )


def test_skipping_frames_and_ground_loses_no_plant(drive, exported, monkeypatch):
    areas, call = [], OnnxNetwork.__call__
    monkeypatch.setattr(OnnxNetwork, '__call__', lambda *given: areas.append(given[1].size) or call(*given))
    stream = PlantStream(exported, drive / 'drive.mp4', camera=drive / 'camera.yaml')
    assert judge(true_plants(drive), list(stream)).counts.tolist() == [1] * len(true_plants(drive))
    assert sum(areas) < 0.3 * 120 * 256 * 320 * 3


def test_a_folder_is_counted_with_no_camera_file_and_gets_no_metres(cli, drive, exported):
    Path('frames').mkdir()
    for shot in islice(read_video(drive / 'drive.mp4'), 0, 40, 2):
        cv2.imwrite(f'frames/{shot.number}.jpg', shot.pixels[..., ::-1])
    run = cli('track', exported, 'frames', '--out', 'e.jsonl')
    records = list(map(json.loads, Path('e.jsonl').read_text().splitlines()))
    assert (run.status, ' m ' in run.err, Path('e_map.png').exists()) == (0, False, False)
    assert not {'along_m', 'across_m', 'travel_m', 'time_s'} & {key for record in records for key in record}
    travels, plants, named = np.loadtxt(drive / 'travel.csv', delimiter=',', skiprows=1)[:, 1], true_plants(drive), []
    for record in records:
        feet = project(PAPERS_CAMERA, plants - (travels[int(Path(record['image']).stem)], 0))
        distances = np.hypot(*(feet - record['pixel']).T)
        named += [np.nanargmin(distances)] * int(np.nanmin(distances) < 75)
    assert sorted(named) == list(range(len(records)))
    assert len(records) >= (plants[:, 0] < travels[38] + 0.5).sum() > 4
    assert 'give --fps' in cli('track', exported, 'frames', '--camera', drive / 'camera.yaml', '--speed', 1).err


def test_timed_arrays_give_the_events_of_their_video(drive, exported):
    shots = list(islice(read_video(drive / 'drive.mp4'), 30))
    arrays = ((1e9 + shot.seconds, shot.pixels[..., ::-1]) for shot in shots)
    events = list(PlantStream(exported, arrays, camera=PAPERS_CAMERA))
    assert [event.along_m for event in events] == pytest.approx(true_plants(drive)[: len(events), 0], abs=0.02)
    assert (len(events) > 3, events[0].time_s < 1.5, events[0].image[:6]) == (True, True, 'image_')
    with pytest.raises(UserError, match='the times must rise'):
        list(PlantStream(exported, [(2, shots[0].pixels), (1, shots[1].pixels)]))


def test_a_full_disk_costs_the_annotated_video_but_no_event(drive, exported):
    video = film('short.mkv', [shot.pixels for shot in islice(read_video(drive / 'drive.mp4'), 30)])
    options = '--camera', drive / 'camera.yaml', '--travel', drive / 'travel.csv'
    run = with_files_up_to(100_000, 'track', exported, video, *options, '--out', 'e.jsonl', '--show', 'a.mp4')
    assert (run.returncode, 'a.mp4 could not be written' in run.stderr, Path('a.mp4').exists()) == (1, True, False)
    direct = PlantStream(exported, video, camera=drive / 'camera.yaml', travel=drive / 'travel.csv')
    assert events_in('e.jsonl') == list(direct) != []


def test_the_stand_has_rows_spacing_and_gaps_but_none_across_an_unknown_stretch():
    left = [(0.25 * n, -0.3 + 0.0125 * n, 1 + (n > 9)) for n in (0, 1, 2, 5, 6, 20, 21)]
    right = [(0.2 * n, 0.3 + 0.01 * n, 1) for n in range(30)]
    stand = Stand.of(
        [[Plant(1, along, across, 0, 0, 1, 5, segment=segment) for along, across, segment in right + left]], 6
    )
    assert [(len(row.places), row.gaps) for row in stand.rows] == [(7, [(0.5, 1.25, 2)]), (30, [])]
    assert [row.spacing for row in stand.rows] == pytest.approx([0.25, 0.2])


@pytest.mark.parametrize('seed', range(5))
@pytest.mark.parametrize(
    'course', [lambda along: 0 * along, lambda along: -0.3 * along, lambda along: np.sin(along / 3)]
)
def test_rows_are_followed_where_the_machine_drives_at_an_angle_to_them(course, seed):
    rng = np.random.default_rng(seed)
    row, along = (grid.ravel() for grid in np.mgrid[-4:12, 0:12:0.22])
    along = along + rng.normal(0, 0.04, len(row))
    across = 0.45 * row + course(along) + rng.normal(0, 0.015, len(row))
    seen = np.flatnonzero((abs(across) < 0.7) & (rng.random(len(row)) > 0.15))
    seen = seen[np.argsort(along[seen])]
    row, along, across, found = row[seen], along[seen], across[seen], np.zeros(len(seen))
    for number, members in enumerate(row_members(np.column_stack((along, across)))):
        found[members] = number
        assert len(set(row[members])) == 1
    # A row that leaves the view may come back as another.
    are_neighbours = (row[:, None] == row) & (abs(along[:, None] - along) < 1)
    assert (found[:, None] == found)[are_neighbours].all()


@pytest.mark.parametrize(
    ('words', 'message'),
    [
        ([], 'track takes MODEL SOURCE'),
        (['--detections', 'results.jsonl', '--fps', 20], 'need --speed or --travel'),
        (['--detections', 'results.jsonl', '--speed', 1], 'give the frame rate with --fps'),
        (['--detections', 'results.jsonl', '--fps', 20, '--speed', 0], 'the speed is 0'),
        (
            ['--detections', 'results.jsonl', '--fps', 20, '--speed', 1, '--out', 'results.jsonl'],
            'not an earlier output',
        ),
        (['--detections', 'results.jsonl', '--fps', 20, '--speed', 1, '--class', 'RSJ'], 'one of rsj'),
        (['model.onnx', 'results.jsonl'], 'needs a video file, a folder of frames or a camera'),
        (['model.onnx', '.', '--dry-run'], 'need --machine'),
    ],
)
def test_mistakes_get_a_short_message(cli, words, message):
    stored(replace(Conditions(), speed=2), count=2)
    run = cli('track', '--camera', 'camera.yaml', *words)
    assert (run.status, message in run.err) == (1, True)


def test_a_synthetic_drive_still_has_soil_after_30_metres():
    write_drive(Path('far'), seconds=1, fps=2, speed=80)
    first, second = (cv2.Laplacian(shot.pixels, cv2.CV_32F).std() for shot in read_video(Path('far/drive.mp4')))
    assert second == pytest.approx(first, rel=0.25)
