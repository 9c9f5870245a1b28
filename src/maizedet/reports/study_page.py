"""A study's report: one HTML file that needs no other, and runs no script."""

from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from maizedet.core.files import atomic_write, starts_with
from maizedet.core.images import encode_jpeg
from maizedet.core.sampling import evenly_spread
from maizedet.labels import Photo
from maizedet.metrics import Evaluation
from maizedet.metrics.evaluation import RECALLS
from maizedet.metrics.running import evaluate_results

from .curves import draw_confusion, epoch_scale
from .figures import figure
from .mistakes import KEY, draw_panel
from .page import image_tag
from .sheets import as_html
from .study_table import Run, StudyTable

FIRST_LINE = '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="generator" content="maizedet">'
SHOWN_PHOTOS, PANEL_SIDE = 4, 400
HEAD = f"""{FIRST_LINE}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 1400px; margin: 2em auto; padding: 0 1em; color: #222 }}
.wide {{ overflow-x: auto }} table {{ border-collapse: collapse; font-size: 13px }}
th, td {{ padding: .3em .5em; border-bottom: 1px solid #ccc; text-align: right; white-space: nowrap }}
td:nth-child(2) {{ white-space: normal }} :is(th, td):nth-child(-n+2) {{ text-align: left }}
img {{ max-width: 100% }} figure {{ display: inline-block; width: 400px; margin: 4px; vertical-align: top }}
</style>"""

Runs = dict[str, list[Run]]
is_study_page = starts_with(FIRST_LINE.encode())


def write_page(title: str, summary: StudyTable, runs: Runs, photos: list[Photo], path: Path) -> None:
    """``photos`` are those of each model's first run. The plots are also left in ``figures``, for a paper."""
    plots = path.with_name('figures')
    first = {
        name: evaluate_results(run.results, photos, [], summary.oriented, run.facts.score_thr)
        for name, (run, *_) in runs.items()
    }
    confusions = []
    for position, (name, evaluation) in enumerate(first.items(), start=1):
        draw_confusion(evaluation, plot := plots / f'confusion_{position}.png')
        picture = image_tag(plot.read_bytes(), name)
        confusions.append(f'<figure><figcaption>{escape(name)}</figcaption>{picture}</figure>')
    parts = [
        f'{HEAD}<title>{escape(title)}</title><h1>{escape(title)}</h1>',
        *map(as_html, filter(None, (summary.rows, summary.fold_rows))),
        *(f'<p>{escape(note)}</p>' for note in summary.notes),
        '<h2>Training</h2><p>Means over the runs. Losses compare only within a family of models and a recipe.</p>',
        image_tag(_draw_training(runs, plots / 'training.png'), 'training curves'),
        '<h2>Precision, recall and latency</h2>',
        image_tag(
            _draw_trade_offs(runs, first, summary.oriented, plots / 'trade_offs.png'), 'precision, recall and latency'
        ),
        '<h2>Confusion</h2><p>The first run of each model.</p>',
        *confusions,
        f"<h2>Detections</h2><p>Evenly spaced photos, with each model's first run at its own threshold; {KEY}.</p>",
        *(_detections(runs, photos, index) for index in evenly_spread(range(len(photos)), SHOWN_PHOTOS)),
    ]
    with atomic_write(path) as file:
        file.write('\n'.join(parts).encode('utf-8', 'backslashreplace'))


def _style(position: int) -> dict[str, Any]:
    return {
        'color': f'C{position % 10}',
        'linestyle': '-' if position < 10 else '--',
        'marker': 'o' if position < 10 else 's',
    }


def _legend(panel: Any, lines: list[Any], runs: Runs) -> None:
    panel.figure.legend(lines, [name[:40] for name in runs], loc='outside right upper')


def _draw_training(runs: Runs, path: Path) -> bytes:
    titles = {
        'loss': 'Training loss',
        'val_loss': 'Validation loss',
        'mAP50-95': 'Validation mAP50-95, on its own boxes',
    }
    with figure(path, 1, 3, (14, 4.5)) as panels:
        for panel, (key, title) in zip(panels, titles.items(), strict=True):
            lines = []
            for position, own in enumerate(runs.values()):
                epochs = [row['epoch'] for row in own[0].history if key in row]
                means = np.mean([[row[key] for row in run.history if key in row] for run in own], axis=0)
                lines += panel.plot(epochs, means, markersize=2.5, **_style(position))
            panel.set(title=title, xlabel='epoch', **epoch_scale('loss' in key))
            panel.grid(alpha=0.3)
        _legend(panel, lines, runs)
    return path.read_bytes()


def _draw_trade_offs(runs: Runs, first: dict[str, Evaluation], oriented: bool, path: Path) -> bytes:
    key, lines = 'oriented ' * oriented + 'mAP50-95', []
    with figure(path, 1, 2, (14, 5)) as (curves, speeds):
        for position, (name, own) in enumerate(runs.items()):
            precision = np.mean(list(first[name].precision_curves.values()), axis=0)
            lines += curves.plot(RECALLS, precision, markevery=25, **_style(position))
            milliseconds = [np.median([run.facts.milliseconds or 0 for run in own])] * len(own)
            speeds.plot(milliseconds, [100 * run.figures[key] for run in own], **_style(position))
        curves.set(title='Mean over classes at IoU 0.5, first run', xlabel='recall', ylabel='precision', ylim=(0, 1.02))
        speeds.set(title='Each run', xlabel='ms a photo', ylabel=key, xlim=(0, None))
        for panel in (curves, speeds):
            panel.grid(alpha=0.3)
        _legend(speeds, lines, runs)
    return path.read_bytes()


def _detections(runs: Runs, photos: list[Photo], index: int) -> str:
    photo, pixels, panels = photos[index], photos[index].pixels(PANEL_SIDE), []
    for name, (run, *_) in runs.items():
        result = run.results[index].at_threshold(run.facts.score_thr or 0)
        panels.append(
            f'<figure>{image_tag(encode_jpeg(draw_panel(pixels, result, photo, name, PANEL_SIDE)), name)}</figure>'
        )
    return f'<h3>{escape(photo.name)}</h3>{"".join(panels)}'
