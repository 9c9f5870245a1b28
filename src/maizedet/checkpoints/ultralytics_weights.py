"""Reading the weights of a YOLO11 that Ultralytics saved, with neither its code nor any other run."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch import Tensor

from maizedet.core.errors import UserError

from .format import check_archive
from .inert_loading import check_whole, load_inert

BACKBONE = 'down1 down2 stage2 down3 stage3 down4 stage4 down5 stage5 pyramid attention'.split()  # noqa: SIM905
NECK = {13: 'top_down4', 16: 'top_down3', 17: 'down4', 19: 'bottom_up4', 20: 'down5', 22: 'bottom_up5'}
LAYERS = {
    **{str(index): f'backbone.{name}' for index, name in enumerate(BACKBONE)},
    **{str(index): f'neck.layers.{name}' for index, name in NECK.items()},
    '23': 'bbox_head',
}
# Their names within a layer and ours, applied in turn.
RENAMES = [
    (r'^bbox_head\.cv2', 'bbox_head.side_towers'),
    (r'^bbox_head\.cv4', 'bbox_head.angle_towers'),
    (r'^bbox_head\.cv3\.(\d)\.2', r'bbox_head.class_towers.\1.4'),
    (
        r'^bbox_head\.cv3\.(\d)\.(\d)\.(\d)',
        lambda found: f'bbox_head.class_towers.{found[1]}.{2 * int(found[2]) + int(found[3])}',
    ),
    (r'\.m\.0\.ffn', '.feed_forward'),
    (r'\.m\.0\.attn', '.attention'),
    (r'\.pe\.', '.position.'),
    (r'\.proj\.', '.project.'),
    (r'\.m\.0\.m\.', '.refine.bottlenecks.'),
    (r'\.m\.0\.', '.refine.'),
    (r'(bottlenecks\.\d)\.cv1', r'\1.first'),
    (r'(bottlenecks\.\d)\.cv2', r'\1.second'),
    (r'\.bn\.', '.norm.'),
]
MAX_DEPTH, MAX_MODULES = 12, 10_000


def is_ultralytics(path: Path) -> bool:
    """Its files are called ``.pt``, and unlike ours hold classes."""
    if path.suffix != '.pt':
        return False
    check_archive(path)
    with zipfile.ZipFile(path) as archive:
        return any(b'ultralytics.nn' in archive.read(name) for name in archive.namelist() if name.endswith('data.pkl'))


def read_ultralytics(path: Path) -> tuple[dict[str, Tensor], list[str]]:
    """The weights under our names, and the classes."""
    try:
        content = load_inert(path)
        model = content.get('ema') or content['model']
        layers, weights = model._modules['model']._modules, dict(_tensors(model._modules['model'], '', set()))
        classes = [str(name) for name in model.names.values()]
    except Exception:  # the restricted unpickler has no one error type, and the content may be anything
        raise UserError(f'{path} is not a model as Ultralytics saves it') from None
    if len(layers) != 24 or '10.m.0.attn.qkv.bn.weight' not in weights or '23.dfl.conv.weight' not in weights:
        raise UserError(f'{path} is not an unfused YOLO11 or YOLO11-OBB; no other Ultralytics network is read')
    check_whole(path, weights)
    return {_our_name(name, weights): value for name, value in weights.items() if '.dfl.' not in name}, classes


def _tensors(module: Any, prefix: str, seen: set[str]) -> Iterator[tuple[str, Tensor]]:
    seen.add(prefix)
    if prefix.count('.') > MAX_DEPTH or len(seen) > MAX_MODULES:
        raise ValueError('past the limit of size or nesting')
    for name, value in {**module._parameters, **module._buffers}.items():
        if isinstance(value, Tensor):
            yield prefix + name, value.detach()
    for name, child in module._modules.items():
        yield from _tensors(child, f'{prefix}{name}.', seen)


def _our_name(name: str, weights: dict[str, Tensor]) -> str:
    layer, _, rest = name.partition('.')
    name = f'{LAYERS.get(layer)}.{rest}'
    for pattern, replacement in RENAMES:
        name = re.sub(pattern, replacement, name)  # type: ignore[call-overload]
    is_deep = f'{layer}.m.0.cv3.conv.weight' in weights
    parts = (
        ('enter', 'merge')
        if '.refine.' not in name
        else ('enter', 'bypass', 'merge')
        if is_deep
        else ('first', 'second')
    )
    return re.sub(r'\.cv(\d)\.', lambda found: f'.{dict(enumerate(parts, 1)).get(int(found[1]))}.', name)
