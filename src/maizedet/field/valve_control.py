"""Runs the dosing: on a thread of its own with real valves, or on a recording's own time for a dry run."""

import atexit
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from math import inf
from typing import Any

import numpy as np

from maizedet.core.errors import UserError

from .dosing import Dosing
from .events import Plant
from .valves import Valves

TICK_SECONDS, HEARTBEAT_SECONDS, JOIN_SECONDS = 0.002, 0.1, 1.0
# By default these end or suspend Python at once, with no chance to shut a valve.
ENDING_SIGNALS = 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGTSTP', 'SIGBREAK', 'SIGUSR1', 'SIGUSR2', 'SIGALRM', 'SIGXCPU'


class SimulatedControl:
    """Lets the time pass between a recording's frames as fast as it can, and drives nothing."""

    def __init__(self, dosing: Dosing) -> None:
        self.dosing, self._now = dosing, 0.0

    def step(self, time: float, travel: float, motion: np.ndarray, trusted: bool) -> None:
        while self.dosing.doses and self._now + TICK_SECONDS < time:
            self._now += TICK_SECONDS
            self.dosing.valves_at(self._now)
        self._now = time
        self.dosing.step(time, travel, motion, trusted)

    def add(self, plant: Plant) -> None:
        self.dosing.add(plant)

    def stop(self) -> None:
        self.dosing.cancel('ended')


class LiveControl:
    """The thread alone opens valves, and shuts them however it ends. So a busy or stuck caller leaves none open.

    ``clock`` gives the seconds since the first frame. Until ``stop``, signals that would end the program without
    warning shut the valves first, and then raise ``KeyboardInterrupt``.
    """

    def __init__(self, dosing: Dosing, valves: Valves, clock: Callable[[], float]) -> None:
        self.dosing, self._valves, self._clock = dosing, valves, clock
        self._lock, self._is_stopping = threading.RLock(), False
        self._failure: BaseException | None = None
        self._guards = ExitStack()
        self._thread = threading.Thread(target=self._run, name='valves', daemon=True)
        atexit.register(self.stop)
        self._guards.callback(atexit.unregister, self.stop)
        for number in (getattr(signal, name) for name in ENDING_SIGNALS if hasattr(signal, name)):
            if signal.getsignal(number) == signal.SIG_DFL:
                _set_handler(number, self._on_signal)
                self._guards.callback(_set_handler, number, signal.SIG_DFL)
        self._thread.start()  # only now, so that no valve opens unguarded

    def step(self, time: float, travel: float, motion: np.ndarray, trusted: bool) -> None:
        self._raise_failure()
        with self._lock:
            self.dosing.step(time, travel, motion, trusted)

    def add(self, plant: Plant) -> None:
        with self._lock:
            self.dosing.add(plant)

    def stop(self) -> None:
        self._is_stopping = True
        with self._guards:
            self._thread.join(JOIN_SECONDS)
            if self._thread.is_alive():  # it is stuck in a write
                self._valves.close()
        self.dosing.cancel('ended')
        self._raise_failure()

    def _on_signal(self, number: int, frame: Any) -> None:
        self._is_stopping = True
        raise KeyboardInterrupt

    def _raise_failure(self) -> None:
        if failure := self._failure:
            self._failure = None
            raise UserError(f'the valves could not be driven, and were told to shut: {failure!r}') from failure

    def _run(self) -> None:
        sent, sent_at = None, -inf
        _go_before_other_threads()
        try:
            with ExitStack() as stack:
                stack.callback(self._valves.close)
                while not self._is_stopping:
                    with self._lock:
                        states = self.dosing.valves_at(self._clock())
                    if states != sent or time.perf_counter() - sent_at > HEARTBEAT_SECONDS:
                        self._valves.set(states)
                        sent, sent_at = states, time.perf_counter()
                    time.sleep(TICK_SECONDS)
        except BaseException as error:  # the caller's thread raises it
            self._failure = error


def _go_before_other_threads() -> None:
    """Gives the calling thread alone real-time priority, where Linux allows the user that."""
    if sys.platform == 'linux':
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))


def _set_handler(number: int, handler: Any) -> None:
    with suppress(ValueError):  # only the main thread may
        signal.signal(number, handler)
