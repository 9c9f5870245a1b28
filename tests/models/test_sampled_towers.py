import copy

import pytest
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from maizedet.models.heads import sampled
from maizedet.models.heads.yolo11 import BoxTower, YOLO11Head
from maizedet.registry import MODELS
from maizedet.training.config import load_config


def tower_and_input(side):
    """The cells that are read stand out, so statistics that weigh them wrongly are far off."""
    torch.manual_seed(0)
    read = torch.zeros(3, side, side + 8, dtype=torch.bool)
    read[0, -4:, :5] = read[1, :3, -6:] = read[1, 20:28, 20:30] = True
    feature = torch.randn(3, 8, side, side + 8) + 4 * read[:, None]
    return BoxTower(8, nn.Conv2d(12, 4, 1), 'SiLU'), feature.requires_grad_(), read


def both_ways(tower, feature, read):
    dense = copy.deepcopy(tower)
    (rows,), taken = sampled.sampled_towers([tower], feature, read)
    outputs = rows[read[taken]], dense(feature).permute(0, 2, 3, 1)[read]
    gradients = [
        torch.autograd.grad(output.sin().sum(), [feature, *module.parameters()])
        for output, module in zip(outputs, (tower, dense), strict=True)
    ]
    return taken, outputs, gradients, [[module[0].norm, module[1].norm] for module in (tower, dense)]


def test_with_every_cell_sampled_it_is_the_dense_tower(monkeypatch):
    monkeypatch.setattr(sampled, 'SAMPLED_CELLS', 20_000)
    monkeypatch.setattr(sampled, 'LARGEST_SHARE', 1)
    taken, outputs, gradients, norms = both_ways(*tower_and_input(32))
    assert taken.all()
    assert_close(*outputs, atol=1e-4, rtol=1e-4)
    assert_close(*gradients, atol=1e-2, rtol=1e-3)
    assert_close(*([norm.state_dict() for norm in pair] for pair in norms), atol=1e-4, rtol=1e-4)


def test_a_small_sample_is_close_to_the_dense_tower():
    taken, outputs, gradients, norms = both_ways(*tower_and_input(96))
    assert taken.float().mean() < 0.03
    standard_error = sampled.SAMPLED_CELLS**-0.5  # of the mean in each of the two layers
    assert (outputs[0] - outputs[1]).norm() < 2 * standard_error * outputs[1].norm()
    ours, dense = (torch.cat([part.flatten() for part in parts[1:]]) for parts in gradients)
    assert F.cosine_similarity(ours, dense, dim=0) > 0.98
    assert_close(*([norm.running_var for norm in pair] for pair in norms), atol=0.005, rtol=0)


def test_a_frozen_norm_keeps_its_statistics():
    tower, feature, read = tower_and_input(96)
    tower[1].norm.eval()
    assert_close(*both_ways(tower, feature, read)[1])
    assert not tower[1].norm.running_mean.any()


@pytest.mark.parametrize('half', [False, True])
@pytest.mark.parametrize('boxes', [[], [[30.0, 40, 20, 8, 0.3], [250, 10, 90, 60, 1], [5, 250, 6, 6, 0]]])
def test_the_losses_are_those_of_the_dense_head_and_reach_every_weight(boxes, half):
    torch.manual_seed(0)
    settings = load_config('pgi_yolo_obb').model.bbox_head
    head = MODELS.build({**settings, 'in_channels': [16] * 4, 'strides': [4, 8, 16, 32], 'num_classes': 2})
    features = [torch.randn(4, 16, 320 // stride, 320 // stride) for stride in head.strides]
    samples = [
        DetDataSample(
            gt_instances=InstanceData(bboxes=torch.tensor(own).view(-1, 5), labels=torch.ones(len(own)).long())
        )
        for own in ([], boxes[:1], [], boxes)
    ]
    dense = head.loss_by_feat(head(features), [sample.gt_instances for sample in samples])
    head.side_towers[0].forward = None  # the finest level must not run densely
    with torch.autocast('cpu', enabled=half):
        losses = head.loss(features, samples)
    assert_close(losses, dense, rtol=0.03, atol=0.01)
    sum(losses.values()).backward()
    assert all(weight.grad.isfinite().all() for weight in head.parameters())


def test_a_subclass_trains_through_its_own_methods():
    class Own(YOLO11Head):
        def loss_by_feat(self, levels, instances):
            return {'loss_own': len(levels)}

    settings = {key: value for key, value in load_config('yolo11').model.bbox_head.items() if key != 'type'}
    head = Own([16] * 3, strides=[8, 16, 32], **settings)
    sample = DetDataSample(gt_instances=InstanceData(bboxes=torch.zeros(0, 4), labels=torch.zeros(0).long()))
    assert head.loss([torch.randn(1, 16, side, side) for side in (80, 40, 20)], [sample]) == {'loss_own': 3}
