"""A review's page: each likely mistake as it is labelled, beside the model's view."""

from html import escape
from pathlib import Path

import cv2
import numpy as np

from maizedet.core.files import absolute
from maizedet.core.threads import map_in_threads
from maizedet.labels import Photo
from maizedet.labels.grouping import gathered
from maizedet.metrics.suspects import Suspect

from .drawing import outline
from .page import bullets, colour_key, filter_bar, gallery, image_tag, save_page, small_jpeg
from .review_files import Review

SHOWN, LEAST_SHOWN_SCORE, PANEL_SIDE = 500, 0.1, 280
# A panel shows so many times the suspect's size, and at least so many pixels of the photo.
CONTEXT, LEAST_WINDOW = 2.5, 96
MARKED, OTHERS = (255, 0, 200), (0, 230, 255)
KINDS = {
    'missing': ('missing object', 'The model sees {predicted}, and no label fits it.'),
    'wrong_class': ('wrong class', 'Labelled {labelled}; the model sees {predicted}.'),
    'loose': ('loose box', 'The model draws this {labelled} otherwise.'),
    'doubled': ('doubled box', 'Another label lies on this {labelled}.'),
    'unseen': ('not seen by the model', 'Labelled {labelled}; the model sees nothing there.'),
}
STYLE = """
#cards { --card: 340px } code { user-select: all }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 0 4px; color: #555 }
"""


def save_review_page(review: Review, path: Path) -> None:
    shown = [suspect for suspect in review.suspects[:SHOWN] if suspect.score >= LEAST_SHOWN_SCORE]
    ranks = gathered((suspect.photo for suspect in shown), range(len(shown)))

    def cards_of(photo: Photo) -> dict[int, str]:
        pixels = photo.pixels()
        return {rank: _card(review, rank, pixels) for rank in ranks[photo]}

    cards = {rank: card for own in map_in_threads(cards_of, list(ranks), 'drawing') for rank, card in own.items()}
    parts = [
        f'<p>The first {len(shown)} of the {len(review.suspects)} rows in suspects.csv, worst first. The model may be '
        'the one that is wrong, so work down until you agree with most labels.</p>',
        f'<p>{colour_key(MARKED, "the box in question")} {colour_key(OTHERS, "other boxes")}</p>',
        bullets(review.notes),
        filter_bar({'Kind': {kind: title for kind, (title, _) in KINDS.items()}}),
        *gallery(([suspect.kind], cards[rank]) for rank, suspect in enumerate(shown)),
    ]
    save_page(path, 'data review', f'Labels to check in {absolute(review.dataset.root).name}', parts, STYLE)


def _card(review: Review, rank: int, pixels: np.ndarray) -> str:
    suspect = review.suspects[rank]
    photo, view, (title, sentence) = suspect.photo, review.views[suspect.photo], KINDS[suspect.kind]
    labels, predicted = photo.as_result(bool(view.result.oriented)), view.result.at_threshold(view.score_thr)
    panels = (
        image_tag(_panel(pixels, suspect, labels.corners, suspect.corners if suspect.labelled else None), 'the labels'),
        image_tag(_panel(pixels, suspect, predicted.corners, suspect.predicted_corners), "the model's view"),
    )
    label_file = review.label_file(photo)
    return (
        f'<div class="pair"><span>labels</span><span>model ({view.source})</span>{"".join(panels)}</div>'
        f'<figcaption><b>{rank + 1}. {title}, {suspect.score:.2f}.</b> '
        f'{escape(sentence.format(labelled=suspect.labelled, predicted=suspect.predicted))}<br>'
        f'Photo: <code>{escape(photo.name)}</code><br>'
        + (f'Labels: <code>{escape(label_file)}</code>' if label_file else 'It has no label file.')
        + '</figcaption>'
    )


def _panel(pixels: np.ndarray, suspect: Suspect, boxes: np.ndarray, marked: np.ndarray | None) -> bytes:
    """The part of the photo round the suspect."""
    size, low, high = np.array(pixels.shape[1::-1]), suspect.corners.min(axis=0), suspect.corners.max(axis=0)
    window = np.minimum(size, max(CONTEXT * (high - low).max(), LEAST_WINDOW)).astype(int)
    start = ((low + high - window) / 2).clip(0, size - window).astype(int)
    (left, top), (right, bottom), scale = start, start + window, PANEL_SIDE / window.max()
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    shape = np.maximum(1, (window * scale).round().astype(int)).tolist()
    canvas = cv2.resize(pixels[top:bottom, left:right], shape, interpolation=interpolation)
    for ring in boxes:
        outline(canvas, (ring - start) * scale, OTHERS)
    if marked is not None:
        outline(canvas, (marked - start) * scale, MARKED, thickness=2)
    return small_jpeg(canvas)
