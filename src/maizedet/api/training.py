"""``maizedet train``."""

from pathlib import Path
from typing import Any

from mmengine.config import Config

from maizedet.core.files import PathLike, absolute
from maizedet.core.progress import log
from maizedet.core.windows import TileSetting, tile_setting
from maizedet.gpu_advice import unusable_gpu_message
from maizedet.hardware import choose_device, half_precision, use_threads
from maizedet.labels import ReadOptions
from maizedet.training.distributed import process_group
from maizedet.training.launching import Request, as_settings, launch
from maizedet.training.run import fill_for_machine, read_data


def train(
    config: PathLike,
    data: PathLike | None = None,
    *,
    epochs: int | None = None,
    img_size: int | None = None,
    tile: TileSetting | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    init: PathLike | None = None,
    work_dir: PathLike | None = None,
    resume: bool | PathLike = False,
    amp: bool = False,
    auto_scale_lr: bool = False,
    cfg_options: dict[str, Any] | None = None,
    read_options: ReadOptions | None = None,
    launcher: str = 'none',
    device: str | None = None,
    threads: int | None = None,
) -> Path:
    """Trains a detector, and returns the path of its best checkpoint.

    Args:
        config: A config file, ours or MMDetection's, or the name of a shipped one, such as ``pgi_yolo_obb``.
        data: A folder of labelled photos in any supported format. By default the config's, or a synthetic sample.
        epochs: Overrides the config's ``train_cfg.max_epochs``.
        img_size: Overrides its ``img_size``: the long side of the input, a multiple of 32.
        tile: Overrides its ``tile``: ``auto`` trains on crops where the objects are too small for whole photos, ``off``
            never does, and a number is the crops' side in pixels of the photos.
        batch_size: Overrides its ``train_dataloader.batch_size``, which counts the photos in each process.
        seed: Overrides its ``randomness.seed``.
        init: Overrides its ``init``: a checkpoint or zoo name, ``imagenet``, or ``none`` for random weights.
        work_dir: The run folder. By default a new one in ``work_dirs``.
        resume: Goes on from the run folder's last epoch, or from this checkpoint or run folder.
        amp: Trains in half precision even where that is not the default.
        auto_scale_lr: Scales the learning rate by the batch size over ``auto_scale_lr.base_batch_size``.
        cfg_options: Any other settings, by dotted keys such as ``optim_wrapper.optimizer.lr``.
        read_options: How to read the labels, where they do not say.
        launcher: ``pytorch`` or ``slurm``, in a process that one of those started.
        device: ``cpu``, ``mps``, ``cuda`` or ``cuda:N``. By default a CUDA GPU if there is one.
        threads: CPU threads. By default one for each core.
    """
    flags = as_settings(
        data=data and str(absolute(data)),
        epochs=epochs,
        img_size=img_size,
        tile=None if tile is None else str(tile_setting(tile)),
        batch_size=batch_size,
        seed=seed,
        init=init and str(absolute(init) if Path(init).is_file() else init),
        amp=half_precision(choose_device(device)) if amp else None,
        auto_scale_lr=auto_scale_lr or None,
        **vars(read_options or ReadOptions()),
    )
    use_threads(threads)
    if device != 'cpu' and (message := unusable_gpu_message()):
        log.warning(message)
    with process_group(launcher, device):
        # Slurm's set-up has only now said which GPU is this process's.
        request = Request(config, cfg_options or {}, flags, choose_device(device))
        return launch(request, work_dir, True if resume == 'auto' else resume)


def fill_config(config: PathLike, data: PathLike | None = None, *, cfg_options: dict[str, Any] | None = None) -> Config:
    """The whole config that ``train`` would run, for ``Runner.from_cfg`` once it has a ``work_dir``.

    Args:
        config: A config file, or the name of a shipped one.
        data: A folder of labelled photos. By default the config's, or a synthetic sample.
        cfg_options: Settings to lay over the config, by dotted keys.
    """
    request = Request(config, cfg_options or {}, as_settings(data=data and str(absolute(data))), choose_device(None))
    loaded = request.load()
    return fill_for_machine(loaded, read_data(loaded), request.device)
