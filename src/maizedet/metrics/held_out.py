"""Which photos a model may be scored on."""

from collections.abc import Collection

from maizedet.core.errors import UserError, brief
from maizedet.core.progress import log
from maizedet.labels import LabelledSet, Photo
from maizedet.labels.copies import copies_of
from maizedet.labels.dataset import SPLITS
from maizedet.labels.layout import split_word
from maizedet.labels.splitting import with_splits


def choose_photos(
    dataset: LabelledSet, trained_on: Collection[str], validated_on: Collection[str] = (), split: str | None = None
) -> tuple[str, list[Photo]]:
    """The split's name and photos: ``split``, or the test split, or else the validation split, or else all.

    ``trained_on`` and ``validated_on`` are the digests of the model's own photos. Its training photos, and copies of
    them, are scored only under the name ``train``.
    """
    if split not in (None, 'all') and not (split := split_word(given := str(split))):
        raise UserError(f'there is no split called {given}; choose train, val, test or all')
    roles = _remembered_roles(dataset, trained_on, validated_on)
    name, photos = _split_of(dataset, roles, split)
    if name == 'train':
        log.warning('this is the training split: its figures say nothing about new photos')
        return name, photos
    if not (unseen := _unseen(photos, roles)):
        raise UserError(
            f'the model was trained on all of these photos in {dataset.root}, or on copies of them; '
            'use --split train to score its training photos anyway'
        )
    if chosen_on := sum(roles[photo] == 'val' for photo in unseen):
        log.info(f'{chosen_on} of these photos chose the checkpoint and its threshold, so new photos may score lower')
    return name, unseen


def training_and_validation(
    dataset: LabelledSet, trained_on: Collection[str], validated_on: Collection[str]
) -> tuple[list[Photo], list[Photo]]:
    """The photos that the model remembers as such, or else the dataset's own splits."""
    roles = _remembered_roles(dataset, trained_on, validated_on)
    training, validation = ([photo for photo in roles if roles[photo] == role] for role in ('train', 'val'))
    if not (training and validation):
        dataset = with_splits(dataset)
        roles = _remembered_roles(dataset, trained_on, validated_on)
        training, validation = dataset.split('train'), dataset.split('val')
    if not (unseen := _unseen(validation, roles)):
        log.warning('no other photos are left, so those are used after all: they compare forms of one model only')
    return training, unseen or validation


def _remembered_roles(
    dataset: LabelledSet, trained_on: Collection[str], validated_on: Collection[str]
) -> dict[Photo, str]:
    """What each photo was to the model, however the folder has changed since. One that it never saw is ``test``."""
    dataset.hash_photos()
    known = {**dict.fromkeys(validated_on, 'val'), **dict.fromkeys(trained_on, 'train')}
    return {photo: known.get(photo.digest, 'test') for photo in dataset.photos}


def _split_of(dataset: LabelledSet, roles: dict[Photo, str], split: str | None) -> tuple[str, list[Photo]]:
    """A split that the dataset declares, or else one that training made."""
    for name in [split] if split else ['test', 'val']:
        if photos := dataset.split(name):
            return name, photos
    present = set(roles.values())
    name = split or ('all' if 'train' not in present else 'test' if 'test' in present else 'val')
    photos = [photo for photo, role in roles.items() if name in (role, 'all')]
    if split and not photos:
        names = [name for name in SPLITS if dataset.split(name) or name in present]
        raise UserError(f'{dataset.root} has no {split} split; it has {", ".join(names)}')
    return name, photos


def _unseen(photos: list[Photo], roles: dict[Photo, str]) -> list[Photo]:
    """Leaves out, aloud, the model's training photos and the copies of those that the dataset holds."""
    trained = [photo for photo in photos if roles[photo] == 'train']
    others = [photo for photo in photos if roles[photo] != 'train']
    copies = copies_of(others, [photo for photo, role in roles.items() if role == 'train'])
    for kind, left_out in (('photos that the model was trained on', trained), ('copies of training photos', copies)):
        if left_out:
            log.warning(f'{kind}, not scored: {len(left_out)} ({brief([photo.name for photo in left_out], 3)})')
    copied = set(copies)
    return [photo for photo in others if photo not in copied]
