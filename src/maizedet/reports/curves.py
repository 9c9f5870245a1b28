"""Training curves, precision-recall curves and the confusion matrix."""

from pathlib import Path
from typing import Any

import numpy as np

from maizedet.metrics.evaluation import RECALLS, Evaluation

from .figures import figure

MOST_LABELLED_CLASSES = 20


def epoch_scale(is_loss: bool) -> dict[str, Any]:
    """An early validation loss can be a thousand times the last."""
    return {'yscale': 'log'} if is_loss else {'ylim': (0, None)}


def draw_training_curves(history: list[dict[str, float | None]], path: Path) -> None:
    panels = {
        'Training losses, and the validation loss': [
            *(name for name in history[0] if name.startswith('loss_')),
            'val_loss',
        ],
        'Validation mAP, by exact IoU': ['mAP50', 'mAP50-95'],
        'Validation precision and recall, at the best F1': ['P', 'R'],
    }
    with figure(path, 1, 3, (14, 4)) as axes:
        for panel, (title, names) in zip(axes, panels.items(), strict=True):
            for name in names:
                rows = [row for row in history if row.get(name) is not None]
                panel.plot([row['epoch'] for row in rows], [row[name] for row in rows], '.-', markersize=3, label=name)
            panel.set(title=title, xlabel='epoch', **epoch_scale('val_loss' in names))
            panel.grid(alpha=0.3)
            panel.legend()


def draw_pr_curves(evaluation: Evaluation, path: Path) -> None:
    with figure(path, 1, 1, (6.5, 5.5)) as (axes,):
        lines, labels = [], []
        for name, precision in evaluation.precision_curves.items():
            lines += axes.plot(RECALLS, precision)
            labels.append(f'{name[:40]}: AP50 {100 * precision.mean():.1f}')
            axes.plot(evaluation.by_class[name]['R'], evaluation.by_class[name]['P'], 'o', color=lines[-1].get_color())
        title = f'Precision and recall at exact IoU 0.5\n(dots: at score {evaluation.score_thr:g})'
        axes.set(title=title, xlabel='recall', ylabel='precision', xlim=(0, 1.01), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
        if len(lines) <= MOST_LABELLED_CLASSES:
            axes.legend(lines, labels, loc='best')


def draw_confusion(evaluation: Evaluation, path: Path) -> None:
    names, counts = [*(name[:40] for name in evaluation.confusion_classes), '(background)'], evaluation.confusion
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(4.5 + 0.4 * len(names), 20)
    with figure(path, 1, 1, (side, side)) as (axes,):
        axes.imshow(shares, cmap='Blues', vmin=0, vmax=1)
        axes.set_xticks(range(len(names)), names, rotation=45, ha='right')
        axes.set_yticks(range(len(names)), names)
        axes.set(
            title=f'Objects at score {evaluation.score_thr:g} and exact IoU 0.5',
            xlabel='found as',
            ylabel='labelled as',
        )
        for row, column in np.argwhere(counts):
            axes.text(
                column,
                row,
                counts[row, column],
                ha='center',
                va='center',
                color='white' if shares[row, column] > 0.5 else 'black',
            )
