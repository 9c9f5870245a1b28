from .c2psa import C2PSA, Attention
from .c3k2 import C3k2
from .constant import Constant
from .conv import ConvBlock, batch_norm, fold_batch_norm
from .sppf import SPPF

__all__ = ['C2PSA', 'SPPF', 'Attention', 'C3k2', 'Constant', 'ConvBlock', 'batch_norm', 'fold_batch_norm']
