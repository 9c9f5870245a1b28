"""Sources in, results out, over any network that gives dense boxes and scores. Never imports torch."""

from .model_info import ModelInfo
from .network import Network
from .predictor import Predictor

__all__ = ['ModelInfo', 'Network', 'Predictor']
