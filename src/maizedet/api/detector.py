"""A stored model, ready to predict."""

from importlib.util import find_spec
from pathlib import Path

from maizedet.core.errors import UserError
from maizedet.core.files import PathLike
from maizedet.core.progress import waiting
from maizedet.runtime import Network, Predictor
from maizedet.zoo import find_model


class Detector(Predictor):
    """``Detector(model)(source)`` gives a ``Result`` for each image.

    Args:
        model: A checkpoint, an exported ``.onnx`` file or a zoo name.
        score_thr: The lowest score that is reported. By default, the model's own.
        device: ``cpu``, ``cuda`` or another PyTorch device. By default, a GPU where there is one.
        threads: CPU threads. By default, one for each core.
        all_classes: Reports every class that passes the threshold on an object, as mAP needs, and not only the best.
    """

    def __init__(
        self,
        model: PathLike,
        score_thr: float | None = None,
        device: str | None = None,
        threads: int | None = None,
        all_classes: bool = False,
    ) -> None:
        self.path = find_model(model)
        super().__init__(_open(self.path, device, threads), score_thr, all_classes)

    @property
    def classes(self) -> list[str]:
        return self.info.classes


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
