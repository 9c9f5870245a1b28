import subprocess
import sys

import numpy as np
import pytest
import torch

import maizedet.ops
from maizedet.core.boxes import to_corners
from maizedet.core.errors import UserError
from maizedet.core.iou import iou_matrix
from support import box, random_boxes

pytestmark = pytest.mark.skipif(maizedet.ops.COMPILED, reason="mmcv's own operators are compiled here")
STEMS = torch.tensor([box(0, 0, 60, 15), box(0, 5, 60, 15), box(0, 0, 60, 15, 90)])


def test_rotated_overlaps_through_mmrotate():
    from mmrotate.structures.bbox import rbbox_overlaps

    assert rbbox_overlaps(STEMS[:1], STEMS)[0].tolist() == pytest.approx([1, 0.5, 1 / 7], abs=1e-5)
    assert rbbox_overlaps(STEMS, STEMS.roll(1, 0), 'iof', is_aligned=True).flatten().tolist() == pytest.approx(
        [0.25, 2 / 3, 0.25], abs=1e-5
    )


def test_suppression_through_mmcv():
    from mmcv.ops import nms, nms_rotated

    scores = torch.tensor([0.5, 0.9, 0.7])
    assert nms_rotated(STEMS, scores, 0.4)[1].tolist() == [1, 2]
    assert nms_rotated(STEMS, scores, 0.4, labels=torch.tensor([0, 1, 1]))[1].tolist() == [1, 2, 0]
    assert nms(torch.tensor([[0.0, 0, 10, 10], [1, 0, 11, 10], [20, 0, 30, 10]]), scores, 0.5)[1].tolist() == [1, 2]


def test_any_other_operator_names_its_remedy():
    from mmcv.ops import points_in_polygons

    with pytest.raises(UserError, match=r'points_in_polygons_forward needs a compiled mmcv.*pip install'):
        sys.modules[points_in_polygons.__module__].ext_module.points_in_polygons_forward()


def test_the_torch_free_parts_run_with_torch_blocked(sample, tmp_path):
    code = f"""
import sys
sys.modules.update(dict.fromkeys(['torch', 'mmcv', 'mmengine']))
import maizedet, maizedet.runtime
maizedet.convert_data({str(sample)!r}, 'jsonl', 'labels.jsonl')
print(maizedet.score({str(sample)!r}, 'labels.jsonl')['mAP50-95'])
"""
    assert subprocess.check_output([sys.executable, '-c', code], text=True).strip() == '1.0'


def test_rtmdet_rs_loss_has_its_exact_overlap_and_a_gradient_on_a_cpu():
    from mmcv.ops import diff_iou_rotated_2d

    rng = np.random.default_rng(0)
    first, second = random_boxes(rng, 200, spread=40), random_boxes(rng, 200, spread=40)
    second[:10] = first[:10]
    found = torch.tensor(first, requires_grad=True)
    overlaps = diff_iou_rotated_2d(found[None], torch.tensor(second)[None])[0]
    np.testing.assert_allclose(overlaps.detach(), iou_matrix(to_corners(first), second).diagonal(), atol=1e-4)
    overlaps.sum().backward()
    assert found.grad[10:].isfinite().all()
    assert found.grad.abs().sum() > 0


def test_roi_align_equals_torchvisions_and_its_rotated_form_follows_the_box():
    from mmcv.ops import RoIAlign, RoIAlignRotated

    torch.manual_seed(0)
    maps, rois = torch.rand(2, 3, 20, 20, requires_grad=True), torch.tensor([[1.0, 4, 8, 28, 20], [0, -6, 2, 30, 44]])
    centred = torch.cat(
        (rois[:, :1], (rois[:, 1:3] + rois[:, 3:]) / 2, rois[:, 3:] - rois[:, 1:3], torch.zeros(2, 1)), 1
    )
    expected = RoIAlign(4, 0.5, 2, use_torchvision=True)(maps, rois)
    for pooled in (RoIAlign(4, 0.5, 2)(maps, rois), RoIAlignRotated(4, 0.5, 2, clockwise=True)(maps, centred)):
        torch.testing.assert_close(pooled, expected)
        gradients = (torch.autograd.grad((one**2).sum(), maps, retain_graph=True) for one in (pooled, expected))
        torch.testing.assert_close(*gradients)
    # A quarter turn clockwise lays the box's long side downwards, so along it the row number rises.
    row_numbers = torch.arange(20.0)[:, None].expand(1, 1, 20, 20).contiguous()
    quarter_turn = torch.tensor([[0, 10, 10, 8, 2, torch.pi / 2]])
    pooled = RoIAlignRotated((1, 4), 1.0, 2, clockwise=True)(row_numbers, quarter_turn)
    assert pooled.flatten().tolist() == pytest.approx([6.5, 8.5, 10.5, 12.5], abs=1e-4)


def test_the_focal_loss_that_a_gpu_calls_equals_mmdetections_python_one():
    from mmcv.ops import sigmoid_focal_loss
    from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss

    logits, labels = torch.randn(5, 2, requires_grad=True), torch.tensor([0, 1, 2, 2, 1])
    ours = sigmoid_focal_loss(logits, labels, 2.0, 0.25, None, 'none').sum()
    theirs = py_sigmoid_focal_loss(logits, torch.eye(3)[labels, :2], reduction='sum')
    torch.testing.assert_close(*((loss, *torch.autograd.grad(loss, logits)) for loss in (ours, theirs)))
