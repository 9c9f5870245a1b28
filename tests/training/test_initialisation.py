import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.testing import assert_close

from maizedet import Detector, UserError
from maizedet.checkpoints.pretrained import Pretrained, load_fitting
from maizedet.models import TimmBackbone
from maizedet.models.distillation import unexplained
from maizedet.registry import MODELS
from maizedet.training import recipe
from maizedet.training.config import load_config
from peer import DEFAULT_FOLDER, peer_python, peer_variables
from support import ROWS_MODEL, needs_posix, untrained

SMALL = 'mobilenetv3_small_050'
QUICK = ['--epochs', 1, '--img-size', 64, '--tile', 'off', '--batch-size', 8, '--work-dir', 'run']
SAVED_BY_THE_PEER = """
import sys, torch
from ultralytics import YOLO
torch.manual_seed(0)
model = YOLO(sys.argv[1] + '.yaml')
for layer in model.model.modules():
    if isinstance(layer, torch.nn.BatchNorm2d):
        layer.momentum = 1.0
        layer.bias.data.normal_(0, 0.1)
model.model.train()(torch.rand(4, 3, 128, 128))
model.save('peer.pt')
images = torch.rand(1, 3, 96, 128)
outputs = YOLO('peer.pt').model.float().eval()(images)[1]
torch.save({'images': images, **{key: value for key, value in outputs.items() if key != 'feats'}}, 'outputs.pth')
"""


def build(name, classes, **options):
    return MODELS.build(load_config(name, {'model.bbox_head.num_classes': classes, **options}).model)


@pytest.fixture
def offline(monkeypatch):
    def refuse(*arguments, **options):
        raise ConnectionError('no network')

    monkeypatch.setattr('timm.models._hub.hf_hub_download', refuse)


@pytest.fixture
def weights_file():
    import timm

    safetensors.torch.save_file(timm.create_model(SMALL).state_dict(), 'weights.safetensors')
    return 'weights.safetensors'


def test_class_outputs_are_carried_by_name():
    start, model = Pretrained.load(ROWS_MODEL), build('pgi_yolo_obb', 2)
    load_fitting(model, start, ['weed', 'rsj'])
    key = 'bbox_head.class_towers.0.4.weight'
    assert [torch.equal(row, start.weights[key][0].float()) for row in model.state_dict()[key]] == [False, True]
    assert torch.equal(model.backbone.down1.conv.weight, start.weights['backbone.down1.conv.weight'].float())
    with pytest.raises(UserError, match='of the weights fit'):
        load_fitting(build('yolov11_mpd', 3, **{'model.scale': 's'}), start, ['a', 'b', 'c'])


def test_related_networks_share_layers_by_their_role():
    start, plain, mpd = Pretrained.load(ROWS_MODEL), build('yolo11_obb', 1), build('yolov11_mpd', 1)
    assert 'neck.down4, neck.down5' in load_fitting(plain, start, ['rsj'])
    assert torch.equal(
        plain.bbox_head.side_towers[0][2].weight, start.weights['bbox_head.side_towers.1.2.weight'].float()
    )
    load_fitting(mpd, start, ['rsj'])
    assert torch.equal(
        mpd.backbone.stage4[0].enter.conv.weight, start.weights['backbone.stage4.enter.conv.weight'].float()
    )


@pytest.fixture
def peer(made_once):
    """The Python of the benchmarks' environment for Ultralytics, which one process makes if it is missing."""
    made_once('peer', lambda _: peer_python(DEFAULT_FOLDER))
    return peer_python(DEFAULT_FOLDER)


@needs_posix
@pytest.mark.slow
@pytest.mark.parametrize(('theirs', 'ours'), [('yolo11n', 'yolo11'), ('yolo11n-obb', 'yolo11_obb')])
def test_the_peers_weights_give_the_peers_outputs(theirs, ours, peer):
    subprocess.run([peer, '-c', SAVED_BY_THE_PEER, theirs], env=peer_variables(Path.cwd()), check=True)
    start, model, expected = Pretrained.load('peer.pt'), build(ours, 80), torch.load('outputs.pth')
    assert load_fitting(model, start, start.classes) == '100% of the weights loaded'
    found = model.bbox_head.gather(model.eval()(expected['images']))
    assert expected['boxes'].std() > 0.1
    assert_close(
        [found.class_logits.mT, found.side_logits.mT], [expected['scores'], expected['boxes']], atol=2e-3, rtol=0
    )
    if 'angle' in expected:
        assert_close((found.angle_logits.mT.sigmoid() - 0.25) * torch.pi, expected['angle'], atol=2e-3, rtol=0)


class MakesMarker:
    def __reduce__(self):
        return Path.touch, (Path('marker'),)


@pytest.mark.parametrize(
    ('model', 'message'),
    [
        (MakesMarker(), 'not a model as Ultralytics saves it'),
        (torch.nn.ModuleDict({'model': torch.nn.Sequential()}), 'YOLO11|not a model'),
    ],
)
def test_a_pt_file_runs_no_code(model, message):
    torch.save({'model': model, 'made by': 'ultralytics.nn.tasks'}, 'other.pt')
    with pytest.raises(UserError, match=message):
        Pretrained.load('other.pt')
    assert not Path('marker').exists()


def test_a_backbone_that_cannot_be_downloaded_is_never_passed_over(cli, sample, offline):
    run = cli('train', 'edge_obb', '--data', sample, *QUICK)
    assert (run.status, 'model.backbone.weights_file=FILE' in run.err, Path('run').exists()) == (1, True, False)
    assert cli('train', 'edge_obb', '--data', sample, *QUICK, '--init', 'none').status == 0
    assert Detector('run/best.pth').info.initialisation == 'random'


def test_any_timm_backbone_starts_from_a_file(cli, sample, offline, weights_file):
    options = (
        f'model.backbone.name={SMALL}',
        f'model.backbone.weights_file={weights_file}',
        'optim_wrapper.optimizer.lr=0',
    )
    assert cli('train', 'edge', '--data', sample, *QUICK, '--cfg-options', *options).status == 0
    stored = torch.load('run/best.pth')
    assert stored['info']['start'] == f'ImageNet {SMALL}'
    assert_close(
        stored['state_dict']['backbone.network.conv_stem.weight'],
        safetensors.torch.load_file(weights_file)['conv_stem.weight'],
    )
    for other in ('resnet18', 'mobilenetv4_conv_small'):
        with pytest.raises(UserError, match='did not load'):
            TimmBackbone(other, weights_file=weights_file).init_weights()


def test_a_description_cannot_send_timm_to_the_network():
    content = torch.load(untrained('edge', 'model.pth'))
    content['model']['backbone']['name'] = 'hf-hub:someone/model'
    torch.save(content, 'model.pth')
    with pytest.raises(UserError, match='timm has no network called'):
        Detector('model.pth')


def test_a_teacher_teaches_and_leaves_no_trace_in_the_weights(cli, sample, offline, weights_file):
    options = [
        f'model.distillation.{setting}'
        for setting in (f'teacher={SMALL}', f'weights_file={weights_file}', 'loss_weight=9')
    ]
    assert cli('train', 'yolo11', '--data', sample, *QUICK, '--cfg-options', *options).status == 0
    assert 'loss_distill' in Path('run/results.csv').read_text()
    assert Detector('run/best.pth').info.initialisation == f'random, distilled from {SMALL}'


def test_without_a_network_only_the_rules_own_teacher_is_dropped_and_aloud(cli, sample, offline, monkeypatch):
    assert (
        cli('train', 'yolo11', '--data', sample, *QUICK, '--cfg-options', 'model.distillation.loss_weight=9').status
        == 1
    )
    monkeypatch.setattr(recipe, 'DISTILLATION_RAMP', (0, 1))
    assert 'WITHOUT DISTILLATION' in cli('train', 'yolo11', '--data', sample, *QUICK).err
    assert Detector('run/best.pth').info.initialisation == 'random'


def test_the_teachers_loss_is_what_a_linear_map_leaves_over():
    torch.manual_seed(0)
    student, noise = torch.randn(2, 4, 40, 40), torch.randn(2, 4, 40, 40)
    assert unexplained(student, 5 * student.flip(1) + 3) == pytest.approx(0, abs=0.01)
    assert unexplained(student, student + noise) == pytest.approx(0.5, abs=0.03)
    assert unexplained(student, noise) == pytest.approx(1, abs=0.01)


def test_the_auxiliary_loss_is_a_cross_entropy_that_ignores_the_logits_common_level():
    from mmengine.structures import InstanceData

    head = build('yolo11', 2, **{'model.bbox_head.loss_cls_aux.loss_weight': 1.0}).bbox_head
    levels = head([torch.randn(1, width, side, side) for width, side in ((64, 8), (128, 4), (256, 2))])
    target = InstanceData(bboxes=torch.tensor([[5.0, 5, 60, 50]]), labels=torch.tensor([1]))
    for level in (0, -9):
        logits = torch.tensor([level, level + torch.tensor(3.0).log()])[:, None, None]
        loss = head.loss_by_feat([one._replace(classes=one.classes * 0 + logits) for one in levels], [target])
        assert loss['loss_cls_aux'].item() == pytest.approx(0.975 * 0.28768 + 0.025 * 1.38629, abs=1e-4)


class OpensMarker:
    def __reduce__(self):
        return open, ('marker', 'w')


def test_an_mmdetection_checkpoint_initialises_a_run_without_running_its_pickle(cli, sample):
    weights = build('yolo11', 1).state_dict()
    meta = {'dataset_meta': {'classes': ('rsj',)}, 'mean': np.zeros(3)}
    torch.save({'state_dict': weights, 'meta': meta, 'message_hub': OpensMarker()}, 'theirs.pth')
    options = 'load_from=theirs.pth', 'optim_wrapper.optimizer.lr=0'
    assert (
        '100% of the weights loaded' in cli('train', 'yolo11', '--data', sample, *QUICK, '--cfg-options', *options).err
    )
    key = 'bbox_head.class_towers.0.4.weight'
    assert_close(torch.load('run/best.pth')['state_dict'][key], weights[key])
    assert not Path('marker').exists()
