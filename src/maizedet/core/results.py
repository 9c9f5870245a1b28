"""What was found in one photo, and its form in a results file (JSON Lines)."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .boxes import from_corners, polygon_areas, stem_feet
from .errors import UserError

FORMAT_VERSION = 1
SIGNATURE = b'"detections"'
MAX_LINE_BYTES = 64 * 2**20


@dataclass(frozen=True, eq=False)
class Result:
    """Detections in pixels of the upright photo: ``corners`` is (N, 4, 2), with a name and a score for each.

    ``oriented`` says which kind of box the model gives, and is None where that is not known. ``time`` is a
    video frame's, in seconds.
    """

    image: str
    width: int
    height: int
    names: list[str]
    scores: np.ndarray
    corners: np.ndarray
    oriented: bool | None = None
    time: float | None = None

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def boxes(self) -> np.ndarray:
        """(N, 5) as ``(cx, cy, w, h, angle)``: ``w`` is the long side; radians, clockwise, in [-pi/2, pi/2)."""
        return from_corners(self.corners)

    @property
    def ground_points(self) -> np.ndarray:
        """(N, 2) pixels where each stem meets the ground."""
        return stem_feet(self.boxes, self.oriented is not False)[0]

    @property
    def leans(self) -> np.ndarray:
        """Degrees by which each stem's top leans to the right on screen."""
        return stem_feet(self.boxes, self.oriented is not False)[1]

    @property
    def is_tilted(self) -> bool:
        """Whether any box has a side that is neither level nor upright."""
        return bool((abs(np.diff(self.corners, axis=1)).min(axis=2) > 1e-3).any())

    def select(self, mask: np.ndarray) -> 'Result':
        names = [self.names[index] for index in np.flatnonzero(mask)]
        return replace(self, names=names, scores=self.scores[mask], corners=self.corners[mask])

    def to_dict(self, ground_points: bool = False) -> dict[str, Any]:
        detections = [
            {'class': name, 'score': score, 'corners': corners}
            for name, score, corners in zip(
                self.names, self.scores.round(7).tolist(), self.corners.round(4).tolist(), strict=True
            )
        ]
        if self.oriented:
            for detection, box in zip(detections, self.boxes.round(6).tolist(), strict=True):
                detection['box'] = box
        if ground_points:
            feet = zip(self.ground_points.round(4).tolist(), self.leans.round(2).tolist(), strict=True)
            for detection, (point, lean) in zip(detections, feet, strict=True):
                detection.update(ground_point=point, lean_deg=lean)
        header = {'image': self.image, 'width': self.width, 'height': self.height}
        if self.time is not None:
            header['time'] = round(self.time, 6)
        return {**header, 'format_version': FORMAT_VERSION, 'oriented': self.oriented, 'detections': detections}

    def to_line(self, ground_points: bool = False, **extra: Any) -> bytes:
        # A file name that is not valid Unicode comes out as a JSON escape.
        return (
            json.dumps({**self.to_dict(ground_points), **extra}, ensure_ascii=False).encode('utf-8', 'backslashreplace')
            + b'\n'
        )

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> 'Result':
        if record.get('format_version', 1) > FORMAT_VERSION:
            raise ValueError('it was written by a newer maizedet')
        detections = record['detections']
        scores = np.array([item['score'] for item in detections], float).reshape(len(detections))
        corners = np.array([item['corners'] for item in detections], float).reshape(len(detections), 4, 2)
        if not (np.isfinite(scores).all() and (np.abs(corners) < 1e9).all()):
            raise ValueError('a score or corner is not a finite number')
        names = [str(item['class']) for item in detections]
        size = int(record.get('width', 0)), int(record.get('height', 0))
        image, time = record['image'].replace('\\', '/'), record.get('time')
        seconds = float(time) if isinstance(time, int | float) else None  # other tools may use the key for a date
        return cls(image, *size, names, scores, _uncrossed(corners), record.get('oriented'), seconds)


def _uncrossed(corners: np.ndarray) -> np.ndarray:
    """Of the three rings through four corners, the one that does not cross itself encloses the most."""
    rings = corners[:, [[0, 1, 2, 3], [0, 1, 3, 2], [0, 2, 1, 3]]]
    areas = polygon_areas(rings.reshape(-1, 4, 2)).reshape(-1, 3)
    return rings[np.arange(len(rings)), areas.argmax(axis=1)]


def read_results(path: Path) -> Iterator[Result]:
    if not path.is_file():
        raise UserError(f'{path}: no such results file')
    with path.open('rb') as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b''), start=1):
            where = f'{path}, line {number}'
            if len(line) == MAX_LINE_BYTES:
                raise UserError(f'{where}: longer than the limit of {MAX_LINE_BYTES >> 20} MB')
            try:
                if text := line.decode('utf-8-sig').strip():
                    yield Result.from_dict(json.loads(text))
            except UnicodeDecodeError:
                raise UserError(f'{where}: not UTF-8 text; save the file as UTF-8') from None
            except KeyError as error:
                raise UserError(f'{where}: the key {error} is missing') from None
            except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
                raise UserError(f'{where}: not one photo in the results layout ({error})') from None
