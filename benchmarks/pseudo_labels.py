"""What the edge model keeps of YOLOv11-MPD's accuracy through `data pseudo-label`.

python benchmarks/pseudo_labels.py DATA [--every 4] [--work-dir DIR]

Only every fourth training photo keeps its labels, and the teacher labels the others. All runs see as many photos.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import maizedet
from maizedet.labels.writing import write_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('data', type=Path)
    for flag, default in (('every', 4), ('photos-seen', 2700), ('img-size', 192), ('threads', 1)):
        parser.add_argument(f'--{flag}', type=int, default=default)
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs', 'pseudo_labels'))
    options = parser.parse_args()
    dataset, work = maizedet.read_dataset(options.data), options.work_dir

    def trained(name: str, config: str, data: Path) -> Path:
        photos = len(maizedet.read_dataset(data).split('train'))
        epochs = round(options.photos_seen / photos)
        settings = {'img_size': options.img_size, 'batch_size': 8, 'threads': options.threads, 'epochs': epochs}
        model = maizedet.train(
            config, data, work_dir=work / name, cfg_options={'train_cfg.val_interval': epochs}, **settings
        )
        score = maizedet.test(model, options.data, split='val', threads=options.threads)['mAP50-95']
        print(f'{name}: {config} on {photos} photos, mAP50-95 {100 * score:.1f}', flush=True)
        return model

    kept = [*dataset.split('train')[:: options.every], *dataset.split('val')]
    few, more = work / 'few-labels', work / 'pseudo-labels'
    write_dataset(replace(dataset, photos=kept), 'yolo', few)
    teacher = trained('teacher', 'yolov11_mpd', few)
    maizedet.pseudo_label(teacher, options.data, few, more, threads=options.threads)
    trained('student', 'edge', more)
    trained('untaught', 'edge', few)


if __name__ == '__main__':
    main()
