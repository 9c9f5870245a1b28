"""Background photos: a folder of them that needs no labels, their splits, and what follows from having none."""

from dataclasses import replace
from pathlib import Path

from maizedet.core.errors import UserError

from .dataset import LabelledSet, Photo, loose_name
from .layout import BACKGROUND_FOLDERS, fold
from .splitting import plan_splits

HOW_TO_ADD = 'Put photos of healthy plants or bare ground in a folder called negatives in the dataset, without labels'


def in_background_folders(paths: list[Path], root: Path, labelled: list[Photo]) -> list[Path]:
    """The paths that lie in a folder of background photos.

    A folder that holds objects of a class with its own name is that class's folder. The dataset's own folder counts
    only if it holds no object at all.
    """
    folders = {folder for parent in {path.parent for path in paths} for folder in _named_folders(parent, root)}
    for photo in labelled if folders else ():
        if photo.path and photo.shapes:
            classes = {loose_name(shape.name) for shape in photo.shapes}
            folders -= {folder for folder in _named_folders(photo.path.parent, root) if fold(folder.name) in classes}
            folders.discard(root)
    return [path for path in paths if folders and not folders.isdisjoint(path.parents)]


def _named_folders(folder: Path, root: Path) -> list[Path]:
    named = [one for one in (folder, *folder.parents) if fold(one.name) in BACKGROUND_FOLDERS]
    return [one for one in named if one not in root.parents]


def share_out(dataset: LabelledSet, backgrounds: list[Photo]) -> LabelledSet:
    """Gives these photos, which are in no split, to the splits that the dataset has.

    Where it has no validation split, they join the photos from which training makes one.
    """
    loose = set(backgrounds)
    present = {photo.split for photo in dataset.photos if photo.shapes}
    if not (loose and present):
        return dataset
    pool = next(split for split in ('train', None, 'test', 'val') if split in present)
    splits: dict[Photo, str | None] = dict.fromkeys(backgrounds, pool)
    if pool in ('train', None):
        held_out = present & {'val', 'test'}
        made = _own_splits(dataset, backgrounds) if held_out else {}
        splits.update({photo: made[photo.name] for photo in backgrounds if made.get(photo.name) in held_out})
    return replace(
        dataset, photos=[photo.in_split(splits[photo]) if photo in loose else photo for photo in dataset.photos]
    )


def _own_splits(dataset: LabelledSet, photos: list[Photo]) -> dict[str, str | None]:
    """As training would split these photos alone: by their content, with copies on one side."""
    try:
        return {photo.name: photo.split for photo in plan_splits(replace(dataset, photos=photos)).dataset.photos}
    except UserError:  # too few to split, or one is damaged, which whoever decodes it reports
        return {}


def background_warning(training: list[Photo], validation: list[Photo]) -> str | None:
    """What a model lacks if either split has no photo without objects."""
    in_training, in_validation = (any(not photo.shapes for photo in photos) for photos in (training, validation))
    if in_training and in_validation:
        return None
    unlearned = 'the model never sees a photo without objects and may report some in every photo'
    unmeasured = 'its threshold is chosen without counting false alarms on such photos'
    if in_validation:
        return f'no background photos in the training split, so {unlearned}. {HOW_TO_ADD}'
    if in_training:
        return (
            "no background photos in the validation split, so the model's threshold is chosen without counting false "
            f'alarms on photos without objects. {HOW_TO_ADD}'
        )
    return f'no background photos, so {unlearned}, and {unmeasured}. {HOW_TO_ADD}'
