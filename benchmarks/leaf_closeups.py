"""Joins `maize-leaf` and `leaf-closeups` into the dataset of the zoo's leaf models.

    python benchmarks/leaf_closeups.py maize-leaf leaf-closeups leaves

A close-up has only its folder's name. A diseased one gets one box over the whole photo, and a healthy one none.
The test split holds only close-ups, so `maizedet test` on it gives the false alarms and the diseased leaves found.
"""

import argparse
import shutil
from pathlib import Path

import yaml

# Of each folder's photos, in the order of their names.
SHARES = {'train': (0, 0.5), 'valid': (0.5, 0.625), 'test': (0.625, 1)}


def join(leaves: Path, closeups: Path, out: Path) -> None:
    shutil.copytree(leaves, out, copy_function=shutil.copyfile)
    names = yaml.safe_load((leaves / 'data.yaml').read_text(encoding='utf-8'))['names']
    for folder in sorted(path for path in closeups.iterdir() if path.is_dir()):
        photos, row = sorted(folder.iterdir()), ''
        if folder.name != 'healthy':
            row = f'{names.index(folder.name)} 0.5 0.5 1 1\n'
        for split, (start, end) in SHARES.items():
            for part in ('images', 'labels'):
                (out / split / part).mkdir(parents=True, exist_ok=True)
            for photo in photos[round(start * len(photos)) : round(end * len(photos))]:
                shutil.copyfile(photo, out / split / 'images' / f'closeup_{photo.name}')
                (out / split / 'labels' / f'closeup_{photo.stem}.txt').write_text(row, encoding='utf-8')
    described = {'train': 'train/images', 'val': 'valid/images', 'test': 'test/images', 'names': names}
    (out / 'data.yaml').write_text(yaml.safe_dump(described), encoding='utf-8')


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ('leaves', 'closeups', 'out'):
        parser.add_argument(name, type=Path)
    join(**vars(parser.parse_args()))
