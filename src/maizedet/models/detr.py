"""RT-DETR and DEIMv2 from transformers, on a timm backbone."""

import inspect
from importlib.util import find_spec
from math import ceil, sqrt
from types import SimpleNamespace
from typing import Any

from mmdet.structures import DetDataSample
from torch import Tensor, nn
from torch.nn import functional as F

from maizedet.core.errors import UserError
from maizedet.core.letterbox import PAD_COLOUR, SIZE_MULTIPLE
from maizedet.core.nested import flattened
from maizedet.core.shipped import shipped_folder
from maizedet.registry import MODELS

from .base_detector import BaseDetector, Config
from .heads import AxisAlignedCoder
from .heads.base import DEFAULT_NMS_IOU
from .precision import float32_except

# Each network's class prefix in transformers, and the module that holds its backbone.
NETWORKS = {'RT-DETR': ('RTDetr', 'backbone'), 'DEIMv2': ('Deimv2', 'conv_encoder')}


class _Features(nn.Module):
    """Hands maps that are already computed to a model that expects to compute them."""

    maps: list[Tensor]

    def forward(self, pixel_values: Tensor, **kwargs: Any) -> SimpleNamespace:
        maps, self.maps = self.maps, []
        return SimpleNamespace(feature_maps=maps)


@MODELS.register_module()
class TransformersDetector(BaseDetector):
    """The backbone, the encoder and the decoder's layers may run in bfloat16. The rest holds boxes, and never does.

    Args:
        network: ``RT-DETR`` or ``DEIMv2``.
        backbone: A ``TimmBackbone``, whose ``out_strides`` are the network's levels.
        settings: Arguments of the network's config class in transformers. Only numbers are taken, as text there can
            name something to download.
        num_classes: Training fills it in from the data.
    """

    oriented, nms_iou = False, DEFAULT_NMS_IOU

    def __init__(self, network: str, backbone: Config, settings: Config | None = None, num_classes: int = 1) -> None:
        super().__init__()
        if network not in NETWORKS:
            raise UserError(f'network is {network!r}; it must be {" or ".join(NETWORKS)}')
        if not find_spec('transformers'):
            needed = shipped_folder() / 'requirements' / 'baselines.txt'
            raise UserError(f'{network} needs transformers. Run: pip install -r {needed}')
        import transformers

        (prefix, holder), settings = NETWORKS[network], dict(settings or {})
        config_class = getattr(transformers, f'{prefix}Config')
        for key, value in flattened(settings).items():
            if type(value) not in (int, float) or key.split('.')[0] not in inspect.signature(config_class).parameters:
                raise UserError(f'model.settings.{key} is not a number that {config_class.__name__} takes')
        self.num_classes, self.backbone = num_classes, MODELS.build(backbone)
        widths, strides = list(self.backbone.out_channels), list(self.backbone.out_strides)
        # The library sizes its layers from a backbone of its own, which is then dropped.
        stages = {
            'hidden_sizes': ([8] * 4 + widths)[-4:],
            'depths': [1] * 4,
            'out_indices': [1, 2, 3, 4][-len(widths) :],
        }
        config = config_class(
            backbone_config=transformers.AutoConfig.for_model('resnet', **stages),
            encoder_in_channels=widths,
            feat_strides=strides,
            num_feature_levels=len(strides),
            num_labels=num_classes,
            **settings,
        )
        # The queries are chosen among the cells, so an input with fewer is padded.
        cells_per_pixel = sum(stride**-2 for stride in strides)
        self.least_side = SIZE_MULTIPLE * ceil(sqrt(config.num_queries / cells_per_pixel) / SIZE_MULTIPLE)
        self.network = getattr(transformers, f'{prefix}ForObjectDetection')(config).train()
        self._features = [_Features()]  # in a list, so that it is registered only under the network
        getattr(self.network.model, holder).model = self._features[0]

    def init_weights(self) -> None:
        self.backbone.init_weights()  # transformers has initialised the rest

    def _run(self, inputs: Tensor, data_samples: list[DetDataSample] | None) -> tuple[Any, Tensor]:
        """The library's outputs, and the size that its boxes are fractions of."""
        right, below = (max(0, self.least_side - side) for side in inputs.shape[:1:-1])
        inputs = F.pad(inputs, (0, right, 0, below), value=PAD_COLOUR / 255)
        self._features[0].maps = [level.float() for level in self.backbone(inputs)]
        size = inputs.new_tensor([*inputs.shape[:1:-1]] * 2)
        labels = data_samples and [
            {
                'class_labels': sample.gt_instances.labels.to(size.device),
                'boxes': AxisAlignedCoder().to_targets(sample.gt_instances.bboxes).to(size) / size,
            }
            for sample in data_samples
        ]
        with float32_except([self.network.model.encoder, *self.network.model.decoder.layers], inputs.device):
            return self.network(pixel_values=inputs, labels=labels), size

    def loss(self, inputs: Tensor, data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        return {'loss_detr': self._run(inputs, data_samples)[0].loss}

    def decode(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        outputs, size = self._run(inputs, None)
        return outputs.pred_boxes * size, outputs.logits.sigmoid()
