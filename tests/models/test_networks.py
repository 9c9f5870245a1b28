import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import maizedet.models  # noqa: F401
from maizedet.api.study_plan import StudyPlan
from maizedet.core.errors import UserError
from maizedet.datasets.base_transform import to_bboxes
from maizedet.registry import MODELS
from maizedet.training.config import load_config
from oracles import random_map, scrambled
from support import yolo_configs


def build(name, **options):
    """With its paper's number of classes."""
    options = {'bbox_head.num_classes': 1 if 'obb' in name or 'pgi' in name else 3, **options}
    return MODELS.build(load_config(name, {f'model.{key}': value for key, value in options.items()}).model)


def count(model):
    return sum(parameter.numel() for parameter in model.parameters())


def samples(model, *boxes):
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    instances = [
        InstanceData(
            bboxes=to_bboxes(np.array(rows).reshape(-1, 5), model.oriented),
            labels=torch.zeros(len(rows), dtype=int),
        )
        for rows in boxes
    ]
    return [DetDataSample(gt_instances=one, metainfo={'ori_shape': (128, 192)}) for one in instances]


@pytest.mark.parametrize(
    ('name', 'classes', 'counts'),
    [
        ('yolo11', 80, (2_624_064, 9_458_736, 20_114_672)),
        ('yolo11_obb', 1, (2_661_686, 9_714_342, 20_902_598)),
        ('pgi_yolo_obb', 1, (2_625_736, 9_405_576, 19_520_776)),
        ('yolov11_mpd', 3, (2_610_413, 10_159_205, 23_987_061)),
    ],
)
def test_parameter_counts_at_every_scale(name, classes, counts):
    with torch.device('meta'):
        assert tuple(count(build(name, scale=scale, **{'bbox_head.num_classes': classes})) for scale in 'nsm') == counts


@pytest.mark.parametrize(
    ('name', 'gflops'), [('yolo11', 6.37), ('yolo11_obb', 6.62), ('pgi_yolo_obb', 10.30), ('yolov11_mpd', 6.49)]
)
def test_work_at_640(name, gflops):
    with torch.device('meta'), FlopCounterMode(display=False) as counter:
        build(name).eval()(torch.empty(1, 3, 640, 640))
    assert counter.get_total_flops() / 1e9 == pytest.approx(gflops, abs=0.02)


@pytest.mark.parametrize(
    ('name', 'fused'), [('yolo11', 2_582_721), ('pgi_yolo_obb', 2_618_104), ('yolov11_mpd', 2_399_570)]
)
def test_the_inference_form_is_exact_and_smaller(name, fused):
    model, x = scrambled(build(name)), random_map(1, 3, 64, 96)
    expected = model(x)
    model.fuse()
    assert_close(model(x), expected)
    assert count(model) == fused


@pytest.mark.parametrize('precision', [torch.float32, torch.bfloat16])
@pytest.mark.parametrize('name', yolo_configs())
def test_every_yolo_config_learns_from_a_batch_and_predicts(name, precision):
    torch.manual_seed(0)
    model, images = build(name), torch.rand(2, 3, 64, 96)
    # Targets of every size, so that each level has positives; one image is background.
    batch = samples(model, [[48.0, 32, 400, 400, 0.2], [40, 30, 60, 50, 0.1], [70, 20, 20, 9, -1]], [])
    with torch.autocast('cpu', torch.bfloat16, enabled=precision == torch.bfloat16):
        losses = model(images, batch, mode='loss')
    assert all(loss.dtype == torch.float32 and 0 < loss < 1e4 for loss in losses.values())
    sum(losses.values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    assert next(model.parameters()).grad.abs().max() > 0

    found = model.eval()(images, batch, mode='predict')[0].pred_instances
    assert len(found) > 0
    assert type(found.bboxes).__name__ == ('RotatedBoxes' if model.bbox_head.bbox_coder.oriented else 'Tensor')


def test_a_batch_of_backgrounds_still_reaches_every_parameter():
    model = build('pgi_yolo_obb')
    losses = model(torch.rand(2, 3, 64, 64), samples(model, [], []), mode='loss')
    sum(losses.values()).backward()
    assert losses['loss_bbox'] == 0 < losses['loss_cls']
    assert all(parameter.grad is not None for parameter in model.parameters())  # or DDP would hang


def test_a_misspelt_layer_is_refused():
    with pytest.raises(UserError, match=r'no layer is called dwn3.*down3'):
        build('yolo11', **{'backbone.blocks.dwn3': 'GSConv'})


@pytest.mark.parametrize(
    ('study', 'counts'),
    [
        ('pgi_yolo_ablation', [2661686, 2703832, 2571926, 2677558, 2609864, 2719704, 2587798, 2625736]),
        (
            'mpd_ablation',
            [
                2590409,
                2656264,
                2600498,
                2658393,
                2643145,
                2652303,
                2645274,
                2654432,
                2605001,
                2463814,
                2722416,
                2595821,
                2610413,
            ],
        ),
    ],
)
def test_each_ablation_has_its_rows_parameters(study, counts):
    with torch.device('meta'):
        assert [count(build(config)) for config in StudyPlan.load(study).models.values()] == counts
