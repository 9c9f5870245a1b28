"""When valves open, on a made-up clock."""

from pathlib import Path

import numpy as np
import pytest

from drives import MACHINE_TEXT, stored
from maizedet import Plant, UserError
from maizedet.field.dosing import Dosing
from maizedet.field.ground_motion import rigid_motion
from maizedet.field.machine import Machine
from row_simulator import Conditions
from support import write


def run(plants, travel=lambda time: time, has_frame=lambda time: True, trusted=lambda time: True, sway=0.0, extra=''):
    """``plants`` are (seconds when reported, along, across). Frames come 20 times a second, and see 0.8 m ahead."""
    dosing, opened, last = Dosing(Machine.load(write(Path('machine.yaml'), MACHINE_TEXT + extra)), 0.8), [], 0
    for tick in range(4000):
        now = tick / 1000
        if tick % 50 == 0 and has_frame(now):
            dosing.step(now, travel(now), rigid_motion(travel(now) - travel(last), sway * (now - last)), trusted(now))
            last = now
        for number, (time, along, across) in enumerate(plants, start=1):
            if round(time * 1000) == tick:
                dosing.add(Plant(number, along, across, time, travel(time), 1, 5))
        opened += [(now, nozzle + 1) for nozzle in np.flatnonzero(dosing.valves_at(now))]
    dosing.cancel('ended')
    return [record['status'] for record in dosing.finished], np.reshape(opened, (-1, 2))


def test_the_spray_is_centred_on_the_plant():
    """At 1 m/s the nozzle is at 1.5 m after 1.7 s. Less the valve's 0.05 s, and 0.03 m to each side."""
    statuses, opened = run([(1, 1.5, 0.08)])
    assert (statuses, set(opened[:, 1])) == (['dosed'], {2})
    assert opened[[0, -1], 0] == pytest.approx([1.62, 1.68], abs=0.002)
    assert run([(1, 1.5, 0.08)], extra='camera_delay_s: 0.1')[1][0, 0] == pytest.approx(1.52, abs=0.002)


def test_the_opening_is_revised_as_the_speed_changes():
    """It slows from 1 to 0.5 m/s at 1.2 s, so the nozzle is at 1.47 m after 2.14 s."""
    _, opened = run([(1, 1.5, 0.08)], lambda time: min(time, 0.6 + time / 2))
    assert opened[[0, -1], 0] == pytest.approx([2.09, 2.21], abs=0.003)


def test_the_nozzle_is_the_one_that_passes_over_the_plant():
    assert set(run([(1, 1.5, 0.08)], sway=0.3)[1][:, 1]) == {1}
    assert run([(1, 1.5, 0.35)])[0] == ['no_nozzle']


def test_a_dose_that_comes_too_late_is_skipped_and_counted():
    statuses, opened = run([(1.7, 1.5, 0.1)])
    assert (statuses, len(opened)) == (['late'], 0)


def test_valves_shut_when_the_machine_stops_and_the_dose_is_not_resumed():
    statuses, opened = run([(1, 1.5, 0.1)], lambda time: min(time / 2, 1.15 + max(0, time - 3) / 2) + 0.51)
    assert (statuses, opened[-1, 0] < 2.35) == (['cut_short'], True)


def test_a_machine_that_stands_over_a_plant_does_not_open():
    assert not len(run([(1, 1.5, 0.1)], lambda time: 1.7 - 1.7 * np.exp(-1.5 * time))[1])


def test_valves_shut_when_frames_stop():
    statuses, opened = run([(1, 1.5, 0.1), (1.1, 1.75, 0.1)], has_frame=lambda time: time < 1.28)
    assert (statuses, opened[-1, 0]) == (['cut_short', 'ended'], pytest.approx(1.25 + 0.4, abs=0.002))


def test_after_a_doubt_valves_stay_shut_until_the_ground_in_view_has_passed():
    plants = [(1, 1.5, 0.1), (1.2, 1.75, 0.1), (1.8, 2.3, 0.1), (2.3, 2.75, 0.1), (2.5, 3, 0.1)]
    statuses, opened = run(plants, trusted=lambda time: not 1.64 < time < 1.99)
    assert statuses == ['cut_short', 'doubted', 'doubted', 'unsafe', 'dosed']
    assert not ((opened[:, 0] >= 1.65) & (opened[:, 0] < 3.1)).any()


def test_the_ground_in_view_at_the_start_may_have_been_dosed_before_a_restart():
    assert run([(0.3, 0.75, 0.1), (0.5, 1, 0.1)])[0] == ['unsafe', 'dosed']


def test_a_plant_that_is_reported_again_after_reversing_gets_no_second_dose():
    statuses, _ = run([(0.5, 1, 0.1), (3, 1, 0.1)], lambda time: np.interp(time, [0, 1.5, 2.5, 4], [0, 1.5, 0, 1.5]))
    assert statuses[0] == 'dosed' != statuses[1]


def test_a_dry_run_logs_each_plant_and_opens_no_output(cli):
    plants, results = stored(Conditions(row_m=0.1), count=8)
    machine = write(Path('machine.yaml'), MACHINE_TEXT.replace('python', 'serial\nport: no-such-port'))
    words = 'track', '--detections', results, '--fps', 20, '--speed', 1, '--camera', 'camera.yaml', '--machine', machine
    run = cli(*words, '--dry-run')
    assert (run.status, 'dry run: 8 doses' in run.err) == (0, True)
    openings = [float(line.split()[6]) for line in run.err.splitlines() if 'nozzle 2 open from' in line]
    assert openings == pytest.approx(plants[:, 0] + 0.2 - 0.03 - 0.05, abs=0.015)
    cli(*words, '--dry-run', '--out', 'e.jsonl')
    assert Path('e_doses.jsonl').read_text().count('"status": "dosed", "nozzle": 2') == 8
    assert 'drive no valve' in cli(*words).err


@pytest.mark.parametrize(
    ('old', 'new', 'message'),
    [
        ('0.05', '50', 'valve_delay_s is 50; it must be from 0 to 1, in seconds'),
        ('dose_length_m', 'dose_m', 'no setting dose_m'),
        ('python', 'relay', 'output must be one of'),
        ('python', 'serial', 'port must be given'),
        ('python', 'can\nchannel: can0\ncan_id: 2A0', 'such as 512 or 0x200'),
        ('python', 'gpio\nactive_low: low', 'true or false'),
        ('along_m: -0.2, across_m: 0.1,', 'across_m: 0.1,', 'nozzle 2: along_m must be given'),
        ('-0.1,', '-0,1,', 'nozzle 1: there is no setting 1'),
        ('  - ', '  # ', 'nozzles must be a list'),
    ],
)
def test_an_unclear_machine_file_is_refused(old, new, message):
    with pytest.raises(UserError, match=f'machine.yaml: .*{message}'):
        Machine.load(write(Path('machine.yaml'), MACHINE_TEXT.replace(old, new)))
