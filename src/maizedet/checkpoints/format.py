"""Checkpoints: tensors and plain values only, with the model described as data. Opening one runs no code."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from maizedet.core.errors import UserError, brief
from maizedet.core.files import atomic_write, check_size
from maizedet.core.held_files import latest_version
from maizedet.runtime import ModelInfo
from maizedet.runtime.model_info import check_format_version

from .description import UnknownComponent, build, check_description, class_count, is_all_ours, is_oriented
from .migrations import from_version_1

FORMAT, FORMAT_VERSION = 'maizedet-checkpoint', 2
MAX_BYTES = 4 << 30
# Some networks build a part and then drop it.
SPARE_PARAMETERS = 50_000_000


@dataclass(frozen=True)
class Checkpoint:
    """``state_dict`` has the averaged weights. Only ``last.pth`` has ``training``, which resuming needs."""

    info: ModelInfo
    model: dict[str, Any]
    state_dict: dict[str, Tensor]
    epoch: int
    training: dict[str, Any] | None = None

    def save(self, path: Path) -> None:
        content = {'format': FORMAT, 'format_version': FORMAT_VERSION, **vars(self), 'info': self.info.to_dict()}
        buffer = io.BytesIO()  # writing it ourselves makes a full disk an OSError, and not an internal error of torch's
        torch.save(content, buffer)
        with atomic_write(path) as file:
            file.write(buffer.getbuffer())

    def save_weights(self, path: Path, dtype: torch.dtype) -> None:
        """As safetensors, with the description in the header and nothing to resume from."""
        tensors = {
            name: value.to(dtype if value.is_floating_point() else value.dtype, copy=True).contiguous()
            for name, value in self.state_dict.items()
        }
        if overflowing := [name for name, value in tensors.items() if not value.isfinite().all()]:
            raise UserError(f'{brief(overflowing, 3)} cannot be held in {dtype}; publish the checkpoint as it is')
        described = {'format': FORMAT, 'format_version': FORMAT_VERSION, 'model': self.model, 'epoch': self.epoch}
        header = json.dumps({**described, 'info': self.info.to_dict(), 'training': None})
        with atomic_write(path) as file:
            file.write(safetensors.torch.save(tensors, {'maizedet': header}))

    @classmethod
    def load(cls, path: Path) -> 'Checkpoint':
        path = latest_version(path)
        content = _read_safetensors(path) if path.suffix == '.safetensors' else _read(path)
        if not isinstance(content, dict) or content.get('format') != FORMAT:
            raise UserError(f'{path} is not a maizedet checkpoint')
        check_format_version(path, content.get('format_version'), FORMAT_VERSION)
        try:
            if content['format_version'] == 1:
                content = from_version_1(content)
            parts = (content[key] for key in ('model', 'state_dict', 'epoch', 'training'))
            checkpoint = cls(ModelInfo.from_dict(content['info']), *parts)
            checkpoint._check()
        except UnknownComponent as error:
            raise UserError(
                f'{path}: {error}. Opening a model imports nothing, so name the module that registers it, with '
                "--custom-imports MODULE or in `test` with the model's config"
            ) from None
        except Exception as error:  # constructors can fail in any way on a description that was tampered with
            raise UserError(f'{path}: the checkpoint is not valid ({type(error).__name__}: {error})') from None
        return checkpoint

    def _check(self) -> None:
        check_description(self.model)
        most_values = sum(value.untyped_storage().nbytes() for value in self.state_dict.values()) // 2
        with torch.device('meta') if is_all_ours(self.model) else torch.random.fork_rng(devices=[]):
            model = build(self.model, most_values + SPARE_PARAMETERS)
        built, stored = (
            {name: value.shape for name, value in state.items()} for state in (model.state_dict(), self.state_dict)
        )
        if differing := sorted(name for name in built.keys() | stored.keys() if built.get(name) != stored.get(name)):
            raise ValueError(f'its weights do not fit its model at {brief(differing, 3)}')
        if any(
            value.untyped_storage().nbytes() < value.nbytes or not value.isfinite().all()
            for value in self.state_dict.values()
        ):
            raise ValueError('some weights are incomplete or not finite')
        if (class_count(self.model), is_oriented(self.model)) != (len(self.info.classes), self.info.oriented):
            raise ValueError('its classes or kind of box do not fit its model')


def _read_safetensors(path: Path) -> Any:
    check_size(path, path.stat().st_size, MAX_BYTES)
    try:
        with safetensors.safe_open(path, 'pt') as file:
            described = json.loads((file.metadata() or {}).get('maizedet', '{}'))
            return {**described, 'state_dict': {name: file.get_tensor(name) for name in file.keys()}}  # noqa: SIM118
    except (safetensors.SafetensorError, ValueError, TypeError, RecursionError):
        raise UserError(f'{path} is not a checkpoint, or is damaged or cut short') from None


def check_archive(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()), MAX_BYTES)
            if archive.testzip():
                raise zipfile.BadZipFile
    except (zipfile.BadZipFile, NotImplementedError, ValueError, RuntimeError, EOFError):
        raise UserError(f'{path} is not a checkpoint, or is damaged or cut short') from None


def _read(path: Path) -> Any:
    check_archive(path)
    try:
        with path.open('rb') as file:
            return torch.load(file, map_location='cpu', weights_only=True)
    except Exception:  # the restricted unpickler has no one error type
        raise UserError(
            f'{path} is not a maizedet checkpoint: it holds more than tensors and plain values, so it was not opened'
            + '. To train from Ultralytics or MMDetection weights, name them after --init'
        ) from None
