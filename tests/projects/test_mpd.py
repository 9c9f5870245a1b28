import copy
from math import log

import pytest
import torch
from maizedet.projects import mpd
from maizedet.projects.mpd.grn_biattn import binarise
from torch.nn import functional as F
from torch.testing import assert_close

from maizedet.registry import MODELS
from maizedet.training.config import load_config
from oracles import cb, cbs, random_map, scrambled


def rfcaconv_as_published(block, x):
    batch, channels = x.shape[:2]
    taps = block.generate_norm(block.generate(x)).relu()
    height, width = taps.shape[2:]
    unfolded = taps.reshape(batch, channels, 3, 3, height, width).permute(0, 1, 4, 2, 5, 3)
    unfolded = unfolded.reshape(batch, channels, 3 * height, 3 * width)
    sequence = block.squeeze_norm(block.squeeze(torch.cat((unfolded.mean(3), unfolded.mean(2)), 2)[..., None]))
    rows, columns = (sequence * (sequence + 3).clamp(0, 6) / 6).split([3 * height, 3 * width], 2)
    gated = unfolded * block.row_gate(rows).sigmoid() * block.column_gate(columns).sigmoid().mT
    return F.conv2d(gated, block.mix.weight.reshape(-1, channels, 3, 3), block.mix.bias, stride=3)


@pytest.mark.parametrize('training', [False, True])
@pytest.mark.parametrize(('channels', 'stride'), [(3, 2), (16, 1), (12, 2)])
def test_flat_rfcaconv_equals_the_published_form_with_gradients_and_statistics(channels, stride, training):
    flat, x = scrambled(mpd.RFCAConv(channels, 5, stride=stride)).train(training), random_map(2, channels, 7, 10)
    published = copy.deepcopy(flat)
    found, expected = flat(x), rfcaconv_as_published(published, x)
    assert_close(found, expected)
    gradients = (
        torch.autograd.grad(y.square().sum(), list(block.parameters()))
        for y, block in ((found, flat), (expected, published))
    )
    assert_close(*gradients)
    assert_close(flat.state_dict(), published.state_dict())


def test_c3k2_rfcaconv_swaps_only_second_convolutions():
    names = [
        name for name, layer in mpd.C3k2RFCAConv(32, 32, deep=True).named_modules() if isinstance(layer, mpd.RFCAConv)
    ]
    assert names == ['refine.bottlenecks.0.second', 'refine.bottlenecks.1.second']


def test_high_frequency_gate_on_worked_values():
    gate = mpd.HighFrequencyGate(1)
    for parameter in gate.parameters():
        torch.nn.init.zeros_(parameter)  # the channel weight is then a half
    gate.gamma.data.fill_(20)
    # The blur leaves the padding out: 1.5, 3 and 4.5.
    assert_close(gate(torch.tensor([[[[0.0, 3, 6]]]])), torch.tensor([[[[-0.75, 3, 6.75]]]]))


@pytest.mark.parametrize('build', [lambda: mpd.FGRFCAConv(8, 8, stride=2), lambda: mpd.HGDC3k2(8, 8)])
def test_gated_blocks_add_their_own_detail(build):
    block, x = scrambled(build()), random_map(2, 8, 6, 6)
    (body, gate), ones = block, torch.ones(8, 1, 3, 3, dtype=torch.float64)
    y = body(x)
    detail = y - F.conv2d(y, ones, padding=1, groups=8) / F.conv2d(torch.ones_like(y), ones, padding=1, groups=8)
    weights = gate.gate[2](F.silu(gate.gate[0](detail.abs().mean((2, 3), keepdim=True)))).sigmoid()
    assert_close(block(x), y + gate.gamma.tanh() * detail * weights)


def test_lca_blends_a_quarter_of_the_channels():
    block, x = scrambled(mpd.LCAC3k2(16, 16)), random_map(2, 16, 6, 5)
    y, lca = block[0](x), block[1]
    local, context = cbs(lca.local, y[:, :4]), cbs(lca.context, y[:, :4])
    logits = lca.choose((local + context).mean((2, 3), keepdim=True))
    share = (logits[:, :1] - logits[:, 1:]).sigmoid()
    blended = y[:, :4] + lca.gamma.tanh() * cb(lca.project, share * local + (1 - share) * context)
    assert_close(block(x), torch.cat((blended, y[:, 4:]), 1))


@pytest.mark.parametrize('kind', [mpd.HighFrequencyGate, mpd.LocalContextAttention, mpd.GRN])
def test_add_ons_start_as_the_identity(kind):
    x = random_map(2, 16, 4, 4).float()
    assert torch.equal(kind(16)(x), x)


def test_binarising_and_its_gradient():
    x = torch.tensor([[0.0, -0.5, 3.5, -4.0]], requires_grad=True)
    y = binarise(x)
    assert y.tolist() == [[2, -2, 2, -2]]
    # Straight through the sign where |x| <= 1, times the mean of 2; and through the mean, sign(x) / 4 times -2 + 4.
    assert torch.autograd.grad(y, x, torch.tensor([[1.0, 2, 3, 0]]))[0].tolist() == [[2, 3.5, 0.5, -0.5]]


@pytest.mark.parametrize('binary', [False, True])
def test_grn_biattn_head_by_head(binary):
    block, x = scrambled(mpd.GRNBiAttn(32, binary)), random_map(1, 32, 3, 4)
    kept, v = cbs(block.enter, x).chunk(2, 1)
    heads = []
    for query, key, value in zip(
        *(third.split(2) for third in block.attention.qkv(v)[0].flatten(1).chunk(3)), strict=True
    ):
        if binary:
            query, key = query.sign() * query.abs().mean(), key.sign() * key.abs().mean()
        heads.append(value @ (query.T @ key / 2**0.5).softmax(1).T)
    v = v + block.attention.project(torch.cat(heads).reshape(v.shape))
    v = v + cb(block.feed_forward[1], cbs(block.feed_forward[0], v))
    assert_close(block(x), cbs(block.merge, torch.cat((kept, block.finish(v)), 1)))


def test_grn_on_worked_values_with_a_dead_channel():
    grn, x = mpd.GRN(2), torch.tensor([[[[3.0, 4]], [[0, 0]]]], requires_grad=True)
    grn.gamma.data.fill_(0.5)
    grn.beta.data.fill_(1)
    y = grn(x)  # the norms are 5 and 0, so the first channel is twice the mean
    assert_close(y, torch.tensor([[[[7.0, 9]], [[1, 1]]]]))
    assert torch.autograd.grad(y.sum(), x)[0].isfinite().all()


@pytest.mark.parametrize(
    ('branch', 'kernel'),
    [
        ('central', [[1, 2, 3], [4, -40, 6], [7, 8, 9]]),
        ('angular', [[-3, 1, 1], [-3, 0, 3], [-1, -1, 3]]),
        ('horizontal', [[1, 0, -1], [2, 0, -2], [3, 0, -3]]),
        ('vertical', [[1, 2, 3], [0, 0, 0], [-1, -2, -3]]),
    ],
)
def test_deconv_difference_kernels(branch, kernel):
    block = mpd.DEConv(16)
    for name, parameter in block.named_parameters():
        parameter.data.fill_(name.endswith('bias'))
    weight = block.differences[branch].weight.data
    weight[3, 5] = torch.arange(1, weight.shape[2] + 1)
    summed, bias = block.summed()
    assert summed[3, 5].tolist() == kernel
    assert bias.tolist() == [5] * 16


def test_lsdecd_shares_its_tower_and_scales_only_the_side_logits():
    head = MODELS.build(load_config('yolov11_mpd', {'model.bbox_head.num_classes': 3}).model).bbox_head
    assert head.classes.bias.tolist() == pytest.approx([log(5 / 3 / 1600)] * 3)
    features = [random_map(1, channels, 4, 4) for channels in (64, 128, 256)]
    for level, output in enumerate(scrambled(head)(features)):
        conv, norm, _ = head.align[level]
        y = F.silu(F.group_norm(conv(features[level]), 16, norm.weight, norm.bias))
        for deconv in head.tower:
            y = F.silu(F.group_norm(F.conv2d(y, *deconv.summed(), padding=1), 16, deconv.norm.weight, deconv.norm.bias))
        assert_close(output.classes, head.classes(y))
        assert_close(output.sides, head.sides(y) * head.level_scales[level])
