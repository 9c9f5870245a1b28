"""PGi-YOLO and YOLOv11-MPD for maize, as an OpenMMLab extension.

Each name is imported when it is first used, so that ``import maizedet`` is quick and needs no torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
