"""The groups that a user names with ``--group-by``: fields, days, cameras or videos."""

from pathlib import PurePosixPath

from maizedet.core.errors import UserError, brief

from .dataset import Photo
from .grouping import matched_names, own_folder
from .sequences import find_sequences

NO_VIDEO = '(single photos)'


def group_names(photos: list[Photo], group_by: str) -> list[str]:
    """Each photo's folder, its video or burst, or the part of its path that a pattern matches or captures."""
    if group_by == 'folder':
        return [own_folder(photo) or PurePosixPath(photo.name).parent.as_posix() for photo in photos]
    if group_by == 'video':
        videos = {photo: sequence.name for sequence in find_sequences(photos) for photo in sequence.photos}
        return [videos.get(photo, NO_VIDEO) for photo in photos]
    names = matched_names([photo.name for photo in photos], group_by)
    if unmatched := [photo.name for photo, name in zip(photos, names, strict=True) if not name]:
        raise UserError(f'--group-by "{group_by}" does not match {brief(unmatched)}')
    return [name for name in names if name]
