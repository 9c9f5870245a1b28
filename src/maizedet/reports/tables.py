"""Tables for a terminal or a log."""

from collections import Counter

from rich.cells import cell_len

from maizedet.labels import LabelledSet
from maizedet.labels.dataset import SPLITS
from maizedet.metrics import Evaluation
from maizedet.zoo import Entry

UNITS = {'objects': '{}', 'duplicates': '{}', 'angle_error': '{:.1f} deg', 'point_error': '{:.1f} px'}


def table(rows: list[list[str]]) -> str:
    """Aligned by the room that text takes on screen, and never cut to fit."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for first, *rest in rows:
        cells = [' ' * (width - cell_len(text)) + text for text, width in zip(rest, widths[1:], strict=True)]
        lines.append('  '.join([first + ' ' * (widths[0] - cell_len(first)), *cells]))
    return '\n'.join(lines)


def _cell(key: str, value: float | None) -> str:
    if value is None:
        return '-'
    return UNITS[key].format(value) if key in UNITS else f'{100 * value:.1f}'


def evaluation_table(evaluation: Evaluation) -> str:
    keys = list(evaluation.overall)
    rows = [('all', evaluation.overall), *evaluation.by_class.items()]
    return table(
        [
            ['class', *(key.replace('_', ' ') for key in keys)],
            *([name, *(_cell(key, row[key]) for key in keys)] for name, row in rows),
        ]
    )


def counts_table(dataset: LabelledSet) -> str:
    """Photos, and objects of each class, by split."""
    splits = {split or 'no split': photos for split in (*SPLITS, None) if (photos := dataset.split(split))}
    objects = [Counter(shape.name for photo in photos for shape in photo.objects) for photos in splits.values()]
    rows = [['(photos)', *(len(photos) for photos in splits.values())]]
    rows += [['(background photos)', *(sum(not photo.shapes for photo in photos) for photos in splits.values())]]
    rows += [[name, *(counts[name] for counts in objects)] for name in dataset.classes]
    return table([['', *splits], *([str(cell) for cell in row] for row in rows)])


def zoo_table(entries: list[Entry]) -> str:
    keys = 'mAP50', 'mAP50-95'
    rows = [
        [entry.name, entry.dataset, *(f'{entry.metrics[key]:.1f}' if key in entry.metrics else '-' for key in keys)]
        for entry in entries
    ]
    return table([['name', 'scored on', *keys], *rows])
