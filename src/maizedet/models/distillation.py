"""Feature distillation from a frozen ImageNet backbone."""

from collections.abc import Sequence

import torch
from mmengine.model import BaseDataPreprocessor
from torch import Tensor, nn

from maizedet.registry import MODELS

from .cells import cell_rows
from .preprocessor import as_unit_rgb
from .timm_backbone import TimmBackbone

RIDGE = 0.01
# The teacher sees no more of a batch than this, which bounds its cost.
MOST_PIXELS = 4 * 640 * 640


def _standardised(maps: Tensor) -> Tensor:
    """(cells, channels), each channel centred, and all scaled together to a mean variance of 1."""
    rows = cell_rows(maps).float()
    rows = rows - rows.mean(dim=0)
    return rows * (rows.square().mean() + 1e-12).rsqrt()


def unexplained(student: Tensor, teacher: Tensor) -> Tensor:
    """The share of the teacher's variance that the best linear map from the student's channels leaves over."""
    with torch.autocast(student.device.type, enabled=False):
        source, target = _standardised(student), _standardised(teacher)
        with torch.no_grad():  # the map is at its optimum, so the gradient through it is next to nothing
            covariance = source.T @ source
            covariance.diagonal().add_(RIDGE * len(source))
            mapping = torch.linalg.solve_ex(covariance, source.T @ target).result  # `solve` waits to check for errors
        return (source @ mapping - target).square().mean()


@MODELS.register_module()
class FeatureDistillation(nn.Module):
    """Asks a backbone's maps at strides 8 to 32 to hold what a pretrained one sees in the same images.

    The linear map between the two is solved for each batch, so nothing is added to the model or its checkpoints.

    Args:
        teacher: timm's name for the pretrained network.
        loss_weight: At 0 the teacher is neither loaded nor run.
        weights_file: The teacher's ``.safetensors`` file, in place of a download.
    """

    def __init__(self, teacher: str, loss_weight: float = 0.0, weights_file: str | None = None) -> None:
        super().__init__()
        self.name, self.loss_weight, self.weights_file = teacher, loss_weight, weights_file
        self.strength = 1.0  # the share of the weight that applies now, which a hook may lower
        self._teacher: list[TimmBackbone] = []  # in a list, so that it is not saved, trained or averaged
        self._placed_for: tuple[torch.device, bool] | None = None

    def init_weights(self) -> None:
        if self.loss_weight and not self._teacher:
            with torch.random.fork_rng(devices=[]):
                teacher = TimmBackbone(self.name, (8, 16, 32), weights_file=self.weights_file)
                teacher.init_weights('model.distillation.weights_file')
            self._teacher.append(teacher.eval())

    def forward(
        self, inputs: Tensor, features: Sequence[Tensor], preprocessor: BaseDataPreprocessor
    ) -> dict[str, Tensor]:
        if not self.loss_weight * self.strength:
            return {}
        count, teacher = max(1, MOST_PIXELS // inputs[0, 0].numel()), self._teacher_beside(inputs)
        with torch.no_grad():
            targets = teacher(as_unit_rgb(inputs[:count], preprocessor))
        students = {level.shape[2:]: level[:count] for level in features}
        shares = [unexplained(students[target.shape[2:]], target) for target in targets if target.shape[2:] in students]
        return {'loss_distill': self.loss_weight * self.strength * torch.stack(shares).mean()}

    def _teacher_beside(self, inputs: Tensor) -> nn.Module:
        """On the images' device and in their memory layout."""
        self.init_weights()
        channels_last = inputs.is_contiguous(memory_format=torch.channels_last)
        if self._placed_for != (inputs.device, channels_last):
            self._placed_for = inputs.device, channels_last
            layout = torch.channels_last if channels_last else torch.contiguous_format
            self._teacher[0].to(inputs.device, memory_format=layout)  # type: ignore[call-overload]
        return self._teacher[0]
