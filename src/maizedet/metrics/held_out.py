"""Which photos a model may be scored on."""

from dataclasses import replace

from maizedet.core.errors import UserError, brief
from maizedet.core.progress import log
from maizedet.labels import LabelledSet, Photo
from maizedet.labels.dataset import SPLITS
from maizedet.labels.layout import split_word
from maizedet.runtime import ModelInfo


def choose_photos(dataset: LabelledSet, info: ModelInfo, split: str | None) -> tuple[str, list[Photo]]:
    """The split's name and photos: ``split``, or the test split, or else the validation split, or else all.

    Photos that the model was trained on are scored only under the name ``train``.
    """
    if split not in (None, 'all') and not (split := split_word(wanted := str(split))):
        raise UserError(f'there is no split called {wanted}; choose train, val, test or all')
    trained, validated = set(info.trained_on), set(info.validated_on)
    declared = [name for name in ([split] if split else ('test', 'val')) if dataset.split(name)]
    if declared:
        name, photos = declared[0], dataset.split(declared[0])
        replace(dataset, photos=photos).hash_photos()
    else:
        # Training made these splits itself. The model remembers them, however the folder has changed since.
        dataset.hash_photos()
        digests = [photo.digest for photo in dataset.photos]
        roles = ['train' if digest in trained else 'val' if digest in validated else 'test' for digest in digests]
        name = split or ('all' if 'train' not in roles else 'test' if 'test' in roles else 'val')
        photos = [photo for photo, role in zip(dataset.photos, roles, strict=True) if name in (role, 'all')]
        if split and not photos:
            present = [name for name in SPLITS if dataset.split(name) or name in roles]
            raise UserError(f'{dataset.root} has no {split} split; it has {", ".join(present)}')
    if name == 'train':
        log.warning('this is the training split: its figures say nothing about new photos')
        return name, photos

    seen, unseen = ([photo for photo in photos if (photo.digest in trained) == is_seen] for is_seen in (True, False))
    if not unseen:
        raise UserError(
            f'the model was trained on all of these photos in {dataset.root}; use --split train to score them anyway'
        )
    if seen:
        log.warning(
            f'photos that the model was trained on, not scored: {len(seen)} '
            f'({brief([photo.name for photo in seen], 3)})'
        )
    if chosen_on := sum(photo.digest in validated for photo in unseen):
        log.info(f'{chosen_on} of these photos chose the checkpoint and its threshold, so new photos may score lower')
    return name, unseen
