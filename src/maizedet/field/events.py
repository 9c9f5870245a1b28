"""A plant's event, and the file that keeps those of every run."""

import json
import re
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, BinaryIO

from maizedet.core.errors import UserError
from maizedet.core.files import append_whole
from maizedet.core.progress import log

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Plant:
    """One plant's event. Without a camera file it has no metres, and frames without times give it no time.

    Args:
        plant: Its number, from 1.
        along_m: Metres along the travel, from the point under the camera at the first frame.
        across_m: Metres to the right of the camera's path.
        time_s: The time of the frame that confirmed it.
        travel_m: The camera's place along the travel then.
        confidence: The mean score of its sightings, lowered where they were few.
        sightings: The number of frames in which it was detected.
        image: The name of the frame that shows it best.
        pixel: The x and y of its box's centre in that frame.
        segment: Rises after each unknown stretch. Distances hold only between plants of one segment.
    """

    plant: int
    along_m: float | None
    across_m: float | None
    time_s: float | None
    travel_m: float | None
    confidence: float
    sightings: int
    image: str | None = None
    pixel: tuple[float, float] | None = None
    segment: int = 1

    def to_dict(self) -> dict[str, Any]:
        """Its line of an events file, which leaves out what is not known."""
        known = {key: value for key, value in asdict(self).items() if value is not None}
        return {**known, 'format_version': FORMAT_VERSION}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> 'Plant':
        """The event that a record describes.

        Args:
            record: One parsed line of an events file.
        """
        if record.get('format_version', 1) > FORMAT_VERSION:
            raise ValueError('it was written by a newer maizedet')
        values: dict[str, Any] = {field.name: record.get(field.name) for field in fields(cls)}
        values.update(
            {key: float(record[key]) for key in ('along_m', 'across_m', 'travel_m') if values[key] is not None}
        )
        values.update(plant=int(record['plant']), segment=int(record.get('segment', 1)))
        return cls(**{**values, 'pixel': values['pixel'] and tuple(values['pixel'])})


@dataclass(frozen=True)
class UnknownStretch:
    """Where the travel was not known, between two frames. Its plants are neither counted nor missed."""

    first_image: str
    last_image: str
    start_s: float | None
    end_s: float | None
    cause: str

    def __str__(self) -> str:
        if self.start_s is None:
            return f'from {self.first_image} to {self.last_image}: {self.cause}'
        return f'from {self.start_s:.1f} to {self.end_s:.1f} s: {self.cause}'


def is_plant_lines(file: BinaryIO) -> bool:
    return bool(re.match(rb'(\xef\xbb\xbf)?\{"plant": ?\d', file.read(20)))


class EventFile:
    """Appends a new run. ``recording`` tells its source from others, and is None for a live one.

    ``runs`` has the earlier runs' plants by number, but for those of a recording that was tracked again since.
    """

    def __init__(self, path: Path, recording: str | None) -> None:
        self.path, self.recording, self.last_plant = path, recording, 0
        self.runs: dict[int, list[Plant]] = {}
        recordings: dict[int, str | None] = {}
        for run, source, plant in self._read() if path.is_file() else ():
            self.runs.setdefault(run, []).append(plant)
            recordings[run], self.last_plant = source, max(self.last_plant, plant.plant)
        self.run = max(self.runs, default=0) + 1
        latest = {source: run for run, source in (*recordings.items(), (self.run, recording))}
        self.repeated = [run for run, source in recordings.items() if source and latest[source] != run]
        self.runs = {run: plants for run, plants in self.runs.items() if run not in self.repeated}

    def _read(self) -> list[tuple[int, str, Plant]]:
        lines, events = self.path.read_bytes().splitlines(keepends=True), []
        for number, line in enumerate(lines, start=1):
            try:
                if text := line.decode('utf-8-sig').strip():
                    record = json.loads(text)
                    events.append(
                        (int(record.get('run', 1)), str(record.get('recording', '')), Plant.from_dict(record))
                    )
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                if line.endswith(b'\n'):
                    raise UserError(
                        f'{self.path}, line {number}: not a plant event ({error}); choose another name'
                    ) from None
                log.warning(f'{self.path} ends in half a line, as after a power cut; that line is removed')
                with self.path.open('r+b') as file:
                    file.truncate(self.path.stat().st_size - len(line))
                return events
        if lines and not lines[-1].endswith(b'\n'):
            append_whole(self.path, b'\n')
        return events

    def add(self, plant: Plant) -> None:
        source = {'recording': self.recording} if self.recording else {}
        append_whole(self.path, json_line({**plant.to_dict(), 'run': self.run, **source}))


def json_line(record: dict[str, Any]) -> bytes:
    return json.dumps(record).encode() + b'\n'
