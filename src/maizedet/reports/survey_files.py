"""A survey's outcome, and its forms for a terminal, a spreadsheet and a GIS."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from maizedet.core.errors import counted
from maizedet.core.files import atomic_write, stamp, starts_with
from maizedet.labels.plots import PHONE_ERROR_METRES
from maizedet.metrics.incidence import Estimate, PlotCount, SurveyedPhoto, error_rates, includes_backgrounds
from maizedet.metrics.photo_rates import PhotoRates

from .sheets import Rows, as_csv, save_csv
from .tables import table

COLUMNS = [
    *('plot', 'class', 'photos', 'affected', 'incidence', 'incidence_low', 'incidence_high', 'objects'),
    *('corrected', 'corrected_low', 'corrected_high', 'unfamiliar', 'unreadable'),
]
UNTESTED_ON_BACKGROUNDS = (
    ' The model is not known to have been validated on any photo without objects, such as a healthy plant, so it may '
    'report a class in many of those. Check the photos before you trust these figures.'
)
is_plots_csv = starts_with(as_csv([COLUMNS], []).encode())


@dataclass(frozen=True)
class Survey:
    """``counts`` has a row for each plot and class, and ``notes`` say how to read them.

    ``flags_unfamiliar`` is false where the model could not tell, so that no photo was set apart as such.
    """

    counts: list[PlotCount]
    photos: list[SurveyedPhoto]
    classes: list[str]
    flags_unfamiliar: bool
    notes: list[str]

    def __str__(self) -> str:
        return '\n'.join([table(self.rows()), *self.notes])

    def rows(self) -> Rows:
        """The counts for people to read, under their headings. A column that says nothing is left out."""
        columns = {
            'plot': [count.plot for count in self.counts],
            'class': [count.name for count in self.counts],
            'incidence': [_percentages(count.incidence) for count in self.counts],
            'affected': [f'{count.affected} of {count.photos}' for count in self.counts],
            'corrected': [_percentages(count.corrected) for count in self.counts],
            'objects': [str(count.objects) for count in self.counts],
            'unfamiliar': [str(count.unfamiliar) for count in self.counts],
            'unreadable': [str(count.unreadable) for count in self.counts],
        }
        optional = 'corrected', 'unfamiliar', 'unreadable'
        shown = {key: cells for key, cells in columns.items() if key not in optional or set(cells) - {'0', '-'}}
        return [list(shown), *map(list, zip(*shown.values(), strict=True))]


def _percentages(estimate: Estimate | None) -> str:
    return f'{estimate.value:.0%} ({100 * estimate.low:.0f} to {100 * estimate.high:.0f})' if estimate else '-'


def save_plots_csv(survey: Survey, path: Path) -> None:
    def cells(estimate: Estimate | None) -> list[str]:
        return [f'{share:.4f}' for share in estimate] if estimate else [''] * 3

    rows = [
        [
            *(count.plot, count.name, str(count.photos), str(count.affected), *cells(count.incidence)),
            *(str(count.objects), *cells(count.corrected)),
            *(str(count.unfamiliar) * survey.flags_unfamiliar, str(count.unreadable)),
        ]
        for count in survey.counts
    ]
    save_csv([COLUMNS, *rows], path)


def save_photos_geojson(survey: Survey, path: Path) -> None:
    """A photo without a position has a null geometry, so that it is still in the attribute table."""
    features = [
        {
            'type': 'Feature',
            'geometry': photo.position and {'type': 'Point', 'coordinates': [round(one, 8) for one in photo.position]},
            'properties': {
                **{'image': photo.image, 'plot': photo.plot, 'status': photo.status, 'reason': photo.reason or None},
                'classes': None if photo.status == 'unreadable' else sorted(photo.objects),
                'objects': None if photo.status == 'unreadable' else photo.objects,
            },
        }
        for photo in survey.photos
    ]
    document = {'type': 'FeatureCollection', **stamp('survey'), 'features': features}
    with atomic_write(path) as file:
        file.write(json.dumps(document, ensure_ascii=False).encode('utf-8', 'backslashreplace'))


def survey_notes(
    photos: list[SurveyedPhoto], model: str, score_thr: float | None, rates: PhotoRates, untold: int, doubtful: int
) -> list[str]:
    """The first is what nobody should miss. ``untold`` could not be told from unfamiliar ones."""
    apart = Counter(
        photo.status + f' ({photo.reason})' * bool(photo.reason) for photo in photos if photo.status != 'judged'
    )
    listed = ', '.join(f'{times} {kind}' for kind, times in sorted(apart.items()))
    threshold = '' if score_thr is None else f' with a score from {score_thr:g}'
    notes = [
        f'{len(photos) - apart.total()} of {counted(len(photos), "photo")} judged.'
        + f' Counted apart, as neither affected nor healthy: {listed}.' * bool(apart)
        + UNTESTED_ON_BACKGROUNDS * bool(rates and not includes_backgrounds(rates)),
        f"Incidence is the share of a plot's judged photos in which {model} reports the class{threshold}. It is not "
        "severity: a box is not a lesion's area.",
        'The 95% intervals, in brackets, take each photo to show another plant, chosen at random in its plot.',
    ]
    if any(photo.status == 'unfamiliar' for photo in photos):
        notes.append("Unfamiliar photos are unlike the model's training photos, so its verdict on them is not trusted.")
    if untold:
        notes.append(f'For {counted(untold, "photo")} the model cannot tell whether it was trained on their like.')
    if doubtful:
        notes.append(
            f"Within {PHONE_ERROR_METRES} m of a second plot, and so perhaps in the wrong one, as a phone's position "
            f'is often off by that much: {counted(doubtful, "photo")}.'
        )
    return notes + _correction_notes(rates)


def _correction_notes(rates: PhotoRates) -> list[str]:
    if not rates:
        return ["The model's error rates are not known here, so its misses and false alarms are not corrected for."]
    notes = [
        "The corrected incidence allows for the model's misses and false alarms on its validation photos. It holds as "
        'far as these photos are like those.'
    ] * any(map(error_rates, rates.values()))
    for name, row in rates.items():
        found, holding, flagged, lacking = (
            row.get(key) or 0 for key in ('found', 'photos_with', 'falsely_flagged', 'photos_without')
        )
        notes.append(
            f'{name} was found in {found} of {holding} validation photos with it, and in {flagged} of {lacking} '
            f'without it{"." if error_rates(row) else ", which allows no correction."}'
        )
    return notes
