"""How many spoiled labels ``data review`` puts in the first tenth of its ranking.

It copies a dataset with axis-aligned boxes, spoils 5% of the labels, and reviews the copy. Any other option is passed
on to ``data review``.
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import maizedet
from maizedet.cli import main as command_line
from maizedet.core.boxes import from_xyxy, to_corners
from maizedet.core.iou import iou_matrix
from maizedet.labels import LabelledSet, Shape
from maizedet.labels.sheet import rectangle
from maizedet.labels.writing import write_dataset

SHARE, KINDS = 0.05, ('missing', 'wrong_class', 'loose', 'doubled')
# A set of one class needs a second for a label to have the wrong one.
OTHER_CLASS = 'other'

Spoiled = dict[str, Any]


def moved(shape: Shape, rng: np.random.Generator, growth: tuple[float, float], shift: float) -> Shape:
    low, high = np.reshape(shape.bounds, (2, 2))
    centre = (low + high) / 2 + (high - low) * rng.uniform(-shift, shift, 2)
    half = (high - low) * rng.uniform(*growth, 2) / 2
    return shape._replace(points=rectangle(*(centre - half).tolist(), *(centre + half).tolist()))


def spoil(dataset: LabelledSet, seed: int) -> tuple[LabelledSet, list[Spoiled]]:
    """The changed dataset, and each change with the box by which a row of the review is known to be about it."""
    rng, records = np.random.default_rng(seed), []
    classes = dataset.classes + [OTHER_CLASS] * (len(dataset.classes) == 1)
    places = [(photo, index) for photo in dataset.photos for index in range(len(photo.shapes))]
    shapes = {photo: [[shape] for shape in photo.shapes] for photo in dataset.photos}
    for turn, place in enumerate(rng.permutation(len(places))[: round(SHARE * len(places))]):
        (photo, index), kind = places[place], KINDS[turn % len(KINDS)]
        shape = photo.shapes[index]
        shapes[photo][index] = changed = {
            'missing': [],
            'wrong_class': [shape._replace(name=str(rng.choice([name for name in classes if name != shape.name])))],
            'loose': [moved(shape, rng, (1.25, 1.75), 0.15)],
            'doubled': [shape, moved(shape, rng, (0.9, 1.1), 0.08)],
        }[kind]
        bounds = (changed or [shape])[0].bounds
        records.append({'image': photo.file.name, 'split': photo.split, 'kind': kind, 'bounds': bounds})
    photos = [replace(photo, shapes=[one for own in shapes[photo] for one in own]) for photo in dataset.photos]
    return replace(dataset, classes=classes, photos=photos), records


def rank_of(record: Spoiled, rows: list[dict[str, Any]]) -> float:
    """That of the first row whose box overlaps the spoiled one by an IoU of a half."""
    target = from_xyxy(np.array([record['bounds']]))
    for rank, row in enumerate(rows):
        if row['image'].endswith(record['image']):
            box = from_xyxy(np.array([[float(row[key]) for key in ('x1', 'y1', 'x2', 'y2')]]))
            if iou_matrix(to_corners(box), target)[0, 0] >= 0.5:
                return rank
    return np.inf


def report(rows: list[dict[str, Any]], records: list[Spoiled], dataset: LabelledSet) -> None:
    """A tenth is counted in labels, as the ranking also has a row for each faint detection."""
    for split in (None, 'train', 'val'):
        photos = dataset.split(split) if split else dataset.photos
        names, tenth = {photo.file.name for photo in photos}, sum(len(photo.objects) for photo in photos) // 10
        first = [row for row in rows if Path(row['image']).name in names][:tenth]
        found = [(one['kind'], rank_of(one, first) < tenth) for one in records if one['image'] in names]
        by_kind = ', '.join(f'{kind} {np.mean([hit for own, hit in found if own == kind]):.0%}' for kind in KINDS)
        print(f'{split or "all"}: {np.mean([hit for _, hit in found]):.1%} of {len(found)} in {tenth} rows; {by_kind}')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('model')
    parser.add_argument('data', type=Path)
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/label_review'))
    options, others = parser.parse_known_args()
    dataset, out = maizedet.read_dataset(options.data), options.work_dir / 'review'
    spoiled, records = spoil(dataset, seed=0)
    if not (copy := options.work_dir / 'spoiled').exists():
        write_dataset(spoiled, 'yolo', copy)
    if status := command_line(['data', 'review', options.model, '--data', str(copy), '--out', str(out), *others]):
        raise SystemExit(status)
    with (out / 'suspects.csv').open(encoding='utf-8-sig', newline='') as file:
        report(list(csv.DictReader(file)), records, dataset)


if __name__ == '__main__':
    main()
