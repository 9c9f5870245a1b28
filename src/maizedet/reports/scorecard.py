"""One model's figures, as text, as a metrics file and as plots."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from maizedet.core.files import atomic_write
from maizedet.core.progress import log
from maizedet.metrics import Evaluation

from .curves import draw_confusion, draw_pr_curves
from .tables import evaluation_table

METRICS_SIGNATURE = b'"mAP50"'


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
                f'; scores from {facts["score_floor"]}; input {facts["img_size"]} px, margin {facts["margin"]}'
                if 'img_size' in facts
                else ''
            ),
            f'P, R and F1: at IoU 0.5 and score {facts["score_thr"]:g}, {facts["score_thr_source"]}',
        ]
        if self.evaluation.oriented:
            lines.append('ProbIoU: the more lenient overlap that Ultralytics reports; never compare it with exact IoU')
        return '\n'.join(lines)

    def save(self, out: Path | None, plot_folder: Path | None) -> None:
        """The plots go beside ``out``, unless they have a folder of their own."""
        if out:
            with atomic_write(out) as file:
                file.write(json.dumps(self.to_dict(), indent=2, ensure_ascii=False).encode('utf-8', 'backslashreplace'))
        prefix = plot_folder / self.conditions['split'] if plot_folder else out.with_suffix('') if out else None
        if prefix:
            draw_pr_curves(self.evaluation, Path(f'{prefix}_pr_curves.png'))
            draw_confusion(self.evaluation, Path(f'{prefix}_confusion.png'))
            log.info(f'plots: {prefix}_pr_curves.png, {prefix}_confusion.png')
