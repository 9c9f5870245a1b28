"""What a baseline is asked to find."""

from maizedet.core.errors import UserError
from maizedet.registry import TASK_UTILS

from ..heads.base import Config


class Outputs:
    """Stands where our own detectors have their head."""

    def __init__(self, oriented: bool, num_classes: int, coder: Config) -> None:
        self.num_classes, self.coder = num_classes, TASK_UTILS.build(coder)
        if self.coder.oriented != oriented:
            raise UserError(f'this baseline finds only {"oriented" if oriented else "upright"} boxes')
