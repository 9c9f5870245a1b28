"""Small datasets and comparisons that the tests share."""

import json
import math
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / 'shared'
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason='the reference data is not beside this checkout')
needs_posix = pytest.mark.skipif(sys.platform == 'win32', reason='needs symbolic links, signals or bash')

# Centre (100, 50), 60 x 20, turned 30 degrees clockwise, on a 200 x 100 photo.
CORNERS = [[79.02, 26.34], [130.98, 56.34], [120.98, 73.66], [69.02, 43.66]]
CACHE_VARIABLES = 'XDG_CACHE_HOME', 'WIN_PD_OVERRIDE_LOCAL_APPDATA'  # platformdirs reads the second on Windows
ROWS_MODEL = 'pgi-yolo_synthetic-rows'
TINY = ['--init', 'none', '--img-size', '64', '--tile', 'off', '--batch-size', '4', '--threads', '1']


def box(cx, cy, w, h, degrees=0):
    return [cx, cy, w, h, math.radians(degrees)]


def random_boxes(rng, count, spread=100):
    return np.column_stack(
        (rng.uniform(0, spread, (count, 2)), rng.uniform(2, 60, (count, 2)), rng.uniform(-4, 4, count))
    )


def same_corners(first, second, tolerance=0.02):
    """Whatever the starting corner and the winding."""
    gaps = np.linalg.norm(np.array(first, float)[:, None] - np.array(second, float), axis=2)
    return gaps.min(axis=0).max() < tolerance and gaps.min(axis=1).max() < tolerance


def save_photo(path, size=(200, 100), orientation=None, pixels=None, seed=None):
    """Blotches that differ from photo to photo, unless the pixels are given."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if pixels is None:
        rng = np.random.default_rng(list(path.as_posix().encode()[-40:]) if seed is None else seed)
        image = Image.fromarray(rng.integers(30, 200, (12, 12, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
    else:
        image = Image.fromarray(pixels)
    exif = Image.Exif()
    exif[274] = orientation
    image.save(path, **({'exif': exif} if orientation else {}), quality=95)
    return path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content, ensure_ascii=False)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def shape(label='rsj', points=CORNERS, kind='rotation', **extra):
    return {'label': label, 'points': points, 'shape_type': kind, 'difficult': False, **extra}


def anylabeling(photo, shapes, size=(200, 100), version='2.3.6', **extra):
    return {
        'version': version,
        'shapes': shapes,
        'imagePath': photo,
        'imageWidth': size[0],
        'imageHeight': size[1],
        **extra,
    }


def labelled_photo(path, shapes=None, **photo_options):
    save_photo(path, **photo_options)
    return write(path.with_suffix('.json'), anylabeling(path.name, [shape()] if shapes is None else shapes))


def objects_of(dataset):
    results = [photo.as_result() for photo in dataset.photos]
    return [
        (result.image, name, corners)
        for result in results
        for name, corners in zip(result.names, result.corners, strict=True)
    ]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob('*') if path.is_file()}


def untrained(name, path, img_size=96, classes=('Blight', 'Ear_rot', 'Stalk_rot'), padding=0, **options):
    """A checkpoint of a shipped config whose random weights and statistics give varied scores."""
    import torch

    from maizedet.checkpoints.description import build, describe
    from maizedet.checkpoints.format import Checkpoint
    from maizedet.runtime import ModelInfo
    from maizedet.training.config import load_config

    torch.manual_seed(0)
    description = describe(
        load_config(name, {'model.bbox_head.num_classes': len(classes), **options}).model.to_dict(), 'maizedet'
    )
    model = build(description)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model(torch.rand(2, 3, 12, 12).repeat_interleave(8, 2).repeat_interleave(8, 3))
    info = ModelInfo(list(classes), model.oriented, img_size, model.nms_iou, 0.25, padding=padding)
    Checkpoint(info, description, model.state_dict(), 0).save(Path(path))
    return Path(path)


def child_config(text, base='baselines/yolo11_obb.py', name='child.py'):
    base = base if '::' in base or Path(base).exists() else str(ROOT / 'configs' / base)
    return write(Path(name), f'_base_ = [{base!r}]\n{textwrap.dedent(text)}')


def on_the_board(*arguments):
    """Runs a command in a process where only what requirements/edge.txt brings can be imported."""
    absent = 'torch torchvision mmengine mmcv mmdet mmrotate timm onnx safetensors scipy shapely'.split()  # noqa: SIM905
    code = f'import sys; sys.modules.update(dict.fromkeys({absent})); from maizedet.cli import main; sys.exit(main())'
    return subprocess.run([sys.executable, '-c', code, *map(str, arguments)], capture_output=True, text=True)


def assert_same_results(found, wanted, pixels=0.05, score=1e-3):
    assert [(result.image, len(result)) for result in found] == [(result.image, len(result)) for result in wanted]
    assert sum(map(len, wanted))
    for one, other in zip(found, wanted, strict=True):
        for name, value, corners in zip(one.names, one.scores, one.corners, strict=True):
            partners = zip(other.names, other.scores, other.corners, strict=True)
            assert any(
                n == name and abs(s - value) < score and same_corners(corners, c, pixels) for n, s, c in partners
            )


def yolo_configs():
    """The shipped configs of our own networks, leaving out those that only give another a second name."""
    from maizedet.training.config import shipped_configs

    others = 'faster_rcnn', 'ssd', 'rtmdet_r', 'rt_detr', 'deim', '_baseline', '_full', '_paper'
    return [name for name in shipped_configs() if not name.endswith(others)]
