"""What a config's ``test_dataloader`` says to ``test``."""

import copy
from dataclasses import replace
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import all_gather_object
from mmengine.registry import DefaultScope
from mmengine.runner import Runner

from maizedet.checkpoints.network import TorchNetwork
from maizedet.core.errors import UserError
from maizedet.core.files import PathLike
from maizedet.core.nested import of_type, type_name
from maizedet.core.progress import log, track
from maizedet.core.results import Result
from maizedet.datasets.photo_dataset import photos_in
from maizedet.engine.metric import result_of
from maizedet.labels import LabelledSet, Photo, ReadOptions
from maizedet.metrics.running import limit_for
from maizedet.runtime import Network

from .adopting import is_foreign
from .config import load_config
from .filling import fill_box_type, fill_img_size
from .run import building

DATA_KEYS = ('data_root', 'exif_frame', 'label_format')


class ConfiguredTest:
    """A model describes itself, so of a config only the test data, its pipeline and ``custom_imports`` apply.

    Args:
        config: A config file or name, or None for options alone.
        options: Dotted settings.
        data: Takes the place of the config's data.
        read_options: Those that are set take the place of the config's.
    """

    def __init__(
        self, config: PathLike | None, options: dict[str, Any], data: PathLike | None, read_options: ReadOptions | None
    ) -> None:
        allowed = (*DATA_KEYS, 'test_dataloader', 'test_pipeline')
        if unused := sorted(key for key in options if key.split('.')[0] not in allowed):
            raise UserError(f'a model describes itself, so {", ".join(unused)} cannot be set when testing')
        given = {'data_root': data and str(data), **vars(read_options or ReadOptions())}
        self.config = load_config(config or 'baselines/yolo11', options | {k: v for k, v in given.items() if v})
        role = 'test' if self.config.test_dataloader else 'val'
        self.loader = self.config[f'{role}_dataloader']
        metrics = self.config[f'{role}_evaluator']
        if len(of_type(metrics, 'DetectionMetric')) < len(metrics if isinstance(metrics, list) else [metrics]):
            raise UserError(f'`test` has one evaluator of its own; another in {role}_evaluator needs Runner.test')
        dataset = self.loader.dataset
        self.data = dataset.data_root
        self.read_options = ReadOptions(dataset.get('exif_frame'), dataset.get('label_format'))
        self.split = None if dataset.split == 'test' else dataset.split
        steps = [type_name(step) for step in dataset.get('pipeline', ())]
        self.has_own_pipeline = steps not in (['LetterboxPhoto', 'PackPhoto'], ['LetterboxPhoto', 'PackDetInputs'])

    def select(self, dataset: LabelledSet, photos: list[Photo]) -> list[Photo]:
        return photos_in(replace(dataset, photos=photos), 'all', self.loader.dataset.get('indices'))

    def resize_input(self, network: Network) -> None:
        """Where the test dataset states a size or padding of its own."""
        info, stated = network.info, self.loader.dataset
        network.info = replace(info, **{key: stated[key] for key in ('img_size', 'padding') if key in stated})
        if network.info != info:
            log.info(f'test_dataloader sets {network.info.img_size} px and a padding of {network.info.padding}')

    @torch.no_grad()
    def predict(self, network: Network, dataset: LabelledSet, photos: list[Photo]) -> list[Result]:
        """Through the config's own pipeline. Several processes share the photos, and each gets all results."""
        if not isinstance(network, TorchNetwork):
            raise UserError("an exported model has its own preprocessing, so the config's test pipeline cannot apply")
        loader = self._filled_loader(network, replace(dataset, photos=photos))
        with building(), DefaultScope.overwrite_default_scope(self.config.default_scope):
            batches = Runner.build_dataloader(loader)
        network.model.max_detections, results = limit_for(photos), {}
        for batch in track(batches, 'testing', len(batches)):
            for sample in network.model.test_step(batch):
                results[sample.img_id] = result_of(sample.to_dict(), network.info.classes)
        merged = {index: result for share in all_gather_object(results) for index, result in share.items()}
        return [merged[index] for index in range(len(photos))]

    def _filled_loader(self, network: TorchNetwork, labelled: LabelledSet) -> dict[str, Any]:
        config: Config = copy.deepcopy(self.config)
        config.model, loader = network.description, config.test_dataloader or config.val_dataloader
        for role in ('train', 'val', 'test'):
            (config.get(f'{role}_dataloader') or {}).get('dataset', {}).pop('box_type', None)
        fill_box_type(config)
        if is_foreign(config):  # its pipelines are scaled to the size that the model was trained at
            config.val_dataloader.dataset.img_size = network.info.img_size
            fill_img_size(config, labelled.photos)
        loader.dataset.update(labelled=labelled, split='all', metainfo=None, indices=None)
        loader.dataset.update(img_size=network.info.img_size, padding=network.info.padding)
        loader.persistent_workers = False
        return loader
