"""Joining the other processes of a run on several devices or machines."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine.dist import init_dist

from maizedet.core.errors import UserError

LAUNCHER_VARIABLES = {'pytorch': 'RANK', 'slurm': 'SLURM_PROCID'}


@contextmanager
def process_group(launcher: str, on_cpu: bool) -> Iterator[None]:
    if launcher == 'none':
        if int(os.environ.get('WORLD_SIZE', 1)) > 1:
            raise UserError('several processes were started; add --launcher pytorch')
        yield
        return
    if LAUNCHER_VARIABLES.get(launcher) not in os.environ:
        raise UserError(f'--launcher {launcher} needs its launcher; use tools/dist_train.sh or tools/slurm_train.sh')
    if on_cpu and launcher == 'slurm':
        raise UserError('--launcher slurm needs GPUs; on CPUs, start tools/dist_train.sh on each machine')
    if on_cpu:
        torch.distributed.init_process_group('gloo')  # MMEngine's own set-up always selects a CUDA device
    else:
        init_dist(launcher, backend='nccl')
    try:
        yield
    finally:
        torch.distributed.destroy_process_group()
