"""The one evaluator, behind validation, ``test``, ``score``, ``study`` and ``export``. Never imports torch."""

from .evaluation import Evaluation, evaluate
from .matching import PhotoMatch, match_photo

__all__ = ['Evaluation', 'PhotoMatch', 'evaluate', 'match_photo']
