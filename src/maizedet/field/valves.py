"""What drives the valves: GPIO pins, a serial line, a CAN bus or a Python function. Each starts with all shut."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Protocol

from maizedet.core.errors import UserError

from .machine import Machine, machine_library

# Takes a nozzle's number, from 1, and whether its valve is to be open.
ValveFunction = Callable[[int, bool], object]

WRITE_TIMEOUT_SECONDS, LARGEST_STANDARD_ID = 0.05, 0x7FF


class Valves(Protocol):
    def set(self, states: Sequence[bool]) -> None:
        """Called on each change, and in between as a heartbeat."""

    def close(self) -> None:
        """Shuts every valve, whatever was sent before, and lets the device go."""


def _do_all(actions: Iterable[Callable[[], object]]) -> None:
    """One that fails does not keep the rest from being done."""
    with ExitStack() as stack:
        for action in reversed(list(actions)):
            stack.callback(action)


class FunctionValves:
    def __init__(self, function: ValveFunction, count: int) -> None:
        self.function, self.states = function, [False] * count
        self.close()

    def set(self, states: Sequence[bool]) -> None:
        for index, (earlier, is_open) in enumerate(zip(self.states, states, strict=True)):
            if is_open != earlier:
                self.function(index + 1, is_open)
        self.states = list(states)

    def close(self) -> None:
        _do_all(partial(self.function, index + 1, False) for index in range(len(self.states)))


class GpioValves:
    def __init__(self, pins: Sequence[str | None], active_low: bool) -> None:
        device = machine_library('gpiozero').DigitalOutputDevice
        with ExitStack() as stack:
            self.pins = [
                stack.enter_context(device(pin, active_high=not active_low, initial_value=False)) for pin in pins
            ]
            stack.pop_all()

    def set(self, states: Sequence[bool]) -> None:
        for pin, is_open in zip(self.pins, states, strict=True):
            pin.value = is_open

    def close(self) -> None:
        _do_all([*(pin.off for pin in self.pins), *(pin.close for pin in self.pins)])


class SerialValves:
    """Sends lines such as ``V0100``, with a digit for each nozzle."""

    def __init__(self, count: int, port: str, baud: int) -> None:
        self.count = count
        self.port = machine_library('serial').Serial(port, baud, write_timeout=WRITE_TIMEOUT_SECONDS, exclusive=True)
        self.set([False] * count)

    def set(self, states: Sequence[bool]) -> None:
        self.port.write(f'V{"".join("01"[is_open] for is_open in states)}\n'.encode())

    def close(self) -> None:
        _do_all([partial(self.set, [False] * self.count), self.port.close])


class CanValves:
    """Sends 8 bytes, with a bit for each nozzle. The first nozzle's is the lowest of the first byte."""

    def __init__(self, channel: str, can_id: int, interface: str, bitrate: int) -> None:
        self.can, self.can_id = machine_library('can'), can_id
        self.bus = self.can.Bus(channel=channel, interface=interface, bitrate=bitrate, ignore_config=True)
        self.set([])

    def set(self, states: Sequence[bool]) -> None:
        bits = sum(is_open << index for index, is_open in enumerate(states)).to_bytes(8, 'little')
        message = self.can.Message(
            arbitration_id=self.can_id, data=bits, is_extended_id=self.can_id > LARGEST_STANDARD_ID
        )
        self.bus.send(message, timeout=WRITE_TIMEOUT_SECONDS)

    def close(self) -> None:
        _do_all([partial(self.set, []), self.bus.shutdown])


def open_valves(machine: Machine, function: ValveFunction | None) -> Valves:
    """A ``function`` takes the place of the machine file's output."""
    count = len(machine.nozzles)
    if function:
        return FunctionValves(function, count)
    if machine.output == 'python':
        raise UserError("the machine file's output is python, which needs `valves=` from Python, or --dry-run")
    openers: dict[str, Any] = {
        'gpio': partial(GpioValves, [nozzle.pin for nozzle in machine.nozzles]),
        'serial': partial(SerialValves, count),
        'can': CanValves,
    }
    try:
        return openers[machine.output](**machine.connection)
    except UserError:
        raise
    except Exception as error:  # the three libraries' errors share no base class
        raise UserError(f'the {machine.output} output does not open: {error}') from None
