"""One model's figures, as text, as a metrics file and as plots."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from maizedet.core.files import atomic_write, stamp
from maizedet.core.progress import log
from maizedet.metrics import Evaluation

from .curves import draw_confusion, draw_pr_curves
from .tables import evaluation_table


def save_metrics(content: dict[str, Any], path: Path, command: str) -> None:
    text = json.dumps({**stamp(command), **content}, indent=2, ensure_ascii=False)
    with atomic_write(path) as file:
        file.write(text.encode('utf-8', 'backslashreplace'))


@dataclass(frozen=True)
class Report:
    """Figures, with the conditions that they hold under. ``report['mAP50']`` reads as METRICS.json does."""

    evaluation: Evaluation
    conditions: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def to_dict(self) -> dict[str, Any]:
        return {**self.evaluation.to_dict(), **self.conditions}

    def __str__(self) -> str:
        facts = self.to_dict()
        lines = [
            f'{facts["split"]} split, {facts["photos"]} {"synthetic " * facts["synthetic"]}photos. Figures in percent.',
            evaluation_table(self.evaluation),
            f'mAP: IoU {facts["iou"]}; {facts["interpolation"]}'
            + (
                f'; scores from {facts["score_floor"]}, the best {facts["max_detections"]} of a photo; '
                f'input {facts["img_size"]} px, padding {facts["margin"]}'
                if 'img_size' in facts
                else ''
            ),
            "P, R and F1: each object's best class, at IoU 0.5 and "
            f'score {facts["score_thr"]:g}, {facts["score_thr_source"]}',
        ]
        rows = self.evaluation.by_class.items()
        if stray := [
            f'{row["false_alarms"]} {name}' for name, row in rows if row['false_alarms'] and not row['objects']
        ]:
            lines.append(f'False alarms of classes with no object here, counted in P and F1 of all: {", ".join(stray)}')
        if self.evaluation.oriented:
            lines.append('ProbIoU: the more lenient overlap that Ultralytics reports; never compare it with exact IoU')
        return '\n'.join(lines)

    def save(self, out: Path | None, plot_folder: Path | None, command: str = 'test') -> None:
        """Writes the metrics file and the plots.

        Args:
            out: The metrics file, if one is wanted.
            plot_folder: Where the plots go. By default, beside ``out``.
            command: The command that the file names as its writer, and that may replace it.
        """
        if out:
            save_metrics(self.to_dict(), out, command)
        prefix = plot_folder / self.conditions['split'] if plot_folder else out.with_suffix('') if out else None
        if prefix:
            draw_pr_curves(self.evaluation, Path(f'{prefix}_pr_curves.png'))
            draw_confusion(self.evaluation, Path(f'{prefix}_confusion.png'))
            log.info(f'plots: {prefix}_pr_curves.png, {prefix}_confusion.png')
