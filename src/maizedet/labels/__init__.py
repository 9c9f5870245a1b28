"""Users' labels: reading, checking, splitting and converting. Never imports torch."""

from .dataset import LabelledSet, Photo, Shape
from .reading import ReadOptions, read_dataset

__all__ = ['LabelledSet', 'Photo', 'ReadOptions', 'Shape', 'read_dataset']
