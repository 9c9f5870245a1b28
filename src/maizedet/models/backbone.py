"""YOLO11's backbone."""

from torch import Tensor, nn

from maizedet.registry import MODELS

from .layers import BlockChoices, LayerBuilder


@MODELS.register_module()
class YOLO11Backbone(nn.Module):
    """Gives maps at strides 4 to 32. A layer's name ends in its level: level n has stride 2 ** n.

    Args:
        scale: ``n``, ``s`` or ``m``.
        blocks: Registered blocks to use in place of the named layers.
    """

    out_strides = (4, 8, 16, 32)

    def __init__(self, scale: str = 'n', blocks: BlockChoices | None = None) -> None:
        super().__init__()
        layers = LayerBuilder(scale, blocks)
        width = layers.widths
        self.down1 = layers.down('down1', 3, width[1])
        self.down2 = layers.down('down2', width[1], width[2])
        self.stage2 = layers.stage('stage2', width[2], width[3], deep=False, expansion=0.25)
        self.down3 = layers.down('down3', width[3], width[3])
        self.stage3 = layers.stage('stage3', width[3], width[4], deep=False, expansion=0.25)
        self.down4 = layers.down('down4', width[4], width[4])
        self.stage4 = layers.stage('stage4', width[4], width[4], deep=True)
        self.down5 = layers.down('down5', width[4], width[5])
        self.stage5 = layers.stage('stage5', width[5], width[5], deep=True)
        self.pyramid = layers.build('pyramid', 'SPPF', channels=width[5])
        self.attention = layers.build('attention', 'C2PSA', channels=width[5])
        layers.check_all_used()
        self.out_channels = (width[3], width[4], width[4], width[5])

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        level2 = self.stage2(self.down2(self.down1(images)))
        level3 = self.stage3(self.down3(level2))
        level4 = self.stage4(self.down4(level3))
        level5 = self.attention(self.pyramid(self.stage5(self.down5(level4))))
        return level2, level3, level4, level5
