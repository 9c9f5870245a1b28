from .gsconv import GSConv
from .irmb import IRMB, C2PSAiRMB

__all__ = ['IRMB', 'C2PSAiRMB', 'GSConv']
