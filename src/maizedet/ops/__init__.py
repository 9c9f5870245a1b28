"""Makes mmcv's compiled operators optional. Import this before mmdet or mmrotate.

Those packages bind a failing stub for good if ``mmcv._ext`` is missing when they are first imported.
"""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec

from . import stand_in

EXTENSION = 'mmcv._ext'
COMPILED = find_spec(EXTENSION) is not None

if not COMPILED:
    sys.modules[EXTENSION] = stand_in.Extension(EXTENSION)
    sys.modules[EXTENSION].__spec__ = ModuleSpec(EXTENSION, loader=None)
