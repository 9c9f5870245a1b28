"""A survey's page: a map of the plots, their table and a gallery, which one pair of filters narrows."""

from collections.abc import Iterator, Sequence
from html import escape
from math import sqrt
from pathlib import Path

import numpy as np

from maizedet.core.letterbox import Letterbox
from maizedet.core.results import Result
from maizedet.labels.grouping import gathered
from maizedet.labels.plots import Placing
from maizedet.metrics.incidence import Estimate, SurveyedPhoto, proportion

from . import plot_map
from .drawing import class_colour, outline
from .page import bullets, colour_key, filter_bar, gallery, image_tag, save_page, small_jpeg
from .sheets import as_html
from .survey_files import Survey

# The pictures share so many pixels, which keeps the file near 20 MB up to 5,000 photos.
ALL_PIXELS, SMALLEST_SIDE, LARGEST_SIDE = 80_000_000, 96, 400
OTHER_KINDS = {'nothing': '(nothing found)', 'unfamiliar': '(unfamiliar)', 'unreadable': '(unreadable)'}


def picture_side(photos: int) -> int:
    return int(np.clip(sqrt(ALL_PIXELS / photos), SMALLEST_SIDE, LARGEST_SIDE))


def draw_picture(pixels: np.ndarray, result: Result, classes: Sequence[str], side: int) -> bytes:
    """``pixels`` may be a reduced copy of the photo."""
    letterbox = Letterbox(result.width, result.height, min(side, max(result.width, result.height)))
    canvas = np.array(letterbox.resize(pixels), order='C')
    for ring, name in zip(result.corners * letterbox.scale, result.names, strict=True):
        outline(canvas, ring, class_colour(classes.index(name)), thickness=2)
    return small_jpeg(canvas)


def save_survey_page(survey: Survey, placing: Placing, pictures: dict[str, bytes], title: str, path: Path) -> None:
    plot_tags = {name: f'p{position}' for position, name in enumerate(placing.names)}
    class_tags = {name: f'c{position}' for position, name in enumerate(survey.classes)}
    photo_tags = [[plot_tags.get(photo.plot or '', 'unplaced'), *_kinds(photo, class_tags)] for photo in survey.photos]
    row_tags = [[plot_tags[count.plot], class_tags.get(count.name, ''), *OTHER_KINDS] for count in survey.counts]
    filters = {
        'Plot': {**{tag: name for name, tag in plot_tags.items()}, 'unplaced': '(in no plot)'},
        'Class': {**{tag: name for name, tag in class_tags.items()}, **OTHER_KINDS},
    }
    cards = (_card(photo, pictures.get(photo.image), survey.classes) for photo in survey.photos)
    has_map = len(placing.names) > 1 or any(photo.position for photo in survey.photos)
    parts = [
        f'<p>{escape(survey.notes[0])}</p>{filter_bar(filters)}',
        f'<h2>Map</h2>{plot_map.plot_map(placing, survey.photos, photo_tags, _incidences(survey))}' if has_map else '',
        '<h2>Plots</h2><p>The table scrolls within its frame.</p>',
        f'{as_html(survey.rows(), row_tags)}{bullets(survey.notes[1:])}<h2>Photos</h2>',
        *gallery(zip(photo_tags, cards, strict=True)),
    ]
    save_page(path, 'survey', title, parts, f'{plot_map.STYLE}#cards {{ --card: 150px }}', plot_map.SCRIPT * has_map)


def _kinds(photo: SurveyedPhoto, class_tags: dict[str, str]) -> list[str]:
    """An unfamiliar photo is under no class, so that the gallery agrees with the table."""
    if photo.status in OTHER_KINDS:
        return [photo.status]
    return [class_tags[name] for name in photo.objects] or ['nothing'] * (photo.status == 'judged')


def _incidences(survey: Survey) -> dict[str, list[Estimate | None]]:
    judged = [photo for photo in survey.photos if photo.status == 'judged']
    affected = gathered((photo.plot for photo in judged), (bool(photo.objects) for photo in judged))
    return {
        plot: [proportion(sum(affected.get(plot, ())), counts[0].photos), *(count.incidence for count in counts)]
        for plot, counts in gathered((count.plot for count in survey.counts), survey.counts).items()
    }


def _card(photo: SurveyedPhoto, picture: bytes | None, classes: list[str]) -> str:
    def lines() -> Iterator[str]:
        yield escape(photo.image)
        if photo.plot:
            yield f'plot {escape(photo.plot)}'
        if photo.status != 'judged':
            yield f'<b>{photo.status}, so not counted</b>' + f': {escape(photo.reason)}' * bool(photo.reason)
        elif not photo.objects:
            yield 'nothing found'
        for name, times in photo.objects.most_common():
            yield colour_key(class_colour(classes.index(name)), f'{name}: {times}')

    return f'{image_tag(picture, "") if picture else ""}<figcaption>{"<br>".join(lines())}</figcaption>'
