"""A stored model, ready to predict."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike
from maizedet.core.letterbox import check_img_size
from maizedet.core.progress import log, waiting
from maizedet.core.windows import TileSetting
from maizedet.runtime import ModelInfo, Network, Predictor
from maizedet.zoo import find_model


class Detector(Predictor):
    """``Detector(model)(source)`` gives a ``Result`` for each image.

    Args:
        model: A checkpoint, an exported ``.onnx`` file or a zoo name.
        score_thr: The lowest score that is reported. By default, the model's own.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
        all_classes: Reports every class that passes the threshold on an object, as mAP needs, and not only the best.
        tile: ``auto`` cuts large photos into tiles where the evidence is for it, ``off`` takes each whole, and a
            number is a tile's side in pixels of the photo.
        img_size: The long side of the network's input, in place of the model's own.
    """

    def __init__(
        self,
        model: PathLike,
        score_thr: float | None = None,
        device: str | None = None,
        threads: int | None = None,
        all_classes: bool = False,
        tile: TileSetting = 'auto',
        img_size: int | None = None,
    ) -> None:
        self.path = find_model(model)
        network = _open(self.path, device, threads)
        if img_size is not None and img_size != network.info.img_size:
            network.info = _at_size(network.info, img_size, self.path)
        super().__init__(network, score_thr, all_classes, tile=tile)

    @property
    def classes(self) -> list[str]:
        return self.info.classes


def _at_size(info: ModelInfo, img_size: int, path: Path) -> ModelInfo:
    """Features change with the input's size, so the summary of the training photos no longer holds."""
    check_img_size(img_size)
    if info.square:
        raise UserError(f'{path} takes only {info.img_size} pixels; export it again with --img-size {img_size}')
    log.info(
        f'at {img_size} px, and not its own {info.img_size}, the model cannot flag unfamiliar photos, and its '
        'threshold may not suit'
    )
    return replace(info, img_size=img_size, feature_summary=None, photo_rates={})


def _open(path: Path, device: str | None, threads: int | None) -> Network:
    """Each runtime loads only once a model needs it."""
    if path.suffix.lower() == '.onnx':
        from maizedet.runtime.onnx_network import OnnxNetwork

        if device not in (None, 'auto', 'cpu'):
            raise UserError(f'an exported model runs on the CPU; for {device}, use its checkpoint')
        return OnnxNetwork(path, threads)
    if not find_spec('torch'):
        raise UserError(
            f'{path} needs torch, which is not installed here. Where it is, run `maizedet export` and bring that file'
        )
    with waiting('loading PyTorch and the model'):
        from maizedet.checkpoints.network import TorchNetwork

        return TorchNetwork(path, device, threads)
