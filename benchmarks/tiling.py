"""Accuracy, speed and memory on large photos that are made of a dataset's validation photos.

python benchmarks/tiling.py mosaics|enlarged MODEL DATA     beside the photos alone
python benchmarks/tiling.py sahi MODEL DATA                 100 megapixels, beside SAHI with Ultralytics
python benchmarks/tiling.py gigapixel MODEL DATA            GeoTIFFs of a tenth of a gigapixel, and of one
python benchmarks/tiling.py dataset MODEL DATA              only writes mosaics of both splits, to train on

Predictions are the model's export's, with no option, and torch cannot be imported in the command's process.
"""

import argparse
import json
import logging
import subprocess
import sys
import time
from itertools import cycle, islice
from math import ceil, sqrt
from pathlib import Path

import numpy as np
import rasterio

import maizedet
from maizedet.core.boxes import fit_box, from_xyxy, to_corners, to_xyxy
from maizedet.core.iou import intersection_areas, overlapping_pairs
from maizedet.core.results import read_results
from maizedet.labels import Photo
from mosaics import LEFT, TOP, Labels, mosaic, write_enlarged, write_labelled, write_mosaics
from peer import DEFAULT_FOLDER, peer_python, peer_variables

SAHI = 'sahi==0.12.8'
SAHI_SCRIPT = Path(__file__).with_name('peer_sahi.py')
WITHOUT_TORCH = (
    "import sys; sys.modules['torch'] = None; from maizedet.cli import main; status = main(); "
    "print(open('/proc/self/status').read(), file=sys.stderr); sys.exit(status)"
)


def command(*words: object) -> tuple[float, float]:
    """Its seconds from process start, and its peak memory in MB."""
    started = time.perf_counter()
    run = subprocess.run([sys.executable, '-c', WITHOUT_TORCH, *map(str, words)], capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)
    return time.perf_counter() - started, int(run.stderr.split('VmHWM:')[1].split()[0]) / 1000


def exported(model: str, work: Path, name: str = 'float', **options: object) -> Path:
    if not (path := work / f'{name}.onnx').exists():
        maizedet.export_model(model, path, **options)  # type: ignore[arg-type]
    return path


def accuracy(options: argparse.Namespace, photos: list[Photo], work: Path) -> None:
    folder, model = work / options.measure, exported(options.model, work)
    (write_mosaics if options.measure == 'mosaics' else write_enlarged)(photos, folder)
    command('test', model, '--data', folder, '--split', 'all', '--out', work / 'metrics.json')
    reports = {
        'the photos alone': maizedet.test(model, options.data),
        'the command': json.loads((work / 'metrics.json').read_text(encoding='utf-8')),
        'Python': maizedet.test(model, folder, split='all'),
        'with --tile off': maizedet.test(model, folder, split='all', tile='off'),
    }
    if options.measure == 'mosaics':
        info = maizedet.Detector(model).info
        size = 32 * round(info.working_scale.scale * (LEFT + 4 * photos[0].size[0]) / 32)  # type: ignore[union-attr]
        reports['in one pass, without seams'] = maizedet.test(model, folder, split='all', tile='off', img_size=size)
    for name, report in reports.items():
        print(f'{name:28} mAP50 {100 * report["mAP50"]:.1f}, mAP50-95 {100 * report["mAP50-95"]:.1f}')


def duplicates(names: list[str], boxes: np.ndarray, labels: Labels) -> str:
    """A box is about the label of its class that it overlaps most, if half of the smaller of the two is shared."""
    targets = np.array([fit_box(corners) for _, corners in labels])
    row, column = overlapping_pairs(*(to_xyxy(side) for side in (boxes, targets)))
    shared = intersection_areas(to_corners(boxes[row]), targets[column])
    areas = boxes[row, 2] * boxes[row, 3], targets[column, 2] * targets[column, 3]
    ious = shared / (areas[0] + areas[1] - shared)
    is_about = (2 * shared > np.minimum(*areas)) & (np.array(names)[row] == np.array([n for n, _ in labels])[column])
    order = np.flatnonzero(is_about)[np.argsort(ious[is_about])]
    about = list(dict(zip(row[order], column[order], strict=True)).values())
    well = len(set(column[is_about & (ious >= 0.5)]))
    return f'{len(boxes)} boxes, {well} of {len(labels)} objects at IoU 0.5, {len(about) - len(set(about))} duplicates'


def beside_sahi(options: argparse.Namespace, photos: list[Photo], work: Path) -> None:
    width, height = photos[0].size
    columns, rows = ceil(10_000 / width), round(1e8 / (ceil(10_000 / width) * width * height))
    pixels, labels = mosaic(list(islice(cycle(photos), columns * rows)), columns)
    write_labelled(photo := work / 'mosaic.jpg', pixels, labels)
    print(f'{pixels.shape[1]} x {pixels.shape[0]} pixels')
    for form, settings in {'float': {}, 'int8': {'int8': True, 'data': options.data}}.items():
        model = exported(options.model, work, form, **settings)
        detector, started = maizedet.Detector(model), time.perf_counter()
        (result,) = detector(photo)
        seconds, (whole, megabytes) = time.perf_counter() - started, command('predict', model, photo)
        print(f'ours, {form}: {seconds:.1f} s, or {whole:.1f} s and {megabytes:.0f} MB as a command; ', end='')
        print(duplicates(result.names, result.boxes, labels))

    python, info = peer_python(options.peer_env), detector.info
    subprocess.run([python, '-m', 'pip', 'install', '--quiet', SAHI], check=True)

    def peer(*words: object) -> str:
        variables, arguments = peer_variables(work / 'settings'), [str(word) for word in (python, SAHI_SCRIPT, *words)]
        return subprocess.run(arguments, env=variables, cwd=work, stdout=subprocess.PIPE, text=True, check=True).stdout

    network = 'yolo11n-obb' if info.oriented else 'yolo11n'
    if not (own := work / f'{network}.onnx').exists():
        peer('export', network, info.img_size, own)
    models = {
        f'{network}, which finds nothing': own,
        'our weights': exported(options.model, work, 'yolo', layout='yolo'),
    }
    for name, model in models.items():
        output = peer('predict', model, photo, result.tile, info.img_size, info.score_thr)
        seconds, found = json.loads(output.rpartition('found ')[2])
        outlines = [np.array(points) for _, _, points in found]
        boxes = [from_xyxy(one[None])[0] if len(one) == 4 else fit_box(one.reshape(-1, 2)) for one in outlines]
        counts = duplicates([row[0] for row in found], np.array(boxes), labels) if found else 'no boxes'
        print(f'SAHI, {name}: {seconds:.1f} s; {counts}')


def write_geotiff(path: Path, photos: list[Photo], pixels: float) -> int:
    """A row of frames at a time, in blocks of JPEG as mapping software writes them. Gives the number of objects."""
    (width, height), frames, objects = photos[0].size, cycle(photos), 0
    columns, rows = round(sqrt(pixels) / width), round(sqrt(pixels) / height)
    size, transform = (LEFT + columns * width, TOP + rows * height), rasterio.Affine(0.002, 0, 5e5, 0, -0.002, 5e6)
    layout = {'tiled': True, 'compress': 'jpeg', 'jpeg_quality': 90, 'photometric': 'ycbcr', 'bigtiff': 'if_safer'}
    with rasterio.open(path, 'w', 'GTiff', *size, 3, 'EPSG:32633', transform, 'uint8', **layout) as file:
        for row in range(rows):
            strip, labels = mosaic(list(islice(frames, columns)), columns)
            file.write(
                np.moveaxis(strip[TOP:], 2, 0), window=((TOP + row * height, TOP + (row + 1) * height), (0, size[0]))
            )
            objects += len(labels)
    return objects


def gigapixel(options: argparse.Namespace, photos: list[Photo], work: Path) -> None:
    model = exported(options.model, work, 'int8', int8=True, data=options.data)
    crowded = sorted(photos, key=lambda photo: -len(photo.objects))[: options.most_crowded]
    for pixels in (1e8, options.gigapixels * 1e9):
        objects, out = write_geotiff(path := work / 'field.tif', crowded, pixels), work / 'field.jsonl'
        seconds, megabytes = command('predict', model, path, '--out', out)
        (result,) = read_results(out)
        size = result.width * result.height / 1e6
        print(f'{size:.0f} MP, {objects} objects: {len(result)} boxes in {seconds:.1f} s and {megabytes:.0f} MB')
    seconds, megabytes = command('predict', model, path, '--out', work / 'field.geojson')
    print(f'as GeoJSON: {seconds:.1f} s and {megabytes:.0f} MB')


def dataset(options: argparse.Namespace, photos: list[Photo], work: Path) -> None:
    write_mosaics(maizedet.read_dataset(options.data).split('train'), work / 'dataset' / 'train')
    write_mosaics(photos, work / 'dataset' / 'val')
    print(work / 'dataset')


def main() -> None:
    measures = {
        'mosaics': accuracy,
        'enlarged': accuracy,
        'sahi': beside_sahi,
        'gigapixel': gigapixel,
        'dataset': dataset,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument('measure', choices=measures)
    parser.add_argument('model')
    parser.add_argument('data')
    parser.add_argument('--most-crowded', type=int, metavar='N', help='make the GeoTIFFs of only these frames')
    parser.add_argument('--gigapixels', type=float, default=1, help='the size of the larger GeoTIFF')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs', 'tiling'))
    parser.add_argument('--peer-env', type=Path, default=DEFAULT_FOLDER)
    options = parser.parse_args()
    logging.getLogger('maizedet').setLevel(logging.ERROR)
    work = options.work_dir.resolve() / Path(options.model).stem
    work.mkdir(parents=True, exist_ok=True)
    measures[options.measure](options, maizedet.read_dataset(options.data).split('val'), work)


if __name__ == '__main__':
    main()
