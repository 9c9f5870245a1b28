"""PGi-YOLO and YOLOv11-MPD for maize, as an OpenMMLab extension.

Each name is imported when it is first used, so that ``import maizedet`` is quick and needs no torch.
"""

import os

import lazy_loader

# On Linux, torch's idle threads spin for milliseconds. Beside any other busy process that makes training many times
# slower. This is read when torch loads.
os.environ.setdefault('GOMP_SPINCOUNT', '2000')

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
