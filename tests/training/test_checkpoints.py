"""Opening a checkpoint runs no code. The payloads only create a marker file."""

import os
from pathlib import Path

import pytest
import torch

from maizedet import Detector, UserError
from support import write


class MakesMarker:
    def __reduce__(self):
        return os.mkdir, ('marker',)


MARKER_CALL = {'type': 'os.mkdir', 'path': 'marker'}


@pytest.fixture
def content(trained):
    return torch.load(trained / 'best.pth', weights_only=True)


def test_checkpoints_are_plain_data_with_a_version(trained, content):
    assert (content['format_version'], content['info']['classes'], len(content['info']['trained_on'])) == (
        2,
        ['rsj'],
        16,
    )
    assert torch.load(trained / 'last.pth', weights_only=True)['training']['optimizer']['state']


@pytest.mark.parametrize(
    ('tamper', 'words'),
    [
        (lambda c: c.update(extra=MakesMarker()), 'more than tensors and plain values'),
        (lambda c: c.update(model=MARKER_CALL), 'not a registered'),
        (lambda c: c['model']['train_cfg'].update(assigner=MARKER_CALL), 'not a registered'),
        (lambda c: c['model']['neck']['blocks'].update(down3='os.mkdir'), 'not a registered'),
        (lambda c: c['model']['test_cfg']['nms'].update(type='__import__("os").mkdir("marker")'), 'not a registered'),
        (lambda c: c.update(model={'type': 'KnowledgeDistillationSingleStageDetector'}), 'loads other files'),
        (lambda c: c['model'].update(backbone={'type': 'mmdet.BertModel', 'name': 'marker'}), 'loads other files'),
        (lambda c: c['model'].update(backbone={'type': 'ResNet', 'depth': 18, 'pretrained': 'x'}), 'may not hold'),
        (lambda c: c['model'].update(backbone={'type': 'ResNet', 'depth': 18, 'base_channels': 10**4}), 'far larger'),
        (lambda c: c['model'].update(distillation={'type': 'FeatureDistillation'}), 'may not hold distillation'),
        (lambda c: c['model']['bbox_head']['bbox_coder'].update(_scope_='os'), 'may not hold _scope_'),
        (lambda c: c['model']['backbone'].update(init_cfg={'checkpoint': 'marker'}), 'may not hold init_cfg'),
        (lambda c: c['model']['bbox_head'].update(num_classes=10**9), 'do not fit its model'),
        (lambda c: c['model'].update(scale='s'), 'do not fit its model'),
        (lambda c: c['state_dict'].popitem(), 'do not fit its model'),
        (lambda c: c['state_dict']['backbone.down1.conv.weight'].fill_(float('nan')), 'not finite'),
        (lambda c: c['info'].update(classes=['rsj', 'weed']), 'classes or kind of box'),
        (lambda c: c['info'].update(img_size=2**20), 'image size'),
        (lambda c: c.update(format_version=3), 'upgrade maizedet'),
        (lambda c: c.update(format=None, meta={'cfg': 'open("marker", "w")'}), 'not a maizedet checkpoint'),
    ],
)
def test_a_tampered_checkpoint_is_refused(content, tamper, words):
    tamper(content)
    torch.save(content, 'model.pth')
    with pytest.raises(UserError, match=words):
        Detector('model.pth')
    assert not Path('marker').exists()


@pytest.mark.parametrize(
    'damage', [lambda data: b'', lambda data: data[:100_000], lambda data: data[:900_000] + bytes(64) + data[900_064:]]
)
def test_a_damaged_checkpoint_is_refused(trained, damage):
    with pytest.raises(UserError, match='damaged or cut short'):
        Detector(write(Path('model.pth'), damage((trained / 'best.pth').read_bytes())))
