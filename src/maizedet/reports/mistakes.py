"""Detections beside labels: hits, false alarms and misses."""

import numpy as np

from maizedet.core.letterbox import Letterbox
from maizedet.core.results import Result
from maizedet.labels import Photo
from maizedet.metrics import match_photo

from .drawing import MOST_CAPTIONS, Colour, captioned, outline, with_captions

COLOURS: dict[str, Colour] = {'hit': (0, 255, 90), 'false alarm': (255, 40, 40), 'miss': (255, 230, 0)}
LABEL: Colour = (255, 255, 255)
KEY = 'green: hit, red: false alarm, yellow: miss'


def by_verdict(result: Result, photo: Photo) -> dict[str, Result]:
    """The hits and false alarms at IoU 0.5, and the missed labels, for a result that has been cut at its threshold."""
    match, labels = match_photo(result, photo, bool(result.oriented)), photo.as_result(bool(result.oriented))
    places = np.argsort(np.argsort(-result.scores, kind='stable'))  # a match lists detections by falling score
    hits = match.partners[places] >= 0
    return {
        'hit': result.select(hits),
        'false alarm': result.select(~hits & match.counted[places]),
        'miss': labels.select(~np.isin(np.arange(len(labels)), match.partners)),
    }


def sort_boxes(result: Result, photo: Photo) -> dict[str, np.ndarray]:
    return {verdict: boxes.corners for verdict, boxes in by_verdict(result, photo).items()}


def draw_mistakes(pixels: np.ndarray, result: Result, photo: Photo) -> np.ndarray:
    """The labels in thin white under each verdict's colour. Where captions would hide the photo, hits go without."""
    canvas, scale = np.array(pixels, order='C'), np.divide(pixels.shape[1::-1], photo.header.size)
    groups, labels = by_verdict(result, photo), photo.as_result(bool(result.oriented))
    for ring in labels.corners * scale:
        outline(canvas, ring, LABEL, thickness=max(1, max(canvas.shape) // 900))
    captions = []
    for verdict, boxes in groups.items():
        for ring, name, score in zip(boxes.corners * scale, boxes.names, boxes.scores, strict=True):
            outline(canvas, ring, COLOURS[verdict], thickness=max(2, max(canvas.shape) // 450))
            captions.append((ring, name[:60] + f' {score:.2f}' * (verdict != 'miss'), COLOURS[verdict]))
    if len(captions) > MOST_CAPTIONS:
        del captions[: len(groups['hit'])]
    key = {f'label {len(labels)}': LABEL, **{f'{name} {len(boxes)}': COLOURS[name] for name, boxes in groups.items()}}
    return with_captions(canvas, key, captions if len(captions) <= MOST_CAPTIONS else [])


def draw_panel(pixels: np.ndarray, result: Result, photo: Photo | None, title: str, long_side: int) -> np.ndarray:
    """One model's view of one photo, under its title. Without labels, the boxes are white."""
    letterbox = Letterbox(result.width, result.height, long_side)
    canvas = np.array(letterbox.resize(pixels), order='C')
    groups = sort_boxes(result, photo) if photo else {'predicted': result.corners}
    for verdict, rings in groups.items():
        for ring in rings * letterbox.scale:
            outline(canvas, ring, COLOURS.get(verdict, (255, 255, 255)))
    return captioned(canvas, [title, ', '.join(f'{verdict} {len(rings)}' for verdict, rings in groups.items())])
