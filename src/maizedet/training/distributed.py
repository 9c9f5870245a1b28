"""Joining the other processes of a run on several devices or machines."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine.dist import all_gather_object, get_rank, get_world_size, init_dist, is_main_process

from maizedet.core.errors import UserError
from maizedet.core.progress import log
from maizedet.core.results import Result
from maizedet.core.windows import TileSetting
from maizedet.hardware import choose_device
from maizedet.labels import Photo
from maizedet.metrics.running import limit_for, predict_photos
from maizedet.runtime import Network

LAUNCHER_VARIABLES = {'pytorch': 'RANK', 'slurm': 'SLURM_PROCID'}


@contextmanager
def process_group(launcher: str, device: str | None) -> Iterator[int]:
    """Gives this process's rank. Only the first one logs."""
    if launcher == 'none':
        if int(os.environ.get('WORLD_SIZE', 1)) > 1:
            raise UserError('several processes were started; add --launcher pytorch')
        yield 0
        return
    on_cpu = choose_device(device).type == 'cpu'
    if LAUNCHER_VARIABLES.get(launcher) not in os.environ:
        raise UserError(
            f'--launcher {launcher} needs its launcher; use tools/dist_train.sh, dist_test.sh or slurm_train.sh'
        )
    if on_cpu and launcher == 'slurm':
        raise UserError('--launcher slurm needs GPUs; on CPUs, start tools/dist_train.sh on each machine')
    if on_cpu:
        torch.distributed.init_process_group('gloo')  # MMEngine's own set-up always selects a CUDA device
    else:
        init_dist(launcher, backend='nccl')
    level = log.level
    log.setLevel(level if is_main_process() else logging.ERROR)
    try:
        yield get_rank()
    finally:
        log.setLevel(level)
        torch.distributed.destroy_process_group()


def predict_shared(network: Network, photos: list[Photo], score_thr: float, tile: TileSetting) -> list[Result]:
    """As ``predict_photos``, with each process taking its turn at a photo. Each gets all results."""
    processes = get_world_size()
    shares = all_gather_object(
        list(predict_photos(network, photos[get_rank() :: processes], score_thr, limit_for(photos), tile))
    )
    return [shares[index % processes][index // processes] for index in range(len(photos))]
