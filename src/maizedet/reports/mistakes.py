"""Detections beside labels: hits, false alarms and misses."""

import numpy as np

from maizedet.core.letterbox import Letterbox
from maizedet.core.results import Result
from maizedet.labels import Photo
from maizedet.metrics import match_photo

from .drawing import captioned, outline

COLOURS = {'hit': (0, 255, 90), 'false alarm': (255, 40, 40), 'miss': (255, 230, 0)}
KEY = 'green: hit, red: false alarm, yellow: miss'


def sort_boxes(result: Result, photo: Photo) -> dict[str, np.ndarray]:
    """Corners by verdict, at IoU 0.5, for a result that has been cut at its threshold."""
    match = match_photo(result, photo, bool(result.oriented))
    corners, hits = result.corners[np.argsort(-result.scores, kind='stable')], match.partners >= 0
    missed = np.delete(photo.as_result(bool(result.oriented)).corners, match.partners[hits], axis=0)
    return {'hit': corners[hits], 'false alarm': corners[~hits & match.counted], 'miss': missed}


def draw_panel(pixels: np.ndarray, result: Result, photo: Photo | None, title: str, long_side: int) -> np.ndarray:
    """One model's view of one photo, under its title. Without labels, the boxes are white."""
    letterbox = Letterbox(result.width, result.height, long_side)
    canvas = np.array(letterbox.resize(pixels), order='C')
    groups = sort_boxes(result, photo) if photo else {'predicted': result.corners}
    for verdict, rings in groups.items():
        for ring in rings * letterbox.scale:
            outline(canvas, ring, COLOURS.get(verdict, (255, 255, 255)))
    return captioned(canvas, [title, ', '.join(f'{verdict} {len(rings)}' for verdict, rings in groups.items())])
