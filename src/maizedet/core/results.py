"""What was found in one photo, and its form in a results file (JSON Lines)."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .boxes import envelopes, from_corners, polygon_areas, stem_feet
from .errors import UserError
from .postprocess import best_class_mask

FORMAT_VERSION = 1
MAX_LINE_BYTES = 512 * 2**20  # a mosaic with over a million objects
# A predicted side stops a little short of the edge that cuts its object: by about a pixel in 640, and more in a
# large box. These are shares of the photo's or tile's long side, and of the box's own extent.
EDGE_SHARE_OF_PHOTO, EDGE_SHARE_OF_BOX = 1 / 640, 0.01


@dataclass(frozen=True, eq=False)
class Result:
    """One photo's detections, in pixels of the photo with its EXIF orientation applied.

    Args:
        image: The photo's name or path.
        width: The photo's width, or 0 where it is not known.
        height: The photo's height, or 0 where it is not known.
        names: Each detection's class.
        scores: (N,) confidences.
        corners: (N, 4, 2) corners as x and y, in order round each box.
        oriented: Whether the model gives oriented boxes, or None where that is not known.
        time: A video frame's time, in seconds.
        model_score_thr: The threshold that is stored with the model, whichever one gave these detections.
        unfamiliar: Whether the photo is unlike the model's training photos, or None where the model cannot tell.
        tile: The side of the tiles that the photo was taken in, in its own pixels, or None if it was taken whole.
    """

    image: str
    width: int
    height: int
    names: list[str]
    scores: np.ndarray
    corners: np.ndarray
    oriented: bool | None = None
    time: float | None = None
    model_score_thr: float | None = None
    unfamiliar: bool | None = None
    tile: int | None = None

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def boxes(self) -> np.ndarray:
        """(N, 5) as ``(cx, cy, w, h, angle)``: ``w`` is the long side; radians, clockwise, in [-pi/2, pi/2)."""
        return from_corners(self.corners)

    @property
    def cut(self) -> np.ndarray:
        """(N,) whether each box reaches the frame's edge, so that a part of its object may be out of view."""
        if not (self.width and self.height):
            return np.zeros(len(self), bool)
        low, high = np.hsplit(envelopes(self.corners), 2)
        gaps = np.minimum(low, (self.width, self.height) - high)
        least = max(1, EDGE_SHARE_OF_PHOTO * (self.tile or max(self.width, self.height)))
        return (gaps <= np.maximum(least, EDGE_SHARE_OF_BOX * (high - low))).any(axis=1)

    @property
    def ground_points(self) -> np.ndarray:
        """(N, 2) pixels where each stem meets the ground, or the nearest within the frame."""
        points = stem_feet(self.boxes, self.oriented is not False)[0]
        return points.clip(0, (self.width, self.height)) if self.width and self.height else points

    @property
    def leans(self) -> np.ndarray:
        """Degrees by which each stem's top leans to the right on screen."""
        return stem_feet(self.boxes, self.oriented is not False)[1]

    @property
    def is_tilted(self) -> bool:
        """Whether any box has a side that is neither horizontal nor vertical."""
        return bool((abs(np.diff(self.corners, axis=1)).min(axis=2) > 1e-3).any())

    @property
    def is_best_class(self) -> np.ndarray:
        """(N,) false for each detection that gives a second class to the object of a better one."""
        return best_class_mask(self.boxes, self.scores, np.unique(self.names, return_inverse=True)[1])

    def at_threshold(self, score_thr: float) -> 'Result':
        """What ``predict`` gives by default at a threshold: each object once, under its best class.

        Args:
            score_thr: The lowest score that is kept.
        """
        passing = self.select(self.scores >= score_thr)
        return passing.select(passing.is_best_class)

    def select(self, mask: np.ndarray) -> 'Result':
        """A result with some of the detections.

        Args:
            mask: (N,) true for each detection to keep.
        """
        names = [self.names[index] for index in np.flatnonzero(mask)]
        return replace(self, names=names, scores=self.scores[mask], corners=self.corners[mask])

    def to_dict(self, ground_points: bool = False) -> dict[str, Any]:
        """The photo's record in a results file.

        Args:
            ground_points: Adds each detection's ``ground_point`` and ``lean_deg``.
        """
        detections = [
            {'class': name, 'score': score, 'corners': corners}
            for name, score, corners in zip(
                self.names, self.scores.round(7).tolist(), self.corners.round(4).tolist(), strict=True
            )
        ]
        if self.width and self.height:
            for detection, cut in zip(detections, self.cut.tolist(), strict=True):
                detection['cut'] = cut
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
        if self.model_score_thr is not None:
            header['model_score_thr'] = self.model_score_thr
        if self.unfamiliar is not None:
            header['unfamiliar'] = self.unfamiliar
        if self.tile:
            header['tile'] = self.tile
        return {**header, 'format_version': FORMAT_VERSION, 'oriented': self.oriented, 'detections': detections}

    def to_line(self, ground_points: bool = False, **extra: Any) -> bytes:
        """That record as one line of UTF-8 JSON.

        Args:
            ground_points: Adds each detection's ``ground_point`` and ``lean_deg``.
            **extra: Further keys for the record.
        """
        # A file name that is not valid Unicode comes out as a JSON escape.
        return (
            json.dumps({**self.to_dict(ground_points), **extra}, ensure_ascii=False).encode('utf-8', 'backslashreplace')
            + b'\n'
        )

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> 'Result':
        """The result that a record describes.

        Args:
            record: One parsed line of a results file.
        """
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
        threshold = None if record.get('model_score_thr') is None else float(record['model_score_thr'])
        unfamiliar = flag if isinstance(flag := record.get('unfamiliar'), bool) else None
        tile = side if type(side := record.get('tile')) is int else None
        corners, oriented = _uncrossed(corners), record.get('oriented')
        return cls(image, *size, names, scores, corners, oriented, seconds, threshold, unfamiliar, tile)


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
