"""The outputs, on their libraries' mock pins, a pseudo-terminal and a virtual bus, and each way in which a run ends."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import can
import numpy as np
import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory

import maizedet
from drives import MACHINE_TEXT, soil_frame
from maizedet import UserError
from maizedet.field.dosing import Dosing
from maizedet.field.machine import Machine
from maizedet.field.valve_control import LiveControl
from maizedet.field.valves import FunctionValves, open_valves
from row_simulator import PAPERS_CAMERA
from support import needs_posix, write

SMALL_CAMERA = maizedet.Camera(0.3, 45, 250)


def machine(output='python'):
    return Machine.load(write(Path('machine.yaml'), MACHINE_TEXT.replace('python', output)))


def open_the_second_then_close(valves):
    valves.set([False, True])
    valves.close()


@pytest.fixture
def pins(monkeypatch):
    monkeypatch.setattr(Device, 'pin_factory', MockFactory())
    yield Device.pin_factory
    Device.pin_factory.close()


@pytest.mark.parametrize('active_low', [False, True])
def test_gpio(pins, active_low):
    valves = open_valves(machine(f'gpio\nactive_low: {active_low}'), None)
    assert [pins.pin(17).state, pins.pin(27).state] == [active_low] * 2
    valves.set([False, True])
    assert [pins.pin(17).state, pins.pin(27).state] == [active_low, not active_low]
    pins.pin(27).clear_states()
    valves.close()
    assert [state.state for state in pins.pin(27).states][:2] == [not active_low, active_low]


@needs_posix
def test_a_serial_line():
    ours, theirs = os.openpty()
    open_the_second_then_close(open_valves(machine(f'serial\nport: {os.ttyname(theirs)}'), None))
    with os.fdopen(ours, 'rb') as line, os.fdopen(theirs):
        assert [line.readline() for _ in range(3)] == [b'V00\n', b'V01\n', b'V00\n']


def test_can():
    with can.Bus(channel='valves', interface='virtual') as bus:
        open_the_second_then_close(
            open_valves(machine('can\ninterface: virtual\nchannel: valves\ncan_id: 0x200'), None)
        )
        messages = [bus.recv(1) for _ in range(3)]
    assert [(one.arbitration_id, one.is_extended_id, one.data[0]) for one in messages] == [
        (512, False, n) for n in (0, 2, 0)
    ]


def test_an_output_that_does_not_open_gets_a_short_message():
    with pytest.raises(UserError, match='the serial output does not open'):
        open_valves(machine('serial\nport: no-such-port'), None)


class Recorder:
    def __init__(self):
        self.calls, self.opened, self.shut_again = [], threading.Event(), threading.Event()

    def __call__(self, nozzle, is_open):
        self.calls.append((nozzle, is_open))
        if is_open:
            self.opened.set()
        elif self.opened.is_set() and nozzle == 2:
            self.shut_again.set()


def test_the_thread_shuts_a_valve_while_the_caller_is_stuck():
    valve, now = Recorder(), [1.25]
    control = LiveControl(Dosing(machine(), 0.8), FunctionValves(valve, 2), lambda: now[0])
    for frame in range(26):
        control.step(frame / 20, frame / 20, np.eye(3), True)
    control.add(maizedet.Plant(1, 1.5, 0.1, 1.25, 1.25, 1, 5))
    now[0] = 1.63
    assert valve.opened.wait(5)
    now[0] = 1.66  # the dose would go on, but the last frame is 0.41 s old
    assert valve.shut_again.wait(5)
    control.stop()
    assert control.dosing.counts == {'cut_short': 1}
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.fixture
def always_dosing(monkeypatch):
    monkeypatch.setattr(Dosing, 'valves_at', lambda self, now: [False, True])
    machine()


def frames_until(valve, ending):
    yield time.perf_counter(), soil_frame(PAPERS_CAMERA, 0)
    assert valve.opened.wait(5)
    if ending:
        raise ending


@pytest.mark.parametrize('ending', [None, KeyboardInterrupt, SystemExit, MemoryError, UserError])
def test_valves_shut_however_the_frames_end(exported, always_dosing, ending):
    valve = Recorder()
    stream = maizedet.PlantStream(
        exported, frames_until(valve, ending), camera=SMALL_CAMERA, machine='machine.yaml', valves=valve
    )
    with pytest.raises(ending or StopIteration):
        next(iter(stream))
    assert valve.calls == [(1, False), (2, False), (2, True), (1, False), (2, False)]


def test_valves_shut_when_the_events_cannot_be_written(exported, always_dosing, monkeypatch):
    def full_disk(content):
        assert valve.opened.wait(5)
        raise OSError('full')

    valve, plant = Recorder(), maizedet.Plant(1, 1.5, 0.1, 0, 0, 1, 5)
    monkeypatch.setattr('maizedet.field.follower.Follower._search', lambda *given: [plant])
    monkeypatch.setattr('maizedet.api.tracking.write_to_stdout', full_disk)
    with pytest.raises(OSError, match='full'):
        maizedet.track(exported, frames_until(valve, None), camera=SMALL_CAMERA, machine='machine.yaml', valves=valve)
    assert valve.calls[-2:] == [(1, False), (2, False)]


def test_an_output_that_fails_shuts_every_valve_and_ends_the_run(exported, always_dosing):
    def failing(nozzle, is_open):
        valve(nozzle, is_open)
        if valve.opened.is_set() and (is_open or nozzle == 1):
            raise OSError('cable cut')

    valve = Recorder()
    with pytest.raises(UserError, match=r'the valves could not be driven.*cable cut'):
        maizedet.track(exported, frames_until(valve, None), camera=SMALL_CAMERA, machine='machine.yaml', valves=failing)
    assert valve.calls[-1] == (2, False)


def test_a_dry_run_on_live_frames_drives_nothing(exported, always_dosing, pins):
    valve, _ = Recorder(), machine('gpio')
    frames = ((time.perf_counter(), soil_frame(PAPERS_CAMERA, 0)) for _ in range(3))
    maizedet.track(exported, frames, camera=SMALL_CAMERA, machine='machine.yaml', valves=valve, dry_run=True)
    assert (valve.calls, pins.pins) == ([], {})


PROGRAM = """
import sys, types
from maizedet.field.valve_control import LiveControl
from maizedet.field.valves import FunctionValves
dosing = types.SimpleNamespace(valves_at=lambda now: [True], cancel=len)
LiveControl(dosing, FunctionValves(lambda nozzle, is_open: print(is_open, flush=True), 1), float)
sys.stdin.readline()
"""


@needs_posix
@pytest.mark.parametrize('name', ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGTSTP', 'the program forgets to stop'])
def test_valves_shut_on_a_signal_and_at_exit(name):
    defaults = 'import signal\nfor n in 1, 3, 15, signal.SIGTSTP: signal.signal(n, signal.SIG_DFL)\n'
    defaults += 'signal.signal(2, signal.default_int_handler)'  # a shell's background job inherits them as ignored
    pipes = dict.fromkeys(('stdin', 'stdout', 'stderr'), subprocess.PIPE)
    with subprocess.Popen([sys.executable, '-c', defaults + PROGRAM], text=True, **pipes) as process:
        try:
            assert [process.stdout.readline() for _ in range(2)] == ['False\n', 'True\n']
            if name.startswith('SIG'):
                process.send_signal(getattr(signal, name))
                process.wait(20)
            assert process.communicate(timeout=20)[0] == 'False\n'
        finally:
            process.kill()
