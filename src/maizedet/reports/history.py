"""A run's figures, epoch by epoch."""

import csv
import io
from datetime import timedelta
from pathlib import Path

from maizedet.core.files import atomic_write
from maizedet.core.held_files import despite_held_files

Row = dict[str, float | None]


def write_history(history: list[Row], path: Path) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in history for key in row)), lineterminator='\n')
    writer.writeheader()
    for row in history:
        known = {key: value for key, value in row.items() if value is not None}
        writer.writerow({key: format(value, '.3f' if key == 'seconds' else '.6g') for key, value in known.items()})
    with despite_held_files(), atomic_write(path) as file:
        file.write(text.getvalue().encode())


def epoch_line(history: list[Row], epochs: int) -> str:
    """The latest epoch, and the time left at the pace of the last three."""
    row, recent = history[-1], [past['seconds'] or 0 for past in history[-3:]]
    left = timedelta(seconds=round(sum(recent) / len(recent) * (epochs - len(history))))
    shown = [name for name in ('P', 'R', 'mAP50', 'mAP50-95') if row.get(name) is not None]
    figures = ''.join(f'  {name} {100 * (row[name] or 0):.1f}' for name in shown)
    return f'epoch {row["epoch"]}/{epochs}  loss {row["loss"]:.3f}{figures}  {row["seconds"]:.1f} s, {left} left'
