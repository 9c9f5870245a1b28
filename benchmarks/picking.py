"""Whether the frames that ``data pick`` or another rule chooses train a better model than random ones.

Every run takes the same number of steps, so only its photos differ. Finished runs are kept, and not trained again.
"""

import argparse
import csv
import logging
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import maizedet
from maizedet.api.picking import pick_data
from maizedet.labels import Photo
from picking_rules import by_doubt, by_variety

EPOCHS = 4
ARMS = ('random', 'twice_random', 'pick', 'variety', 'random_then_doubt')
# A detector of other things, and AdamW, let so short a run learn.
INIT, OPTIMISER = 'edge-obb_hit-uav', {'_delete_': True, 'type': 'AdamW', 'lr': 0.003, 'weight_decay': 0.05}


@dataclass(frozen=True)
class Experiment:
    data: Path
    work_dir: Path
    count: int
    photos_an_epoch: int

    def folder(self, arm: str, seed: int) -> Path:
        return self.work_dir / f'{arm}-{self.count}-seed{seed}'

    def choose(self, pool: list[Photo], arm: str, seed: int) -> list[Photo]:
        shuffled = [pool[index] for index in np.random.default_rng(seed).permutation(len(pool))]
        if arm == 'pick':
            with TemporaryDirectory() as out:
                names = {path.name for path in pick_data(pool[0].file.parent, out, count=self.count)}
            return [photo for photo in pool if photo.file.name in names]
        if arm == 'variety':
            return by_variety(pool, self.count, seed)
        if arm == 'random_then_doubt':
            first, model = shuffled[: self.count], self.folder('random', seed) / 'best.pth'
            return first + by_doubt([photo for photo in pool if photo not in first], self.count, seed, model)
        return shuffled[: self.count * (2 if arm == 'twice_random' else 1)]

    def points(self, arm: str, seed: int) -> float:
        """Validation mAP50-95 after the last epoch."""
        if len(self.history(arm, seed)) < EPOCHS:
            pool = maizedet.read_dataset(self.data).split('train')
            indices = sorted(map(pool.index, self.choose(pool, arm, seed)))
            options = {
                'train_cfg.val_interval': EPOCHS,
                'train_dataloader.dataset.indices': indices,
                'train_dataloader.dataset.repeat': self.photos_an_epoch // len(indices),
                'optim_wrapper.optimizer': OPTIMISER,
                'optim_wrapper.paramwise_cfg.backbone_lr_mult': 0.5,
            }
            maizedet.train(
                'edge',
                self.data,
                epochs=EPOCHS,
                img_size=224,
                batch_size=8,
                seed=seed,
                init=INIT,
                work_dir=self.folder(arm, seed),
                resume=self.folder(arm, seed).exists(),
                cfg_options=options,
                threads=1,
            )
        return 100 * float(self.history(arm, seed)[-1]['mAP50-95'])

    def history(self, arm: str, seed: int) -> list[dict[str, str]]:
        path = self.folder(arm, seed) / 'results.csv'
        return list(csv.DictReader(path.read_text(encoding='utf-8').splitlines())) if path.exists() else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='a dataset whose training photos lie in one folder')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/picking'))
    parser.add_argument('--count', type=int, default=30)
    parser.add_argument('--photos-an-epoch', type=int, default=420)
    parser.add_argument('--arms', nargs='+', choices=ARMS, default=ARMS)
    options = vars(parser.parse_args())
    arms, experiment = options.pop('arms'), Experiment(**options)
    logging.getLogger('maizedet').setLevel(logging.ERROR)
    for arm in arms:
        points = [experiment.points(arm, seed) for seed in range(3)]
        print(f'{arm}: mean {np.mean(points):.1f} of {", ".join(f"{one:.1f}" for one in points)}', flush=True)


if __name__ == '__main__':
    main()
