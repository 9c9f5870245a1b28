import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from maizedet.models.blocks import C2PSA, SPPF, C3k2, ConvBlock
from oracles import cb, cbs, random_map, scrambled


def bottleneck(block, x):
    return x + cbs(block.second, cbs(block.first, x))


def test_conv_block_and_its_folded_form():
    block, x = scrambled(ConvBlock(4, 6, 3, 2)), random_map(2, 4, 9, 8)
    expected = cbs(block, x, stride=2)
    assert_close(block(x), expected)
    block.fuse()
    assert_close(block(x), expected)


def test_conv_block_keeps_pytorchs_start():
    weight = ConvBlock(64, 64, 3).conv.weight
    assert weight.abs().max().item() == pytest.approx(1 / 24, rel=0.01)


@pytest.mark.parametrize('deep', [False, True])
def test_c3k2(deep):
    block, x = scrambled(C3k2(6, 16, deep)), random_map(2, 6, 5, 7)
    entered, inner = cbs(block.enter, x), block.refine
    second = entered[:, 8:]
    if deep:
        through = bottleneck(inner.bottlenecks[1], bottleneck(inner.bottlenecks[0], cbs(inner.enter, second)))
        refined = cbs(inner.merge, torch.cat((through, cbs(inner.bypass, second)), 1))
    else:
        refined = bottleneck(inner, second)
    assert_close(block(x), cbs(block.merge, torch.cat((entered, refined), 1)))


def test_sppf_equals_pooling_at_5_9_and_13():
    block, x = scrambled(SPPF(8)), random_map(1, 8, 15, 16)
    maps = [F.max_pool2d(cbs(block.enter, x), size, 1, size // 2) for size in (1, 5, 9, 13)]
    assert_close(block(x), cbs(block.merge, torch.cat(maps, 1)))


def test_c2psa_head_by_head():
    block, x = scrambled(C2PSA(256)), random_map(1, 256, 3, 4)
    kept, v = cbs(block.enter, x).chunk(2, 1)
    attended, values = [], []
    for head in cb(block.attention.qkv, v)[0].flatten(1).split(128):
        query, key, value = head[:32], head[32:64], head[64:]
        attended.append(value @ (query.T @ key / 32**0.5).softmax(1).T)
        values.append(value)
    attended, values = (torch.cat(maps).reshape(v.shape) for maps in (attended, values))
    v = v + cb(block.attention.project, attended + cb(block.attention.position, values))
    v = v + cb(block.feed_forward[1], cbs(block.feed_forward[0], v))
    assert_close(block(x), cbs(block.merge, torch.cat((kept, v), 1)))
