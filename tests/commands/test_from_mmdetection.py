import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from mmengine.registry import DefaultScope

import maizedet
from support import ROOT, ROWS_MODEL, write


def test_mmdetections_own_tool_trains_the_manuals_config(sample):
    page = (ROOT / 'docs/architecture.md').read_text(encoding='utf-8')
    (example,) = re.findall(r"```python\n(_base_ = \['mmdet::.*?)```", page, re.DOTALL)
    maizedet.convert_data(sample, 'coco', 'coco')
    pipeline = [
        {'type': 'LoadImageFromFile'},
        {'type': 'LoadAnnotations'},
        {'type': 'Resize', 'scale': (128, 96)},
        {'type': 'PackDetInputs'},
    ]
    data = {'data_root': 'coco', 'metainfo': {'classes': ('rsj',)}, 'pipeline': pipeline}
    data.update(ann_file='annotations/instances_val.json', data_prefix={'img': 'images/val'})
    loader = {'dataset': data, 'num_workers': 0, 'persistent_workers': False}
    rest = f"""
train_dataloader = val_dataloader = {loader}
val_evaluator = dict(ann_file='coco/annotations/instances_val.json')
train_cfg = dict(max_epochs=1)
"""
    tool = Path(find_spec('mmdet').origin).parent / '.mim/tools/train.py'
    options = ['--cfg-options', 'model.bbox_head.num_classes=1', 'model.test_cfg.score_thr=0']
    run = subprocess.run(
        [sys.executable, tool, write(Path('theirs.py'), example + rest), *options], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr[-2000:]
    assert 'coco/bbox_mAP:' in run.stdout
    assert b'backbone.down4.depthwise' in Path('work_dirs/theirs/epoch_1.pth').read_bytes()


def test_a_model_opens_in_a_program_that_uses_mmdetection(sample):
    with DefaultScope.overwrite_default_scope('mmdet'):
        assert all(maizedet.Detector(ROWS_MODEL)(sample / 'test'))
