import pytest
import torch
from maizedet.projects.pgi_yolo import IRMB, C2PSAiRMB, GSConv
from torch.nn import functional as F
from torch.testing import assert_close

from oracles import cb, cbs, norm, random_map, scrambled


def test_gsconv_interleaves_its_dense_and_depthwise_halves():
    block, x = scrambled(GSConv(64, 64, 3, 2)), random_map(2, 64, 8, 6)
    dense, y = cbs(block.dense, x, stride=2), block(x)
    assert_close(y[:, 0::2], dense)
    assert_close(y[:, 1::2], cbs(block.depthwise, dense))
    assert sum(parameter.numel() for parameter in block.parameters()) == 19_360


@pytest.mark.parametrize(('height', 'width'), [(20, 15), (7, 14), (2, 3)])
def test_irmb_window_by_window(height, width):
    block, x = scrambled(IRMB(128)), random_map(2, 128, height, width)
    z = F.pad(norm(block.norm, x), (0, -width % 7, 0, -height % 7))
    rows, columns = z.shape[2] // 7, z.shape[3] // 7
    (query, key), value = block.query_key(z).chunk(2, 1), block.value(z).relu()
    y = torch.zeros_like(z)
    for row in range(rows):
        for column in range(columns):
            for head in (slice(0, 64), slice(64, 128)):
                window = (slice(None), head, slice(row, None, rows), slice(column, None, columns))
                q, k, v = (part[window].flatten(2) for part in (query, key, value))
                y[window] = (v @ (q.mT @ k / 8).softmax(2).mT).unflatten(2, (7, 7))
    y = y[..., :height, :width]
    assert_close(block(x), x + block.project(y + cbs(block.local, y)))
    assert sum(parameter.numel() for parameter in block.parameters()) == 67_200


def test_c2psa_irmb_has_one_outer_residual():
    block, x = scrambled(C2PSAiRMB(128)), random_map(1, 128, 4, 4)
    kept, v = cbs(block.enter, x).chunk(2, 1)
    v = block.attention(v)
    v = v + cb(block.feed_forward[1], cbs(block.feed_forward[0], v))
    assert_close(block(x), cbs(block.merge, torch.cat((kept, v), 1)))
