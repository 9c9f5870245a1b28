"""A stored model, ready to predict."""

from pathlib import Path

from maizedet.core.files import PathLike
from maizedet.runtime import Predictor


class Detector(Predictor):
    """``Detector('best.pth')(source)`` gives a ``Result`` for each image, by default at the model's own threshold."""

    def __init__(
        self, model: PathLike, score_thr: float | None = None, device: str | None = None, threads: int | None = None
    ) -> None:
        from maizedet.engine.network import TorchNetwork  # torch loads only once a checkpoint is opened

        super().__init__(TorchNetwork(Path(model), device, threads), score_thr)

    @property
    def classes(self) -> list[str]:
        return self.info.classes
