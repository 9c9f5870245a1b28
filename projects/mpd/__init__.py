from .c3k2_rfcaconv import C3k2RFCAConv
from .deconv import DEConv
from .grn_biattn import GRN, BinaryAttention, GRNBiAttn
from .high_frequency import FGRFCAConv, HGDC3k2, HighFrequencyGate
from .lca import LCAC3k2, LocalContextAttention
from .lsdecd import LSDECDHead
from .rfcaconv import RFCAConv

__all__ = [
    'GRN',
    'BinaryAttention',
    'C3k2RFCAConv',
    'DEConv',
    'FGRFCAConv',
    'GRNBiAttn',
    'HGDC3k2',
    'HighFrequencyGate',
    'LCAC3k2',
    'LSDECDHead',
    'LocalContextAttention',
    'RFCAConv',
]
