"""Travel from a serial line: a wheel encoder's count, or a GNSS receiver's speed."""

import re
import threading
import time
from collections import deque
from contextlib import suppress
from functools import reduce
from math import isfinite
from operator import xor
from pathlib import Path
from typing import Any

import numpy as np

from maizedet.core.errors import UserError

from .machine import machine_library
from .travel import on_the_line

# A receiver may report only once a second.
SILENCE_SECONDS, RETRY_SECONDS = 1.5, 0.5
# Readings are kept this far apart, so that their arrival's jitter does not pass for a change of speed.
READING_SECONDS, KEPT_READINGS, LONGEST_LINE = 0.05, 200, 200
KNOT = 1852 / 3600
SENTENCE = re.compile(r'\$(?P<body>[A-Z]{2}(?P<kind>RMC|VTG),[^*]*)\*(?P<checksum>[0-9A-Fa-f]{2})')


def is_serial_port(name: Any) -> bool:
    return bool(re.fullmatch(r'COM\d+', str(name), re.IGNORECASE)) or Path(name).is_char_device()


def nmea_speed(line: str) -> float | None:
    """Metres a second from a whole RMC or VTG sentence with a valid fix, or else None."""
    sentence = SENTENCE.fullmatch(line)
    if not sentence or reduce(xor, sentence['body'].encode()) != int(sentence['checksum'], 16):
        return None
    fields = sentence['body'].split(',') + [''] * 10
    is_valid, knots = (fields[2] == 'A', fields[7]) if sentence['kind'] == 'RMC' else (fields[9] != 'N', fields[5])
    value = _number(knots)
    return value * KNOT if is_valid and value is not None else None


def _number(text: str) -> float | None:
    try:
        return value if isfinite(value := float(text)) else None
    except ValueError:
        return None


class SerialTravel:
    """Reads the port in a thread until it is closed, and opens it again if it drops out."""

    def __init__(self, port: str, baud: int, metres_per_count: float) -> None:
        self._serial, self._metres_per_count = machine_library('serial'), metres_per_count
        try:
            self._port = self._serial.Serial(port, baud, timeout=0.1)
        except (OSError, ValueError) as error:
            raise UserError(f'the travel port {port} does not open ({error})') from None
        self._readings: deque[tuple[float, float]] = deque(maxlen=KEPT_READINGS)
        self._speed: float | None = None
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)
        self._reader.start()

    def at(self, moment: float) -> float | None:
        """Metres at a ``time.perf_counter``, or None if the port was silent then."""
        with self._lock:
            readings, speed = np.array(self._readings), self._speed
        if len(readings) < 2 or not readings[0, 0] <= moment < readings[-1, 0] + SILENCE_SECONDS:
            return None
        if speed is not None and moment > readings[-1, 0]:
            return float(readings[-1, 1] + speed * (moment - readings[-1, 0]))
        return on_the_line(readings[:, 0], readings[:, 1], moment)

    def close(self) -> None:
        self._stop.set()
        self._reader.join(timeout=1)
        self._port.close()

    def _keep_reading(self) -> None:
        line, is_whole = b'', False  # the port may have opened in the middle of a line
        while not self._stop.is_set():
            try:
                line = line[-LONGEST_LINE:] + self._port.read_until(size=LONGEST_LINE)
            except self._serial.SerialException:
                line, is_whole = b'', False
                self._port.close()
                self._stop.wait(RETRY_SECONDS)
                with suppress(OSError):
                    self._port.open()
            if line.endswith(b'\n'):
                if is_whole:
                    self.add(line.decode('ascii', 'replace').strip(), time.perf_counter())
                line, is_whole = b'', True

    def add(self, line: str, arrival: float) -> None:
        with self._lock:
            last_arrival, distance = self._readings[-1] if self._readings else (arrival - READING_SECONDS, 0.0)
            if self._readings and arrival - last_arrival < READING_SECONDS:
                return
            if (speed := nmea_speed(line)) is not None:
                distance += (speed if self._speed is None else (speed + self._speed) / 2) * (arrival - last_arrival)
                self._speed = speed
            elif (count := _number(line)) is not None:
                distance = count * self._metres_per_count
            else:
                return
            if arrival - last_arrival > SILENCE_SECONDS:
                self._readings.clear()
            self._readings.append((arrival, distance))
