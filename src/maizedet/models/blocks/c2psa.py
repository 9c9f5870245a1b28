"""YOLO11's attention stage."""

import torch
from torch import Tensor, nn

from maizedet.registry import MODELS

from .conv import ConvBlock, HalvedConvBlock

KEY_WIDTH, VALUE_WIDTH = 32, 64


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Scaled dot-product attention on (..., positions, width) tensors."""
    return (query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5).softmax(dim=-1) @ value


def split_heads(x: Tensor, heads: int) -> Tensor:
    """A map as (batch, heads, positions, width), each head taking consecutive channels."""
    return x.permute(0, 2, 3, 1).reshape(x.shape[0], -1, heads, x.shape[1] // heads).transpose(1, 2)


def join_heads(x: Tensor, like: Tensor) -> Tensor:
    """Undo ``split_heads``, giving a map of the same height and width as ``like``."""
    return x.transpose(1, 2).reshape(like.shape[0], like.shape[2], like.shape[3], -1).permute(0, 3, 1, 2)


class Attention(nn.Module):
    """Residual self-attention over all positions, with a depthwise convolution as its sense of place."""

    keep_float = True

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = channels // VALUE_WIDTH
        self.qkv = ConvBlock(channels, 2 * channels, activation=None)
        self.position = ConvBlock(channels, channels, 3, groups=channels, activation=None)
        self.project = ConvBlock(channels, channels, activation=None)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = split_heads(self.qkv(x), self.heads).split([KEY_WIDTH, KEY_WIDTH, VALUE_WIDTH], dim=-1)
        return x + self.project(join_heads(attend(query, key, value), x) + self.position(join_heads(value, x)))


@MODELS.register_module()
class C2PSA(nn.Module):
    """Sends half of the channels through attention and a feed-forward step.

    A variant passes its own ``attention``, which includes its residual, and may ``finish`` with another layer.
    """

    def __init__(self, channels: int, attention: nn.Module | None = None, finish: nn.Module | None = None) -> None:
        super().__init__()
        half = channels // 2
        self.enter = HalvedConvBlock(channels, channels)
        self.attention = attention or Attention(half)
        self.feed_forward = nn.Sequential(ConvBlock(half, channels), ConvBlock(channels, half, activation=None))
        self.finish = finish or nn.Identity()
        self.merge = ConvBlock(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        kept, refined = self.enter(x)
        refined = self.attention(refined)
        refined = self.finish(refined + self.feed_forward(refined))
        return self.merge(torch.cat((kept, refined), dim=1))
