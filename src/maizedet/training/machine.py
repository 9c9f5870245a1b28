"""Fitting a run to its machine: the loader's workers, and a batch that the GPU has room for."""

import copy
import os
import platform
import re
import sys
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import all_gather_object, get_world_size

from maizedet.checkpoints.description import build, describe
from maizedet.core.letterbox import rounded_size
from maizedet.core.nested import value_at
from maizedet.core.progress import log
from maizedet.hardware import best_precision
from maizedet.runtime.board import usable_cores

# A spawned worker loads torch for itself, which on Windows takes gigabytes.
MOST_FORKED_WORKERS, MOST_SPAWNED_WORKERS = 8, 4
# Allowances beyond the activations that a step keeps: for gradients in flight and fragmentation; for each parameter's
# gradient, average and optimiser state; and for cuDNN's workspace, the teacher and validation.
ACTIVATION_FACTOR, BYTES_PER_PARAMETER, RESERVED_BYTES = 1.3, 24, 1 << 30
PROBE_PHOTOS = 2


def worker_count(device: torch.device) -> int:
    """On a CPU, workers would only take cores from the network."""
    if device.type == 'cpu':
        return 0
    local_processes = int(os.environ.get('LOCAL_WORLD_SIZE', 1))
    cores = min(int(os.environ.get('SLURM_CPUS_PER_TASK', usable_cores())), usable_cores() // local_processes)
    if platform.system() == 'Linux':
        return max(0, min(MOST_FORKED_WORKERS, cores - 1))
    if not _main_can_be_imported():
        log.warning("training without loader workers, which need the script's work under `if __name__ == '__main__':`")
        return 0
    return max(0, min(MOST_SPAWNED_WORKERS, cores - 1))


def _main_can_be_imported() -> bool:
    """A spawned worker imports the user's script, and without a guard would begin to train as well."""
    script = Path(getattr(sys.modules['__main__'], '__file__', None) or '')
    if script.suffix != '.py' or script.name == '__main__.py' or not script.is_file():
        return True
    return bool(re.search(rb'__name__\s*==', script.read_bytes()))


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(
        isinstance(error, RuntimeError) and re.search('allocate memory|bad_alloc|out of memory', str(error))
    )


def batch_divisors(config: Config) -> list[int]:
    size = config.train_dataloader.batch_size
    return [divisor for divisor in range(1, size + 1) if size % divisor == 0]


def split_batch(config: Config, divisor: int) -> Config:
    """The filled config with each batch in so many parts, and as many photos in a step as before."""
    config = copy.deepcopy(config)
    config.train_dataloader.batch_size //= divisor
    wrapper = config.optim_wrapper
    if divisor > 1 and (wrapper.get('accumulative_counts') or not wrapper.get('nominal_batch_size')):
        wrapper['accumulative_counts'] = (wrapper.get('accumulative_counts') or 1) * divisor
    return config


def fitting_divisor(config: Config, device: torch.device) -> int:
    """The fewest parts in which a batch fits the free memory of every process's GPU."""
    if device.type != 'cuda':
        return 1
    divisor = divisor_for(config, device, torch.cuda.mem_get_info(device)[0])
    torch.cuda.empty_cache()
    return max(all_gather_object(divisor)) if get_world_size() > 1 else divisor


def divisor_for(config: Config, device: torch.device, free_bytes: int) -> int:
    fixed, per_photo = memory_needed(config, device)
    photos, divisors = (free_bytes - fixed) // per_photo, batch_divisors(config)
    return next(
        (divisor for divisor in divisors if config.train_dataloader.batch_size // divisor <= photos), divisors[-1]
    )


def memory_needed(config: Config, device: torch.device) -> tuple[int, int]:
    """The bytes of a step: fixed, and for each photo. It counts what a copy of the network keeps for backward."""
    with torch.random.fork_rng(devices=[]):
        model = build(describe(config.model.to_dict(), config.default_scope)).to(device).train()
    scale = max(value_at(config.train_dataloader, 'batch_sampler.scales') or [1])
    side = rounded_size(config.train_dataloader.dataset.img_size * scale)
    wrapper = config.optim_wrapper
    precision = wrapper.get('precision', 'auto' if 'Autocast' in wrapper.get('type', '') else 'float32')
    dtype = getattr(torch, best_precision(device) if precision == 'auto' else precision)
    kept: dict[Any, int] = {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.untyped_storage()._cdata] = tensor.untyped_storage().nbytes()
        return tensor

    # MMDetection's two-stage heads need labels to run, so there twice the backbone's and neck's stands for all.
    run, factor = (model, 1) if hasattr(model, 'decode') else (model.extract_feat, 2)
    half = torch.autocast(device.type, dtype, enabled=dtype != torch.float32)
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor), half:
        run(torch.zeros(PROBE_PHOTOS, 3, side, side, device=device))
    parameters = sum(parameter.numel() for parameter in model.parameters())
    per_photo = ACTIVATION_FACTOR * factor * sum(kept.values()) / PROBE_PHOTOS
    return RESERVED_BYTES + BYTES_PER_PARAMETER * parameters, round(per_photo)
