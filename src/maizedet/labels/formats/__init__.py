"""One module for each label format. Its ``FORMAT`` is all that reading, writing and the command line know of it."""

from importlib import import_module
from pkgutil import iter_modules

from ..format import Format

_found: list[Format] = [import_module(f'{__name__}.{module.name}').FORMAT for module in iter_modules(__path__)]

READERS = {format.name: format for format in sorted(_found, key=lambda format: format.rank)}
LABEL_SUFFIXES = {suffix for format in READERS.values() for suffix in format.suffixes}
