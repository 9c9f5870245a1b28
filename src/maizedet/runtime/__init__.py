"""Sources in, results out, over any network that gives dense boxes and scores. Never imports torch."""

from .model_info import ModelInfo
from .predictor import Network, Predictor

__all__ = ['ModelInfo', 'Network', 'Predictor']
