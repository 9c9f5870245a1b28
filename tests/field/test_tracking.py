import json
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import maizedet
from maizedet import Camera, PlantStream, UserError
from maizedet.field.stand import Stand
from maizedet.field.tracker import Plant, Tracker
from maizedet.field.travel import LoggedTravel, VisualTravel
from maizedet.runtime.video import read_video
from media import film, with_files_up_to
from row_simulator import PAPERS_CAMERA, SIZE, Conditions, judge, project, simulate
from support import on_the_board, write

CAMERA_TEXT = 'height_m: 0.3\ntilt_deg: 45\nfocal_px: 750\n'


def tracked(conditions, count=300, seed=7):
    plants, sightings = simulate(conditions, count, seed)
    tracker = Tracker(conditions.camera.view(*SIZE))
    return tracker, judge(plants, [plant for sighting in sightings for plant in tracker.update(*sighting)])


def stored(conditions, count=30, name='frame_{:05}.jpg', **extra):
    """A results file as another tool would write it, with a stem 40 px tall on each point."""
    plants, sightings = simulate(conditions, count, 3)
    stem, lines = np.array([[-6, -40], [6, -40], [6, 0], [-6, 0]]), []
    for time, _, points, scores in sightings:
        found = [
            {'class': 'rsj', 'score': s, 'corners': (p + stem).tolist(), **extra}
            for p, s in zip(points, scores, strict=True)
        ]
        line = {'image': name.format(round(time * conditions.fps)), 'width': 960, 'height': 720, 'detections': found}
        lines.append(json.dumps(line))
    write(Path('camera.yaml'), CAMERA_TEXT)
    return plants, write(Path('results.jsonl'), '\n'.join(lines))


def events_in(path):
    records = map(json.loads, Path(path).read_text().splitlines())
    return [Plant(**{key: value for key, value in record.items() if key != 'format_version'}) for record in records]


@pytest.mark.parametrize(
    'conditions',
    [
        Conditions(speed=0.5, fps=10),
        Conditions(speed=1.5, fps=10),
        Conditions(stops=True, sway=True, dropped=0.1),
        Conditions(Camera(0.6, 60, 600, 20, (470, 370), (-0.15, 0.03, 0, 0)), speed=1.5),
    ],
)
def test_each_plant_is_reported_once_in_time_and_in_its_place(conditions):
    tracker, outcome = tracked(conditions)
    assert (outcome.counts == 1).mean() >= 0.99
    assert (outcome.counts > 1).mean() < 0.005
    assert outcome.false < 3
    assert np.percentile(outcome.errors, 95) < 0.02
    assert outcome.late.mean() < 0.01
    assert abs(tracker.slip) < 0.03
    assert len(tracker.tracks) < 30


def test_two_boxes_on_one_plant_a_long_stop_and_reversing_give_one_event():
    tracker, events = Tracker(PAPERS_CAMERA.view(*SIZE)), []
    travels = [*np.arange(0, 0.7, 0.05), *[0.7] * 200, *np.arange(0.7, 1.5, 0.05), *np.arange(1.5, 0, -0.05)]
    for frame, travel in enumerate(travels):
        points = project(PAPERS_CAMERA, np.array([[1 - travel, 0], [1.01 - travel, 0.01]]))
        points = points[((points > 0) & (points < SIZE)).all(axis=1)]
        events += tracker.update(frame / 20, travel, points, np.full(len(points), 0.8))
    assert [(event.plant, event.along_m, event.confidence) for event in events + tracker.finish()] == [
        (1, pytest.approx(1, abs=0.011), 0.8)
    ]


def test_nothing_above_the_horizon_becomes_a_plant():
    tracker = Tracker(Camera(0.3, 10, 750).view(*SIZE))
    assert not [event for frame in range(9) for event in tracker.update(frame, 0, np.array([[480.0, 100]]), np.ones(1))]
    assert not tracker.finish()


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
    seen, update = [], Tracker.update

    def watched(self, *arguments):
        seen.append((self.reported, Path('events.jsonl').read_text().count('\n') if self.reported else 0))
        return update(self, *arguments)

    monkeypatch.setattr(Tracker, 'update', watched)
    maizedet.track(detections=results, fps=20, speed=1, camera='camera.yaml', out='events.jsonl')
    assert set(seen) == {(count, count) for count in range(6)}


def test_a_second_run_never_erases_events(cli):
    _, results = stored(Conditions(), count=5)
    words = 'track', '--detections', results, '--fps', 20, '--speed', 1, '--camera', 'camera.yaml', '--out', 'e.jsonl'
    assert cli(*words).status == 0
    first, again = Path('e.jsonl').read_text(), cli(*words)
    assert (again.status, 'never erased' in again.err) == (1, True)
    assert (first.count('\n'), Path('e.jsonl').read_text()) == (5, first)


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


def test_a_wrong_speed_is_noticed(cli):
    _, results = stored(Conditions())
    run = cli('track', '--detections', results, '--fps', 20, '--speed', 1.25, '--camera', 'camera.yaml')
    assert 'the travel differs by +' in run.err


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
    plants = np.array(
        [[plant['along_m'], plant['across_m']] for plant in json.loads((drive / 'plants.json').read_text())]
    )
    outcome = judge(plants, events_in('events.jsonl'))
    assert (outcome.counts.tolist(), outcome.false) == ([1] * len(plants), 0)
    assert outcome.errors.max() < (0.02 if logged else 0.08)
    assert Path('tracked.mp4').exists() != logged


def test_replay_gives_the_very_events_of_direct_tracking(drive, exported):
    shots = islice(read_video(drive / 'drive.mp4'), 30)
    video = film('late.mkv', [shot.pixels for shot in shots], ticks=range(6, 36))  # its timestamps start at 0.3 s
    maizedet.predict(exported, video, score_thr=0.001, all_classes=True, out='all.jsonl')
    options = {'camera': drive / 'camera.yaml', 'travel': drive / 'travel.csv'}
    direct = list(PlantStream(exported, video, **options))
    assert len(direct) > 3
    assert list(PlantStream(detections='all.jsonl', **options)) == direct


def test_a_full_disk_costs_the_annotated_video_but_no_event(drive, exported):
    video = film('short.mkv', [shot.pixels for shot in islice(read_video(drive / 'drive.mp4'), 30)])
    options = '--camera', drive / 'camera.yaml', '--travel', drive / 'travel.csv'
    run = with_files_up_to(100_000, 'track', exported, video, *options, '--out', 'e.jsonl', '--show', 'a.mp4')
    assert (run.returncode, 'a.mp4 could not be written' in run.stderr, Path('a.mp4').exists()) == (1, True, False)
    direct = PlantStream(exported, video, camera=drive / 'camera.yaml', travel=drive / 'travel.csv')
    assert events_in('e.jsonl') == list(direct) != []


def test_ground_without_texture_is_not_guessed_at():
    travel, rng = VisualTravel(PAPERS_CAMERA.view(*SIZE)), np.random.default_rng(0)
    with pytest.raises(UserError, match='could not be followed'):
        for frame in range(60):
            travel(frame / 20, rng.integers(100, 104, (720, 960, 1), np.uint8).repeat(3, axis=2))


@pytest.mark.parametrize(
    'text',
    [
        'time_s,distance_m\n0,5\n1,6\n3,6\n4,8\n',
        '\ufeff"Distance (m)", Time (s),note\r\n5,0,a\r\n6,1,\r\n\r\n6,3,\r\n8,4,\r\n,,\r\n',
        '0,5\n1,6\n3,6\n4,8',
    ],
)
def test_a_travel_log(text):
    travel = LoggedTravel(write(Path('travel.csv'), text))
    assert [travel(time) for time in (0, 0.5, 2, 3.5, 4.25)] == [0, 0.5, 1, 2, 3.5]
    with pytest.raises(UserError, match='covers 0 to 4 s'):
        travel(5)


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('time_ms,distance_mm\n0,0\n1000,900', 'line 1: the columns must be called'),
        ('0,0\n1,90', 'line 2: faster than'),
        ('0,0\n2,1\n1,2', 'line 3: the times must rise'),
        ('0,0\n1,0,9', 'line 2: it needs a time and a distance'),
        ('0,0\n1,', 'line 2: distance_m is'),
        ('time_s,distance_m\n', 'at least two rows'),
    ],
)
def test_an_unclear_log_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        LoggedTravel(write(Path('travel.csv'), text))


@pytest.mark.parametrize(
    'text', ['time_s;distance_m\n0,0;0,0\n2;0,9', '0,0;0,0\n;\n2,0;0,9', 'Time (s)\tmetres\n0\t0\n2\t0.9']
)
def test_a_log_may_come_from_any_countrys_spreadsheet(text):
    assert LoggedTravel(write(Path('travel.csv'), text))(1) == pytest.approx(0.45)


def test_the_stand_has_rows_spacing_and_gaps():
    left, right = [(0.25 * n, -0.3) for n in (0, 1, 2, 5, 6)], [(0.2 * n, 0.3 + 0.01 * n) for n in range(30)]
    stand = Stand.of(right + left, 6)
    assert [(len(row.places), row.gaps) for row in stand.rows] == [(5, [(0.5, 1.25, 2)]), (30, [])]
    assert [row.spacing for row in stand.rows] == pytest.approx([0.25, 0.2])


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
        (['model.onnx', '.'], 'needs a video file or a camera'),
    ],
)
def test_mistakes_get_a_short_message(cli, words, message):
    stored(replace(Conditions(), speed=2), count=2)
    run = cli('track', '--camera', 'camera.yaml', *words)
    assert (run.status, message in run.err) == (1, True)
