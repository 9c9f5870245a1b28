"""One model's figures, as text, as a metrics file and as plots."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from maizedet.core.errors import counted
from maizedet.core.files import atomic_write, stamp
from maizedet.core.progress import log
from maizedet.metrics import Evaluation
from maizedet.metrics.breakdown import Breakdown
from maizedet.metrics.units import STRETCHES

from .curves import draw_confusion, draw_pr_curves
from .tables import evaluation_table, table

# With fewer, the intervals are wide for that reason alone.
FEW_UNITS = 5
GROUP_FIGURES = ('P', 'R', 'F1', 'mAP50', 'mAP50-95', 'false_alarm_rate')


def save_metrics(content: dict[str, Any], path: Path, command: str) -> None:
    text = json.dumps({**stamp(command), **content}, indent=2, ensure_ascii=False)
    with atomic_write(path) as file:
        file.write(text.encode('utf-8', 'backslashreplace'))


def _percent(value: float | None) -> str:
    return '-' if value is None else f'{100 * value:.1f}'


@dataclass(frozen=True)
class Report:
    """Figures, with the conditions that they hold under. ``report['mAP50']`` reads as METRICS.json does."""

    evaluation: Evaluation
    breakdown: Breakdown
    conditions: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def to_dict(self) -> dict[str, Any]:
        return {**self.evaluation.to_dict(), **self.breakdown.to_dict(), **self.conditions}

    def __str__(self) -> str:
        facts = self.to_dict()
        title = f'{facts["split"]} split, {facts["photos"]} {"synthetic " * facts["synthetic"]}photos'
        threshold = f'score {facts["score_thr"]:g}, {facts["score_thr_source"]}'
        if self.evaluation.overall['objects']:
            lines = [f'{title}. Figures in percent.', evaluation_table(self.evaluation), self._sizes()]
            method = self._method(facts, threshold)
        else:
            lines = [f'{title}, none with a labelled object. Figures in percent.']
            method = [f'Detections count from {threshold}']
        return '\n'.join([*lines, *self._false_alarms(), self._intervals(), *self._groups(), *method])

    def _sizes(self) -> str:
        bands = [
            f'{band} {_percent(row["mAP50"])}, {_percent(row["mAP50-95"])} ({counted(int(row["objects"]), "object")})'
            for band, row in self.breakdown.sizes.items()
            if row['objects']
        ]
        return f'mAP50, mAP50-95 by size: {"; ".join(bands)}'

    def _false_alarms(self) -> list[str]:
        evaluation = self.evaluation
        if not evaluation.backgrounds:
            return ['False-alarm rate: not known, as no photo here is without objects']
        line = (
            f'False-alarm rate: {_percent(evaluation.false_alarm_rate)}, as {evaluation.flagged_backgrounds} of '
            f'{counted(evaluation.backgrounds, "photo")} without objects got a detection'
        )
        rates = evaluation.photo_rates.items()
        by_class = [f'{name} in {row["falsely_flagged"]}' for name, row in rates if row['falsely_flagged']]
        return [f'{line} ({", ".join(by_class)})' if by_class and not evaluation.overall['objects'] else line]

    def _intervals(self) -> str:
        units, intervals = self.breakdown.units, self.breakdown.intervals
        ranges = [
            f'{key.replace("_", " ")} {" to ".join(map(_percent, intervals[key]))}'
            for key in ('mAP50', 'mAP50-95', 'F1', 'false_alarm_rate')
            if key in intervals
        ]
        line = f'95% intervals, from {units}: {", ".join(ranges) or "none"}'
        if units.kind == STRETCHES:
            return f'{line}. They hold for this video alone'
        return f'{line}. So few say little about others' if len(units) < FEW_UNITS else line

    def _groups(self) -> list[str]:
        groups = self.breakdown.groups
        keys = [key for key in GROUP_FIGURES if any(row[key] is not None for row in groups.values())]
        rows = [
            [name, str(row['photos']), str(row['objects']), *(_percent(row[key]) for key in keys)]
            for name, row in groups.items()
        ]
        heading = ['group', 'photos', 'objects', *(key.replace('_', ' ') for key in keys)]
        return [table([heading, *rows])] if rows else []

    def _method(self, facts: dict[str, Any], threshold: str) -> list[str]:
        lines = [
            f'mAP: IoU {facts["iou"]}; {facts["interpolation"]}'
            + (
                f'; scores from {facts["score_floor"]}, the best {facts["max_detections"]} of a photo; '
                f'input {facts["img_size"]} px, padding {facts["margin"]}'
                if 'img_size' in facts
                else ''
            ),
            f"P, R and F1: each object's best class, at IoU 0.5 and {threshold}",
        ]
        rows = self.evaluation.by_class.items()
        if stray := [
            f'{row["false_alarms"]} {name}' for name, row in rows if row['false_alarms'] and not row['objects']
        ]:
            lines.append(f'False alarms of classes with no object here, counted in P and F1 of all: {", ".join(stray)}')
        if self.evaluation.oriented:
            lines.append('ProbIoU: the more lenient overlap that Ultralytics reports; never compare it with exact IoU')
        return lines

    def save(self, out: Path | None, plot_folder: Path | None, command: str = 'test') -> None:
        """Writes the metrics file, and the plots where there are objects.

        Args:
            out: The metrics file, if one is wanted.
            plot_folder: Where the plots go. By default, beside ``out``.
            command: The command that the file names as its writer, and that may replace it.
        """
        if out:
            save_metrics(self.to_dict(), out, command)
        prefix = plot_folder / self.conditions['split'] if plot_folder else out.with_suffix('') if out else None
        if prefix and self.evaluation.overall['objects']:
            draw_pr_curves(self.evaluation, Path(f'{prefix}_pr_curves.png'))
            draw_confusion(self.evaluation, Path(f'{prefix}_confusion.png'))
            log.info(f'plots: {prefix}_pr_curves.png, {prefix}_confusion.png')
