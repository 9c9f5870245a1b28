"""The machine file: where the nozzles are, how they dose, and what drives them."""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from maizedet.core.errors import UserError
from maizedet.core.parsing import naming, number, read_yaml

from .settings import check_keys, check_range

# Each number's least and greatest value, and its unit.
LIMITS = {
    'valve_delay_s': (0, 1, 'seconds'),
    'camera_delay_s': (0, 1, 'seconds'),
    'dose_length_m': (0.01, 1, 'metres'),
    'min_speed_m_per_s': (0.02, 5, 'metres a second'),
    'frame_timeout_s': (0.05, 2, 'seconds'),
    'along_m': (-10, 10, 'metres'),
    'across_m': (-10, 10, 'metres'),
    'width_m': (0.01, 2, 'metres'),
}
# Each output's settings: those that it needs, and the others with their defaults.
OUTPUTS: dict[str, tuple[list[str], dict[str, Any]]] = {
    'gpio': ([], {'active_low': False}),
    'serial': (['port'], {'baud': 115_200}),
    'can': (['channel', 'can_id'], {'interface': 'socketcan', 'bitrate': 250_000}),
    'python': ([], {}),
}
WHOLE_NUMBERS = {'baud': 10**7, 'bitrate': 10**7, 'can_id': 2**29 - 1}
TRUTHS = {'true': True, 'yes': True, 'false': False, 'no': False}
MOST_NOZZLES = 64


def machine_library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise UserError(
            f'{error}; for pins, serial lines and CAN, run: pip install -r requirements/machine.txt'
        ) from None


@dataclass(frozen=True)
class Nozzle:
    """Where its spray lands, in metres ahead and to the right of the point under the camera, and how wide it is."""

    along_m: float
    across_m: float
    width_m: float = 0.1
    pin: str | None = None


@dataclass(frozen=True)
class Machine:
    nozzles: tuple[Nozzle, ...]
    valve_delay_s: float
    dose_length_m: float
    output: str
    camera_delay_s: float = 0.0
    min_speed_m_per_s: float = 0.1
    frame_timeout_s: float = 0.4
    connection: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> 'Machine':
        with naming(path):
            settings = read_yaml(path)
            if not isinstance(settings, dict):
                raise UserError('a machine file has lines such as "valve_delay_s: 0.03"')
            output = str(settings.get('output', '')).lower()
            if output not in OUTPUTS:
                raise UserError(f'output must be one of {", ".join(OUTPUTS)}')
            needed, defaults = OUTPUTS[output]
            optional = 'camera_delay_s', 'min_speed_m_per_s', 'frame_timeout_s', *defaults
            check_keys(settings, ['output', 'nozzles', 'valve_delay_s', 'dose_length_m', *needed], optional)
            nozzles = _nozzles(settings.pop('nozzles'), needs_pins=output == 'gpio')
            values = {key: _value(key, text) for key, text in settings.items() if key != 'output'}
            connection = {key: values.pop(key, defaults.get(key)) for key in (*needed, *defaults)}
            return cls(nozzles, output=output, connection=connection, **values)


def _nozzles(entries: Any, needs_pins: bool) -> tuple[Nozzle, ...]:
    if not (
        isinstance(entries, list) and 0 < len(entries) <= MOST_NOZZLES and all(type(one) is dict for one in entries)
    ):
        raise UserError(f'nozzles must be a list of 1 to {MOST_NOZZLES}, such as "- {{along_m: -0.3, across_m: 0}}"')
    nozzles: list[Nozzle] = []
    for position, entry in enumerate(entries, start=1):
        with naming(f'nozzle {position}'):
            check_keys(entry, ['along_m', 'across_m', *['pin'] * needs_pins], ['width_m', 'pin'])
            nozzles.append(Nozzle(**{key: _value(key, text) for key, text in entry.items()}))
            if needs_pins and nozzles[-1].pin in [nozzle.pin for nozzle in nozzles[:-1]]:
                raise UserError(f"pin {nozzles[-1].pin} is another nozzle's too")
    return tuple(nozzles)


def _value(key: str, text: Any) -> Any:
    if key in LIMITS:
        return check_range(key, number(text, key), *LIMITS[key])
    if not (isinstance(text, str) and text):
        raise UserError(f'{key} must be one word or number')
    if key == 'active_low':
        if text.lower() not in TRUTHS:
            raise UserError(f'active_low is {text}; it must be true or false')
        return TRUTHS[text.lower()]
    if key in WHOLE_NUMBERS:
        try:
            return check_range(key, int(text, 0), 0, WHOLE_NUMBERS[key], 'whole numbers')
        except ValueError:
            raise UserError(f'{key} is {text}; it must be a whole number, such as 512 or 0x200') from None
    return text
