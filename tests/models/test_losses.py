from math import cos, exp, log, pi, sin

import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData
from torch.nn import functional as F
from torch.testing import assert_close
from torchvision.ops import box_convert, complete_box_iou

from maizedet.core.iou import prob_iou
from maizedet.models.heads import LevelOutput, OrientedCoder
from maizedet.models.losses import AngleLoss, DistributionFocalLoss, ProbIoULoss
from maizedet.models.losses.overlaps import complete_iou
from maizedet.registry import MODELS
from maizedet.training.config import load_config
from support import box, random_boxes

ONE = torch.ones(1)


def xyxy(boxes):
    return box_convert(boxes[:, :4], 'cxcywh', 'xyxy')


def test_ciou_equals_torchvisions():
    assert complete_iou(torch.tensor([[10.0, 20, 40, 10]]), torch.tensor([[13.0, 22, 36, 12]])) == pytest.approx(
        0.6022, abs=1e-4
    )
    first, second = (torch.tensor(random_boxes(np.random.default_rng(seed), 200, 40)[:, :4]) for seed in (0, 1))
    assert_close(complete_iou(first, second), complete_box_iou(xyxy(first), xyxy(second)).diagonal(), atol=1e-6, rtol=0)


def test_dfl_shares_a_distance_between_two_bins():
    logits = torch.arange(1.0, 17).log().expand(1, 4, 16)  # bin k has probability (k + 1) / 136
    sides = [
        -0.75 * log(3 / 136) - 0.25 * log(4 / 136),
        -log(1 / 136),
        -log(8 / 136),
        -0.01 * log(15 / 136) - 0.99 * log(16 / 136),
    ]
    assert DistributionFocalLoss()(logits[0], torch.tensor([2.25, 0, 7, 14.99])) == pytest.approx(
        sum(sides) / 4, abs=1e-5
    )


def test_only_the_angle_loss_turns_a_square():
    predicted, target = torch.tensor([box(10, 10, 4, 4, 20)], requires_grad=True), torch.tensor([box(10, 10, 4, 4, 0)])
    assert torch.autograd.grad(ProbIoULoss()(predicted, target, ONE), predicted)[0][0, 4] == pytest.approx(0, abs=1e-3)
    loss = AngleLoss()(predicted, target, ONE)
    assert loss.item() == pytest.approx(sin(2 * pi / 9) ** 2)
    assert torch.autograd.grad(loss, predicted)[0][0, 4] > 1


def test_targets_are_le135():
    boxes = torch.tensor([box(0, 0, 30, 10, -60), box(0, 0, 10, 30, 10)])
    assert_close(OrientedCoder().to_targets(boxes), torch.tensor([box(0, 0, 30, 10, 120), box(0, 0, 30, 10, 100)]))


def test_each_cell_learns_the_form_nearest_to_its_own_angle():
    targets = torch.tensor([box(0, 0, 30, 10, 100), box(0, 0, 30, 10, 100), box(0, 0, 30, 10, -40)])
    predicted = torch.tensor([box(0, 0, 1, 1, 0), box(0, 0, 1, 1, 80), box(0, 0, 1, 1, 130)])
    expected = torch.tensor([box(0, 0, 10, 30, 10), box(0, 0, 30, 10, 100), box(0, 0, 10, 30, 50)])
    assert_close(OrientedCoder(nearest_form=True).matched(targets, predicted), expected)
    assert_close(OrientedCoder().matched(targets, predicted), targets)


def test_decoding_undoes_encoding():
    coder, rng = OrientedCoder(), np.random.default_rng(0)
    boxes, points = coder.to_targets(torch.tensor(random_boxes(rng, 50))), torch.tensor(rng.uniform(0, 100, (50, 2)))
    logits = (boxes[:, 4:] / pi + 0.25).logit()
    assert_close(coder.decode(points, coder.encode(points, boxes), logits), boxes)


def random_levels(head, images, height, width):
    generator = torch.Generator().manual_seed(0)

    def noise(channels, stride):
        return torch.randn(images, channels, height // stride, width // stride, generator=generator)

    near = -0.6 * torch.arange(16.0).repeat(4)[:, None, None]
    return [
        LevelOutput(noise(2, s), noise(64, s) + near, noise(int(head.bbox_coder.oriented), s)) for s in head.strides
    ]


def losses_cell_by_cell(levels, strides, targets, oriented):
    """The definition, with plain loops and dense matrices."""
    total, sums = 0.0, dict.fromkeys(['loss_cls', 'loss_bbox', 'loss_dfl', 'loss_angle'][: 3 + oriented], 0.0)
    for image, (boxes, labels) in enumerate(targets):
        cells = []
        for level, s in zip(levels, strides, strict=True):
            for i, j in np.ndindex(*level.classes.shape[2:]):
                bins = level.sides[image, :, i, j].reshape(4, 16).softmax(1)
                left, top, right, bottom = (bins @ torch.arange(16.0)).tolist()
                angle = (level.angles[image, 0, i, j].sigmoid().item() - 0.25) * pi if oriented else 0
                x, y, u, v = (j + 0.5) * s, (i + 0.5) * s, s * (right - left) / 2, s * (bottom - top) / 2
                centre = x + u * cos(angle) - v * sin(angle), y + u * sin(angle) + v * cos(angle)
                cells.append(
                    (
                        x,
                        y,
                        s,
                        bins,
                        level.classes[image, :, i, j],
                        [*centre, s * (left + right), s * (top + bottom), angle],
                    )
                )
        predicted, logits = torch.tensor([cell[5] for cell in cells]), torch.stack([cell[4] for cell in cells])
        overlap, offsets = torch.zeros(len(boxes), len(cells)), {}
        for t, (cx, cy, w, h, angle) in enumerate(boxes.tolist()):
            row = (
                prob_iou(predicted, boxes[t], torch)
                if oriented
                else complete_box_iou(xyxy(boxes[t : t + 1]), xyxy(predicted))[0]
            )
            for c, (x, y, *_) in enumerate(cells):
                u, v = offsets[t, c] = (
                    (cx - x) * cos(angle) + (cy - y) * sin(angle),
                    (cy - y) * cos(angle) - (cx - x) * sin(angle),
                )
                if (
                    abs(u) < max(w, strides[1]) / 2
                    and abs(v) < max(h, strides[1]) / 2
                    and not (oriented and min(w, h) < 2)
                ):
                    overlap[t, c] = row[c].clamp(min=0)
        alignment = logits[:, labels].T.sigmoid() ** 0.5 * overlap**6
        taken = torch.zeros_like(overlap, dtype=bool).scatter_(1, alignment.topk(10).indices, True) & (overlap > 0)
        for c in np.flatnonzero(taken.sum(0) > 1):
            taken[:, c] = F.one_hot(overlap[:, c].argmax(), len(boxes))
        soft = torch.zeros_like(logits)
        for t, c in taken.nonzero().tolist():
            q = soft[c, labels[t]] = (
                alignment[t, c] * overlap[t, taken[t]].max() / (alignment[t, taken[t]].max() + 1e-9)
            )
            (_, _, s, bins, _, _), (u, v), (_, _, w, h, angle) = cells[c], offsets[t, c], boxes[t].tolist()
            turn = pi / 2 if angle < pi / 4 else -pi / 2
            if oriented and abs(angle + turn - predicted[c, 4]) < abs(angle - predicted[c, 4]):  # the other form
                u, v, w, h, angle = v * np.sign(turn), -u * np.sign(turn), h, w, angle + turn
            pair = [row * torch.tensor([1 / s] * 4 + [1]) for row in (predicted[c : c + 1], boxes[t : t + 1])]
            sums['loss_bbox'] += (
                7.5 * q * (1 - (prob_iou(*pair, torch, 0.01) if oriented else complete_box_iou(*map(xyxy, pair))))
            )
            for side, distance in enumerate(
                np.clip(np.array([w / 2 - u, h / 2 - v, w / 2 + u, h / 2 + v]) / s, 0, 14.99)
            ):
                k = int(distance)
                sums['loss_dfl'] -= (
                    1.5 * q * ((k + 1 - distance) * bins[side, k].log() + (distance - k) * bins[side, k + 1].log()) / 4
                )
            if oriented:
                sums['loss_angle'] += q * exp(-(log(w / h) ** 2) / 9) * sin(2 * (predicted[c, 4] - angle)) ** 2
            total += q
        sums['loss_cls'] += 2.0 * F.binary_cross_entropy_with_logits(logits, soft, reduction='sum')
    return {name: float(value / max(total, 1)) for name, value in sums.items()}


@pytest.mark.parametrize('seed', range(3))
@pytest.mark.parametrize('name', ['yolo11', 'pgi_yolo_obb'])
def test_batched_assignment_and_losses_equal_the_definition(name, seed):
    options = {'model.bbox_head.num_classes': 2, 'model.bbox_head.loss_cls_aux': None}
    head, rng = MODELS.build(load_config(name, options).model).bbox_head, np.random.default_rng(seed)
    levels, instances, targets = random_levels(head, 3, 64, 96), [], []
    for count in (7, 0, 4):
        boxes = torch.tensor(random_boxes(rng, count, spread=80) * [1, 1, 1, 1, head.bbox_coder.oriented]).float()
        boxes[:1, 3] = 1.5
        instances.append(
            InstanceData(
                bboxes=head.bbox_coder.to_bboxes(boxes[:, : 4 + head.bbox_coder.oriented]),
                labels=torch.tensor(rng.integers(2, size=count)),
            )
        )
        targets.append(
            (
                head.bbox_coder.to_targets(instances[-1].bboxes) if head.bbox_coder.oriented else boxes,
                instances[-1].labels,
            )
        )
    predicted = {name: loss.item() for name, loss in head.loss_by_feat(levels, instances).items()}
    assert predicted == pytest.approx(
        losses_cell_by_cell(levels, head.strides, targets, head.bbox_coder.oriented), rel=1e-4
    )


@pytest.mark.parametrize('dtype', [torch.float16, torch.bfloat16])
def test_half_precision_outputs_give_finite_losses_on_awkward_boxes(dtype):
    head = MODELS.build(load_config('yolo11_obb', {'model.bbox_head.num_classes': 2}).model).bbox_head
    levels = [
        LevelOutput(*(part.to(dtype).requires_grad_() for part in level)) for level in random_levels(head, 1, 640, 640)
    ]
    boxes = torch.tensor(
        [box(99, 99, 30, 9, 30), box(99, 99, 30, 9, 30), box(320, 320, 640, 640), box(200, 200, 30, 0)]
    )
    with torch.autocast('cpu', torch.bfloat16):
        loss = sum(head.loss_by_feat(levels, [InstanceData(bboxes=boxes, labels=torch.zeros(4, dtype=int))]).values())
    assert loss.isfinite()
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(loss, [level.sides for level in levels]))


@pytest.mark.parametrize('name', ['edge', 'yolov11_mpd', 'yolo11_obb'])
def test_an_untrained_model_gets_a_box_loss_from_an_object_of_one_cell(name):
    torch.manual_seed(0)
    model = MODELS.build(load_config(name).model)
    boxes = torch.tensor([box(60, 60, 8, 8) if model.oriented else [56.0, 56, 64, 64]])
    labelled = [InstanceData(bboxes=boxes, labels=torch.zeros(1, dtype=int))] * 2
    assert model.bbox_head.loss_by_feat(model(torch.rand(2, 3, 128, 128)), labelled)['loss_dfl'] > 0.05


def test_a_perfect_box_has_a_finite_gradient():
    predicted = torch.tensor([box(10, 10, 6, 2, 30)], requires_grad=True)
    assert torch.autograd.grad(ProbIoULoss()(predicted, predicted.detach(), ONE), predicted)[0].isfinite().all()


@pytest.mark.parametrize(
    ('key', 'theirs'),
    [
        ('loss_cls', {'type': 'mmdet.CrossEntropyLoss', 'use_sigmoid': True, 'loss_weight': 2.0}),
        ('loss_dfl', {'type': 'mmdet.DistributionFocalLoss', 'loss_weight': 1.5}),
        ('loss_bbox', {'type': 'mmdet.GIoULoss'}),
        ('loss_cls', {'type': 'mmdet.VarifocalLoss'}),
        ('loss_cls', {'type': 'QualityFocalLoss'}),
    ],
)
@pytest.mark.parametrize('boxes', [[[5.0, 5, 60, 50], [40, 10, 90, 30]], []])
def test_mmdetections_losses_fit_our_head_and_the_same_loss_gives_the_same_value(key, theirs, boxes):
    ours, swapped = (
        MODELS.build(load_config('yolo11', {'model.bbox_head.num_classes': 2, **options}).model).bbox_head
        for options in ({}, {f'model.bbox_head.{key}': {'_delete_': True, **theirs}})
    )
    labelled = [InstanceData(bboxes=torch.tensor(boxes).reshape(-1, 4), labels=torch.arange(len(boxes)))]
    before, after = (
        head.loss_by_feat(random_levels(head, 1, 64, 96), labelled)[key].item() for head in (ours, swapped)
    )
    assert type(getattr(swapped, key)).__module__.startswith('mmdet')
    assert (after == pytest.approx(before, rel=1e-4)) == ('loss_weight' in theirs or before == 0)


def test_mmrotates_exact_iou_loss_fits_our_oriented_head():
    loss = {'_delete_': True, 'type': 'mmrotate.RotatedIoULoss', 'mode': 'linear'}
    options = {'model.bbox_head.num_classes': 2, 'model.bbox_head.loss_bbox': loss}
    head = MODELS.build(load_config('yolo11_obb', options).model).bbox_head
    labelled = [InstanceData(bboxes=torch.tensor([box(40, 30, 50, 20, 30)]), labels=torch.tensor([1]))]
    assert 0 < head.loss_by_feat(random_levels(head, 1, 64, 96), labelled)['loss_bbox'] < 1
