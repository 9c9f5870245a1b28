"""RT-DETR and DEIMv2 from transformers, on a timm backbone."""

from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from mmdet.structures import DetDataSample
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.core.errors import UserError
from maizedet.core.letterbox import PAD_COLOUR
from maizedet.core.shipped import shipped_folder
from maizedet.registry import MODELS

from ..base_detector import BaseDetector
from ..heads.base import Config
from .outputs import Outputs
from .precision import float32_except

# Each network's class prefix, the module that holds its backbone, its levels, and its settings beyond the defaults.
NETWORKS: dict[str, tuple[str, str, int, dict[str, Any]]] = {
    'RT-DETR': ('RTDetr', 'backbone', 3, {}),
    'DEIMv2': (  # at its N size
        'Deimv2',
        'conv_encoder',
        2,
        {
            'encoder_hidden_dim': 128,
            'd_model': 128,
            'decoder_in_channels': [128, 128],
            'encoder_ffn_dim': 512,
            'decoder_ffn_dim': 512,
            'hidden_expansion': 0.34,
            'depth_mult': 0.5,
            'decoder_layers': 3,
            'decoder_n_points': [6, 6],
            'encode_proj_layers': [1],
        },
    ),
}
# The 300 queries are chosen among the cells, so a smaller input is padded.
LEAST_SIDE = {3: 128, 2: 256}


class _Features(nn.Module):
    """Hands maps that are already computed to a model that expects to compute them."""

    maps: list[Tensor]

    def forward(self, pixel_values: Tensor, **kwargs: Any) -> SimpleNamespace:
        maps, self.maps = self.maps, []
        return SimpleNamespace(feature_maps=maps)


@MODELS.register_module()
class DETRBaseline(BaseDetector):
    """The backbone, the encoder and the decoder's layers may run in bfloat16. The rest holds boxes, and never does."""

    def __init__(self, network: str, backbone: Config, head: Config) -> None:
        super().__init__()
        if network not in NETWORKS:
            raise UserError(f'network is {network!r}; it must be {" or ".join(NETWORKS)}')
        if not find_spec('transformers'):
            needed = shipped_folder() / 'requirements' / 'baselines.txt'
            raise UserError(f'{network} needs transformers. Run: pip install -r {needed}')
        import transformers

        prefix, holder, self.levels, settings = NETWORKS[network]
        self.head, self.backbone = Outputs(False, **head), MODELS.build(backbone)
        widths = list(self.backbone.out_channels)
        # The library sizes its layers from a backbone of its own, which is then dropped.
        stages = {'hidden_sizes': widths, 'depths': [1] * 4, 'out_indices': list(range(5 - self.levels, 5))}
        stand_in = transformers.AutoConfig.for_model('resnet', **stages)
        config = getattr(transformers, f'{prefix}Config')(
            backbone_config=stand_in,
            encoder_in_channels=widths[-self.levels :],
            feat_strides=[8, 16, 32][-self.levels :],
            num_feature_levels=self.levels,
            num_labels=self.head.num_classes,
            **settings,
        )
        self.network = getattr(transformers, f'{prefix}ForObjectDetection')(config).train()
        self._features = [_Features()]  # in a list, so that it is registered only under the network
        getattr(self.network.model, holder).model = self._features[0]

    def _run(self, inputs: Tensor, data_samples: list[DetDataSample] | None) -> tuple[Any, Tensor]:
        """The library's outputs, and the size that its boxes are fractions of."""
        right, below = (max(0, LEAST_SIDE[self.levels] - side) for side in inputs.shape[:1:-1])
        inputs = F.pad(inputs, (0, right, 0, below), value=PAD_COLOUR / 255)
        self._features[0].maps = [level.float() for level in self.backbone(inputs)[-self.levels :]]
        size = inputs.new_tensor([*inputs.shape[:1:-1]] * 2)
        labels = data_samples and [
            {
                'class_labels': sample.gt_instances.labels.to(size.device),
                'boxes': self.head.coder.to_targets(sample.gt_instances.bboxes).to(size) / size,
            }
            for sample in data_samples
        ]
        with float32_except([self.network.model.encoder, *self.network.model.decoder.layers], inputs.device):
            return self.network(pixel_values=inputs, labels=labels), size

    def loss(self, inputs: Tensor, data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        return {'loss_detr': self._run(inputs, data_samples)[0].loss}

    def dense(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        outputs, size = self._run(inputs, None)
        return outputs.pred_boxes * size, outputs.logits.sigmoid()
