"""How long a large dataset takes to read: python benchmarks/reading_speed.py [--photos 24000].

The photos are links to one synthetic 12-megapixel JPEG with an EXIF orientation, and each has 8 oriented boxes.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from maizedet.core.images import Header
from maizedet.labels import LabelledSet, Photo
from maizedet.labels.dataset import boxes_of
from maizedet.labels.format import Writer
from maizedet.labels.sheet import rotated_box
from maizedet.labels.writing import FORMATS

STORED_SIZE, BOXES, PHOTOS_IN_FOLDER = (4000, 3000), 8, 1000
READ = 'import sys, maizedet; print(sum(len(photo.shapes) for photo in maizedet.read_dataset(sys.argv[1]).photos))'


def write_rolabelimg(dataset: LabelledSet, folder: Path) -> Iterator[tuple[PurePosixPath, str]]:
    for photo in dataset.photos:
        objects = ''.join(
            '<object><type>robndbox</type><name>rsj</name><pose>Unspecified</pose><truncated>0</truncated>'
            f'<difficult>0</difficult><robndbox><cx>{cx:.4f}</cx><cy>{cy:.4f}</cy><w>{w:.4f}</w><h>{h:.4f}</h>'
            f'<angle>{angle % np.pi:.6f}</angle></robndbox></object>\n'
            for cx, cy, w, h, angle in boxes_of(photo.shapes, oriented=True)
        )
        size = '<size><width>{}</width><height>{}</height></size>'.format(*photo.header.size)
        yield PurePosixPath(photo.name).with_suffix('.xml'), f'<annotation>{size}\n{objects}</annotation>'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--photos', type=int, default=24_000)
    count, rng = parser.parse_args().photos, np.random.default_rng(0)
    low, high = (200, 200, 100, 30, -1.5), (2800, 2800, 300, 90, 1.5)
    photos = [  # phones reuse names, so every folder has the same ones
        Photo(
            f'day{index // PHOTOS_IN_FOLDER}/IMG_{index % PHOTOS_IN_FOLDER:04}.jpg',
            None,
            Header(STORED_SIZE[::-1]),
            [rotated_box('rsj', *row) for row in rng.uniform(low, high, (BOXES, 5)).tolist()],
        )
        for index in range(count)
    ]
    layouts = {**FORMATS, 'rolabelimg': Writer(lambda photo: PurePosixPath(photo.name), write_rolabelimg, set())}
    for name, layout in layouts.items():
        with TemporaryDirectory() as scratch:
            original, folder, exif = Path(scratch, 'photo.jpg'), Path(scratch, 'data'), Image.Exif()
            exif[274] = 6
            Image.effect_noise(STORED_SIZE, 10).save(original, exif=exif)
            for photo in photos:
                (folder / layout.photo_path(photo)).parent.mkdir(parents=True, exist_ok=True)
                (folder / layout.photo_path(photo)).hardlink_to(original)
            for path, text in layout.write(LabelledSet(folder, ['rsj'], photos), folder):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_text(text, encoding='utf-8')
            started = time.perf_counter()
            objects = int(subprocess.run([sys.executable, '-c', READ, folder], capture_output=True, check=True).stdout)
            print(f'{name:14} {count} photos, {objects} objects, {time.perf_counter() - started:.1f} s', flush=True)


if __name__ == '__main__':
    main()
