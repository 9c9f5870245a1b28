"""C3k2 with RFCAConv inside.

Source: YOLOv11-MPD's C3k2_RFCAConv.
Departures: the paper applies it to "selected" layers; all of them fit its parameter counts best.
"""

from maizedet.models.blocks import C3k2
from maizedet.registry import MODELS

from .rfcaconv import RFCAConv


@MODELS.register_module()
class C3k2RFCAConv(C3k2):
    """C3k2 with RFCAConv as the second convolution of every bottleneck."""

    second_conv = RFCAConv
