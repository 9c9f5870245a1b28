"""Any of timm's networks as a backbone."""

import logging
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from safetensors.torch import load_file
from torch import Tensor, nn

from maizedet.core.errors import UserError
from maizedet.registry import MODELS

LONGEST_HUB_TIMEOUT = 24 * 3600


def timm_network(name: str, **options: Any) -> Any:
    """Only a plain name is passed on: timm would take one such as ``hf-hub:...`` as a place to load from."""
    import timm  # takes a second, and the papers' networks do without it

    if not (isinstance(name, str) and timm.is_model(name)):
        raise UserError(f'timm has no network called {name}')
    return timm.create_model(name, **options)


def _limit_hub_timeouts() -> None:
    """Behind a slow mirror they may be set to years, but the hub's client fails to connect with one over 24 days."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_HUB_TIMEOUT)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, LONGEST_HUB_TIMEOUT)


def _check_loaded(network: nn.Module, file: str) -> None:
    """timm loads some feature extractors leniently, so another network's file would leave the weights random."""
    stored = {float(value.float().abs().max()) for value in load_file(file).values()}
    if not all(float(value.abs().max()) in stored for value in network.state_dict().values() if value.ndim == 4):
        raise ValueError(f'{file} holds another network')


@MODELS.register_module()
class TimmBackbone(nn.Module):
    """Takes RGB from 0 to 1, and normalises it as the network was trained. ``init_weights`` loads the ImageNet weights.

    Args:
        name: timm's name for the network and its weights.
        out_strides: The maps to give.
        pretrained: Whether ``init_weights`` loads them, from the Hugging Face hub or its cache.
        weights_file: A ``.safetensors`` file to load them from instead.
    """

    def __init__(
        self,
        name: str,
        out_strides: Sequence[int] = (4, 8, 16, 32),
        pretrained: bool = True,
        weights_file: str | None = None,
    ) -> None:
        super().__init__()
        self.name, self.network = name, timm_network(name, features_only=True)
        self.out_strides, self.pretrained, self.weights_file = tuple(out_strides), pretrained, weights_file
        strides = self.network.feature_info.reduction()
        if not set(out_strides) <= set(strides):
            raise UserError(f'{name} gives maps at strides {strides}; a backbone needs {self.out_strides}')
        self.kept = [strides.index(stride) for stride in out_strides]
        self.out_channels = tuple(self.network.feature_info.channels()[index] for index in self.kept)
        # One figure for all three channels: they differ by little, and one each would cost an INT8 model half its time.
        self.mean, self.std = (fmean(self.network.pretrained_cfg[key]) for key in ('mean', 'std'))

    def init_weights(self, setting: str = 'model.backbone.weights_file') -> None:
        """``setting`` is where a config names the file, for the message."""
        file = self.weights_file
        if not self.pretrained:
            return
        if file and not (Path(file).is_file() and file.endswith('.safetensors')):
            raise UserError(f'{file}: no such .safetensors file, which should hold the weights of {self.name}')
        logging.getLogger('timm').setLevel(logging.ERROR)  # it would list the classifier's weights as unexpected
        _limit_hub_timeouts()
        try:
            overlay = {'file': file} if file else None
            published = timm_network(self.name, pretrained=True, pretrained_cfg_overlay=overlay, features_only=True)
            self.network.load_state_dict(published.state_dict())
            if file:
                _check_loaded(self.network, file)
        except Exception as error:  # the hub's client and timm have no one error type
            reason = str(error).partition('\n')[0][:200]
            raise UserError(
                f'the weights of {self.name} did not load ({type(error).__name__}: {reason}). Download '
                f'https://huggingface.co/timm/{self.name}/resolve/main/model.safetensors on a connected machine, and '
                f'name it with --cfg-options {setting}=FILE. --init none trains without ImageNet weights'
            ) from None

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = self.network((images - self.mean) * (1 / self.std))
        channels_last = getattr(self.network, 'output_fmt', 'NCHW') == 'NHWC'
        return tuple(maps[index].permute(0, 3, 1, 2) if channels_last else maps[index] for index in self.kept)
