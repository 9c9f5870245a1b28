"""Knowing a file that ``export`` wrote, which alone it may replace."""

import json
import re
from typing import BinaryIO

from maizedet.checkpoints.format import FORMAT
from maizedet.core.files import MAX_JSON_BYTES


def is_exported_graph(file: BinaryIO) -> bool:
    """An ONNX file starts with its IR version, and then its producer's name after that name's length."""
    return bool(re.fullmatch(rb'\x08.\x12\x08maizedet', file.read(12), re.DOTALL))


def is_exported_weights(file: BinaryIO) -> bool:
    """A safetensors file starts with the length of its JSON header."""
    header = file.read(min(int.from_bytes(file.read(8), 'little'), MAX_JSON_BYTES))
    try:
        return json.loads(json.loads(header)['__metadata__']['maizedet'])['format'] == FORMAT
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
