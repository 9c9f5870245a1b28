"""What the columns of a table are called, and which attribute names a class."""

import re
from collections.abc import Iterable

# Each in order of preference, as `key` spells them.
IMAGE_KEYS = (
    *('imagepath', 'imgpath', 'filepath', 'path', 'filename', 'imagefilename', 'imagefile', 'imagename', 'imgname'),
    *('fname', 'file', 'image', 'img', 'photo', 'picture', 'imageurl', 'imageid', 'imgid'),
)
CLASS_KEYS = ('classname', 'labelname', 'categoryname', 'class', 'label', 'labels', 'category')
# These name the class only where none of the above is there.
LOOSE_CLASS_KEYS = ('species', 'name', 'type', 'object', 'objectname', 'cls', 'classid', 'labelid', 'categoryid')
# A class for objects whose file gives none.
ONLY_CLASS = 'object'


def key(name: str) -> str:
    """``x_min``, ``X Min`` and ``xmin (px)`` are one name."""
    return re.sub(r'\((px|pixels?)\)|[\W_]', '', name.casefold())


def class_keys(keys: Iterable[str]) -> list[str]:
    """Those of the keys that may name the class."""
    present = set(keys)
    return [one for one in CLASS_KEYS if one in present] or [one for one in LOOSE_CLASS_KEYS if one in present][:1]
